"""`learner_host`: the updates run on another machine, at the end of an ssh connection."""
