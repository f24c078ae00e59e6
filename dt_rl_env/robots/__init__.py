"""Robots, with no ROS dependency. Shared code is here, and each kind of robot has a folder."""
