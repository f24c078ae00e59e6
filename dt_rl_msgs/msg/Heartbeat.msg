# From the env node to its guard, just before every command to the driver.

float64[] velocities         # that command, in rad/s for each joint, or a base's m/s and rad/s
