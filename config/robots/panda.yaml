# A Franka Panda with its hand, on a table. docs/settings.md has every key.
# Angles are in radians, lengths in metres, and positions in panda_link0.

# PyBullet's model, with the tip between the fingers.
urdf: pybullet_data/franka_panda/panda.urdf
tip_link: panda_grasptarget
joints: [panda_joint1, panda_joint2, panda_joint3, panda_joint4, panda_joint5, panda_joint6, panda_joint7]
rate: 100

# The hand points down, with the tip 12 cm above the table at x = 0.5.
home: [0.0, 0.2182, 0.0, -2.4012, 0.0, 2.6194, 0.7854]
max_speed: 1.0
max_acceleration: 5.0
stop_acceleration: 7.5
reset_speed: 0.5

workspace_low: [0.25, -0.35, -0.01]
workspace_high: [0.75, 0.35, 0.6]
floor: 0.0
max_force: 40

gripper: {joint: panda_finger_joint1, open: 0.04, closed: 0.0, action: /gripper_controller/gripper_cmd, max_effort: 20}

# On a real arm, add a tracker for each object that the task reads; see docs/manipulation.md.
sensors:
  wrench: {topic: /ft/wrench, type: geometry_msgs/msg/WrenchStamped, field: wrench.force, timeout: 0.12, tare: true}

# A task that reads no image ignores the camera.
cameras:
  wrist: {topic: /wrist/image_raw, size: [48, 48], timeout: 0.3, link: panda_hand, xyz: [0.08, 0, 0.035], rpy: [0, -0.45, 0], fov: 1.3}

# Check these against your stack.
controller: forward_velocity_controller
command_topic: /forward_velocity_controller/commands
