# From the guard, 50 times a second. The env node moves only while this comes and has no objection.

string objection             # empty when the guard is armed
string command_topic         # where the guard would send its stop
