"""The ROS side of what is shared: starting a node, its parameters and its messages."""

from dt_rl_core.process import require_usable_ros

require_usable_ros()
