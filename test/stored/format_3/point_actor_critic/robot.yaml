# This run's robot. To change a limit, give another file as robot_file:=PATH.
urdf: robot.urdf
rate: 100.0
max_acceleration: 4.0
stop_acceleration: 4.0
command_topic: /forward_position_controller/commands
sensors: {}
tip_link: tool0
joints: [shoulder, elbow]
moving_joints: []
home: [0.3, 1.6]
lower: [-1.5, 0.2]
upper: [1.5, 2.8]
max_speed: 0.5
reset_speed: 0.3
reset_timeout: 60.0
workspace_low: [0.2, -0.1, 0.2]
workspace_high: [0.7, 0.1, 0.7]
links_low: []
links_high: []
link_radius: 0.05
obstacles: []
may_touch: []
cameras: {}
target_low: []
target_high: []
dh_d: []
dh_a: []
dh_alpha: []
base_yaw: 0.0
command_interface: position
max_tracking_error: 0.15
controller: forward_position_controller
joint_states_topic: /joint_states
program_topic: ''
speed_scaling_topic: ''
diagnostics_topic: /diagnostics
description_topic: /robot_description
tcp_pose_topic: ''
