"""The `dt-rl` command, and what the launch files call."""
