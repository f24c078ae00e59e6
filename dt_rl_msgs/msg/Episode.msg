# For plots: an episode that has just ended.

std_msgs/Header header       # wall time
uint64 episode
float64 episode_return
uint64 length                # action cycles
