"""Carries out one run without launch: for the command, for Python and for a sweep."""

from dt_rl.direct import train_direct
from dt_rl.plan import plan, private_namespace, refuse_driver
from dt_rl.supervisor import supervise
from dt_rl_core.process import Stop
from dt_rl_core.settings.algorithms import Settings


def run_training(settings: Settings, stop: Stop) -> int:
    """Returns the run's exit status."""
    if settings.mode == "direct":
        return train_direct(settings, stop).exit_status
    refuse_driver(settings)
    return supervise(plan(settings, private_namespace()), stop)
