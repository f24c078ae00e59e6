"""The env side's ROS shells: each turns messages into calls on the ROS-free code beside it."""
