urdf: arm.urdf
tip_link: tool0
joints: [shoulder, elbow]
home: [0.3, 1.6]
max_speed: 0.5
max_acceleration: 4.0
workspace_low: [0.2, -0.1, 0.2]
workspace_high: [0.7, 0.1, 0.7]
command_interface: position
controller: forward_position_controller
command_topic: /forward_position_controller/commands
rate: 100
