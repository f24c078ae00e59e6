"""Plays the excitation's one episode, and keeps the arm's motion."""

import numpy as np

from dt_rl_agent.rollout import Env, Player
from dt_rl_agent.run.motion import Motion
from dt_rl_core.errors import RunError
from dt_rl_core.process import Stop
from dt_rl_core.records import RobotReport, RunResult, Spec


class Sway(Player):
    """A player that does not try again after a fault, so that the arm moves only once."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(lambda observation: spec.neutral_action, seed=0, episodes=1)
        self.reports: list[RobotReport] = []
        assert spec.axes
        self._axes = spec.axes

    def before_episode(self, env: Env, stop: Stop) -> RunResult | None:
        if self.discarded:
            causes = [event.cause for report in self.reports for event in report.events]
            cause = f": {causes[-1]}" if causes else ""
            raise RunError(f"the motion was cut short{cause}. Nothing is written")
        return None

    def motion(self) -> Motion:
        """Return the control ticks of all reports."""
        rows = [report.motion for report in self.reports if len(report.motion)]
        return Motion.of_rows(np.vstack(rows), self._axes)
