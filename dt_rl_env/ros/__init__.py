"""The env side's ROS nodes and adapters, which turn messages into calls on the ROS-free code."""
