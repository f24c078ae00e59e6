"""The agent node, with a learner that takes half a second over each update."""

import time

from dt_rl_agent.learners.sac import Sac
from dt_rl_agent.node import main

plain = Sac._update


def slow(self):
    if metrics := plain(self):
        time.sleep(0.5)
    return metrics


Sac._update = slow
raise SystemExit(main())
