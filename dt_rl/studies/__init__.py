"""Studies of many runs: sweeps, tuning and reports."""
