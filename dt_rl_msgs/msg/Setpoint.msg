# In place of a Heartbeat, for an arm that takes positions or trajectories.

float64[] velocities         # both are empty while the env node sends no command
float64[] positions
