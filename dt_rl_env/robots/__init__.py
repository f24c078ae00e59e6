"""Robots and their safety, free of ROS: what all share here, and each kind in a folder."""
