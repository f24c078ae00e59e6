"""`dt-rl robot`: write an arm's robot file, from its URDF or a running ros2_control stack."""
