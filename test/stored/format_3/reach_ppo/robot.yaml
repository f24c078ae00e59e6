# This run's robot. To change a limit, give another file as robot_file:=PATH.
rate: 125.0
max_acceleration: 2.0
stop_acceleration: 3.0
command_topic: /forward_velocity_controller/commands
sensors: {}
tip_link: ''
joints: [shoulder_pan_joint, shoulder_lift_joint, elbow_joint, wrist_1_joint, wrist_2_joint, wrist_3_joint]
moving_joints: [shoulder_lift_joint, elbow_joint]
home: [1.58724391, -2.4, 1.5, -0.71790582, 1.63685572, 1.00910473]
lower: [-6.2832, -2.96706, -2.61799, -6.2832, -6.2832, -6.2832]
upper: [6.2832, -0.17453, 2.61799, 6.2832, 6.2832, 6.2832]
max_speed: 1.0
reset_speed: 0.6
reset_timeout: 30.0
workspace_low: [-0.2, -0.55, 0.4]
workspace_high: [0.2, 0.65, 1.15]
links_low: []
links_high: []
link_radius: 0.05
obstacles: []
may_touch: []
cameras: {}
target_low: [-0.3, 0.5]
target_high: [0.4, 1.0]
dh_d: [0.089159, 0.0, 0.0, 0.10915, 0.09465, 0.0823]
dh_a: [0.0, -0.425, -0.39225, 0.0, 0.0, 0.0]
dh_alpha: [1.5707963267949, 0.0, 0.0, 1.5707963267949, -1.5707963267949, 0.0]
base_yaw: 3.1415926535898
command_interface: velocity
max_tracking_error: 0.15
controller: forward_velocity_controller
joint_states_topic: /joint_states
program_topic: /io_and_status_controller/robot_program_running
speed_scaling_topic: /speed_scaling_state_broadcaster/speed_scaling
diagnostics_topic: /diagnostics
description_topic: /robot_description
tcp_pose_topic: /tcp_pose_broadcaster/pose
