"""The agent node, with a learner that takes half a second over each update."""

import time

from dt_rl_agent.learners.sac import SAC
from dt_rl_agent.node import main

plain = SAC.update


def slow(self):
    time.sleep(0.5)
    return plain(self)


SAC.update = slow
raise SystemExit(main())
