"""An arm: a chain of joints, commanded through a ros2_control controller."""
