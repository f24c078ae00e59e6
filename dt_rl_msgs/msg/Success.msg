# Whether an episode reached its goal. It is sent just before the episode's last Observation.

std_msgs/Header header       # wall time
string run_id
uint64 episode
bool has_goal                # false if the task does not say; the other two then mean nothing
bool succeeded
float64 success_rate         # of the last 20 episodes, for plots
