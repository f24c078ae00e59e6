# Something that stopped a robot, or let it go on.

float64 stamp                # s since 1970, on the env node's host
float64 time                 # s on the control loop's clock, as in RobotReport.motion
string kind                  # fault, pause, resume or discard
string cause
