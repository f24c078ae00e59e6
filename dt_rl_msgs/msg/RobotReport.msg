# What the control loop has done since its last report.

string run_id
uint32 ticks                 # rows in motion
float64[] motion             # for each tick: the time, positions, velocities, the commanded
                             # velocities and, under position control, the setpoint
RobotEvent[] events
uint32 followed              # ticks at which the robot followed the task
uint32 limited               # of those, the filter changed the command at all
uint32 overridden            # of those, it braked or swerved before a bound
int64 episode
uint8[] states               # of that episode, if it has just ended; the layout is private
