"""ROS code that all nodes share: start-up, parameters and messages."""

from dt_rl_core.process import require_usable_ros

require_usable_ros()
