# This run's robot. To change a limit, give another file as robot_file:=PATH.
rate: 125.0
max_acceleration: 3.0
stop_acceleration: 5.0
command_topic: /forward_velocity_controller/commands
sensors:
  wrench: {topic: /force_torque_sensor_broadcaster/wrench, type: geometry_msgs/msg/WrenchStamped, field: wrench.force, timeout: 0.12, tare: true}
tip_link: ''
joints: [shoulder_pan_joint, shoulder_lift_joint, elbow_joint, wrist_1_joint, wrist_2_joint, wrist_3_joint]
moving_joints: []
home: [-0.2201, -1.4414, 1.9714, -2.1008, -1.5708, -0.2201]
lower: [-1.6, -2.6, 0.3, -4.5, -3.0, -3.2]
upper: [1.2, -0.3, 2.8, 0.0, -0.2, 3.2]
max_speed: 1.0
model: {delay: 0.02, lag: 0.03, gain: 1.0, noise: 0.0, sag: 0.0, play: 0.0}
reset_speed: 0.4
reset_timeout: 60.0
workspace_low: [0.25, -0.3, 0.1]
workspace_high: [0.75, 0.3, 0.5]
links_low: []
links_high: []
link_radius: 0.05
floor: 0.0
tool: {length: 0.125, radius: 0.005}
obstacles:
- centre: [0.5, 0.4, 0.1]
  size: [0.1, 0.1, 0.2]
  name: ''
may_touch: []
max_force: 15.0
cameras:
  wrist:
    topic: /wrist/image_raw
    size: [48, 48]
    crop: []
    timeout: 0.3
    link: tip
    xyz: [0.05, 0.0, 0.0]
    rpy: [0.0, 0.0, 0.0]
    fov: 1.3
    rate: 30.0
target_low: []
target_high: []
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
