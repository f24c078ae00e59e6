# How old a robot's state was in each observation, since the env node started. In seconds.
# It goes out just before each Timing, whose held_dt includes it.

std_msgs/Header header       # wall time
string run_id
float64 age_p99
float64 age_max
uint64[] age_counts          # count i is of the ages up to 10^(i/50) microseconds
uint64 slow_steps            # env steps in which a task with no robot used up most of its period
bool realtime_priority       # whether the env node has it
