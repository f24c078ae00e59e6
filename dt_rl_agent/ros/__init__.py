"""The agent side's ROS shells: each joins ROS-free code to an env node."""
