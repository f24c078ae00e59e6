# The images of one Observation, in a task that has any. It goes out just before that Observation.

string run_id
uint64 episode
uint64 step
uint8[] pixels               # each image of the Spec's `images` in turn, row by row
float64 age                  # s since the oldest of them was taken; 0 if no camera took them
float32[] teacher_values     # what a teacher gets in place of the Observation's values, if anything
