"""A differential-drive base, commanded through `cmd_vel`."""
