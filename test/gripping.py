"""The shipped Panda on the simulated driver, and tasks that use its gripper."""

from contextlib import contextmanager
from functools import partial

import numpy as np
from gymnasium.spaces import Box

from arms import edited
from driven_arm import DrivenArm
from dt_rl.experiments import load_experiment
from dt_rl_core.records import Action
from dt_rl_env import RobotTask, Velocity
from dt_rl_env.loading import make_cycle
from support import ROOT

PANDA = ROOT / "config/robots/panda.yaml"
GRIPPER = {"joint": "panda_finger_joint1", "open": 0.04, "closed": 0.0, "action": "/hand/grip"}
LAGS = {"delay": 0.02, "lag": 0.03, "noise": 0.0001}


def panda(**changes):
    """The shipped robot file without its force sensor."""
    return edited(PANDA, **{"sensors": None, "max_force": None} | changes)


class GrippingArm(DrivenArm):
    """`goals` has each opening that the gripper's controller was sent."""

    def __init__(self, file):
        super().__init__(file)
        self.goals, self.fingers = [], self.driver.arm.fingers
        self.sensed.gripper.send = self._on_goal

    def _on_goal(self, goal):
        self.goals.append(goal)
        if "fingers" not in self.silent:
            self.fingers.goal = goal


class Scripted(RobotTask):
    """Does what a test has put into `script`: functions by the name of the hook."""

    episode_time = 60.0
    action_space = Box(-1, 1, (1,))
    observation_space = Box(-1, 1, (1,))
    script = {}  # noqa: RUF012

    def reset(self, rng):
        return self.script.get("reset", lambda task: task.robot.home)(self)

    def build_scene(self, world):
        self.script.get("build_scene", lambda world: None)(world)

    def command(self, action, state):
        return self.script.get("command", lambda state: Velocity(0 * state.position))(state)

    def observe(self, state):
        return [0]

    def reward(self, state, seconds):
        return 0


@contextmanager
def scripted(robot_file="panda", **script):
    """Yields a function that runs `Scripted` in direct mode for so long, and returns the state."""
    Scripted.script = script
    given = {"task": "gripping:Scripted", "robot_file": robot_file, "mode": "direct", "dt": 0.02}
    cycle = make_cycle(load_experiment(None, given))
    try:
        cycle.start(0, 0)
        yield partial(_run, cycle)
    finally:
        cycle.close()


def _run(cycle, seconds, command=None):
    if command:
        Scripted.script["command"] = lambda state: command
    for _ in range(round(seconds / 0.02)):
        cycle.send(Action(0, cycle.step, np.zeros(1, np.float32)))
        cycle.receive()
    return cycle.robot_env.loop.robot.state()
