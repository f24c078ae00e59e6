"""The run folder, a file at a time, and what the terminal shows of a run."""
