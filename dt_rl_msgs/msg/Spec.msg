# What an env node offers. Latched.

string run_id                # new at every start of the env node
string task
string mode
float64 dt                   # action-cycle time, s
float64 env_period           # the task's own step, s
float64 fault_delay          # s; the cycles this long before a DISCARDED observation may be wrong
float32[] observation_low
float32[] observation_high
float32[] action_low
float32[] action_high
string settings              # all of the env node's settings, as a JSON object
