# A differential-drive base behind cmd_vel, with the simulated one's size. docs/settings.md has
# every key. Lengths are in metres, and angles in radians.

rate: 50
max_speed: 0.5
max_turn_rate: 1.0
max_acceleration: 2.0
stop_acceleration: 2.0  # The base, and its driver's own limits, must allow this braking.
max_tilt: 0.45

# The obstacle stop keeps a circle of radius + clearance free. The laser's place is x, y, yaw.
radius: 0.36
clearance: 0.05
laser: [0.0, 0.0, 0.0]

# The base stays this near to where the run began. Each goal is drawn from where it stands.
fence: 5.0
goal_distances: [3.5, 4.0]

command_type: TwistStamped
command_topic: /cmd_vel
odom_topic: /odom
scan_topic: /scan
imu_topic: /imu
