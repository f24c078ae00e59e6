# The end of one action cycle, or the start of an episode (step 0).

uint8 RUNNING=0
uint8 TERMINATED=1           # the task ended: nothing follows this state
uint8 TRUNCATED=2            # time ran out, or the agent asked for the end
uint8 DISCARDED=3            # a fault ended the episode: values and reward mean nothing

std_msgs/Header header       # wall time
string run_id
uint64 episode
uint64 step                  # counts observations within the episode
float32[] values
float64 reward               # summed over the cycle, undiscounted
uint32 env_steps             # task time since the last observation, in env periods
int64 action_step            # the step whose action was in force; -1 before the first
uint8 status
