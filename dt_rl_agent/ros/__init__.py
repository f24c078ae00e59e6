"""The agent side's ROS nodes, which connect ROS-free code to an env node."""
