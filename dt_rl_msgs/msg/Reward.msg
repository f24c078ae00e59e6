# For plots. At most 50 a second.

std_msgs/Header header       # wall time
float64 reward               # mean reward of a cycle, since the last message
