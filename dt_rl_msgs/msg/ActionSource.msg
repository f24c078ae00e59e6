# In a recording, marks an action that the policy did not choose.

uint8 TEACHER=1
uint8 PERSON=2
uint8 NOBODY=3               # a robot braked and held; the Action has the neutral values

uint64 episode               # these two as in the Action
uint64 step
uint8 source
