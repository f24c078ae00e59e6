"""The smallest δt that this computer and the robot allow."""

from typing import NamedTuple

from dt_rl.check import real_time_trial, smallest_dt
from dt_rl.preflight import sensor_age
from dt_rl_core.process import Stop
from dt_rl_core.settings.stages import RunConfig
from dt_rl_env.loading import uses_robot_file
from dt_rl_env.robot_loading import read_robot


class Bound(NamedTuple):
    """A lower bound on δt, and what sets it."""

    dt: float
    cause: str


def lower_bound(settings: RunConfig, stop: Stop) -> Bound | None:
    """Measure the bound without moving a robot. Return None if interrupted."""
    assert settings.env_period
    bounds = []
    if settings.robot != "simulated":
        bounds.append(Bound(sensor_age(settings, stop), "the age of the robot's sensor data"))
    if uses_robot_file(settings):
        bounds.append(Bound(1 / read_robot(settings).rate, "the robot's control rate"))
    if stop.requested or not (trial := real_time_trial(settings, stop)):
        return None
    smallest, timing = smallest_dt(trial["timing"], settings.env_period), trial["timing"]
    cause = "this computer" if smallest > settings.env_period else "the task's env_period"
    bounds.append(Bound(smallest, cause))
    if settings.robot == "simulated" and "sensor_age_p99" in timing:
        bounds.append(Bound(timing["sensor_age_p99"], "the age of the simulated sensor data"))
    return max(bounds)
