"""The topics, the simulated driver and the views of an arm."""
