# An agent's answer to one observation. It holds until a newer one takes effect.

string agent_id
uint64 episode
uint64 step                  # of the observation that this answers
float32[] values             # raw: the task clips them. With none, a robot brakes and holds
bool end_episode             # truncate the episode after the cycle in which this takes effect
