"""The ROS side of what is shared: starting a node, its parameters and its messages."""
