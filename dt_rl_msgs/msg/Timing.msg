# Whether a real-time run is holding its dt, since the env node started. Times are in seconds.

std_msgs/Header header       # wall time
string run_id
bool held_dt
float64 late_fraction
float64 latency_p99          # from an observation going out to its action arriving
float64 period_error_p99     # between two observations, against dt

uint64 cycles                # scheduled, the skipped ones included
uint64 late_cycles
uint64 skipped_cycles
uint64 skipped_ticks         # env steps
uint64 dropped_actions
float64 latency_max
float64 period_error_max
uint64[] latency_counts      # count i is of the times up to 10^(i/50) microseconds
uint64[] period_error_counts
