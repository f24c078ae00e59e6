# What the safety filter's limits have done since the last RobotReport.

string run_id
string[] limits              # the limits that overrode the task, such as floor or max_force
uint32[] overridden          # for each of those, the number of control ticks
float64[] times              # of each tick on the control loop's clock, if the force is limited
float64[] forces             # the force on the tool at each of those, in N
