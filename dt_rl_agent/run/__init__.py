"""The files of a run folder, and a run's terminal output."""
