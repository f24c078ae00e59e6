# The UR5e through ur_robot_driver, set up for UR-Reacher-2. docs/settings.md has every key.
# Angles are in radians, lengths in metres, and positions in base_link.

# In the order that the velocity controller takes them.
joints: [shoulder_pan_joint, shoulder_lift_joint, elbow_joint, wrist_1_joint, wrist_2_joint, wrist_3_joint]
moving_joints: [shoulder_lift_joint, elbow_joint]
rate: 500

home: [1.58724391, -2.4, 1.5, -0.71790582, 1.63685572, 1.00910473]
lower: [-6.2832, -2.96706, -2.61799, -6.2832, -6.2832, -6.2832]
upper: [6.2832, -0.17453, 2.61799, 6.2832, 6.2832, 6.2832]
max_speed: 1.0
max_acceleration: 2.0
stop_acceleration: 3.0
reset_speed: 0.6
reset_timeout: 30.0

# The tip stays in this box (x, y, z), and targets are drawn in this rectangle (y, z).
workspace_low: [-0.2, -0.55, 0.4]
workspace_high: [0.2, 0.65, 1.15]
target_low: [-0.3, 0.5]
target_high: [0.4, 1.0]

# No link goes below the table at z = 0. Add `obstacles` for what else is in your cell, and `tool`
# for what is on the flange.

# Standard DH. Its frame is `base`, which is base_link turned half a circle. An arm with this table
# gets the capsules in capsules/ur5e.yaml, which cover the real links.
dh_d: [0.1625, 0.0, 0.0, 0.1333, 0.0997, 0.0996]
dh_a: [0.0, -0.425, -0.3922, 0.0, 0.0, 0.0]
dh_alpha: [1.5707963267949, 0.0, 0.0, 1.5707963267949, -1.5707963267949, 0.0]
base_yaw: 3.1415926535898

controller: forward_velocity_controller
command_topic: /forward_velocity_controller/commands
joint_states_topic: /joint_states
program_topic: /io_and_status_controller/robot_program_running
speed_scaling_topic: /speed_scaling_state_broadcaster/speed_scaling
