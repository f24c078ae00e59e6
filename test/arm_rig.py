"""A real-time run on the simulated driver, and a probe that watches its commands."""

import time
from pathlib import Path

import torch
from diagnostic_msgs.msg import DiagnosticArray
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

from support import PATIENCE, call, train

MODULES = {"agent": "dt_rl_agent.node", "env": "dt_rl_env.node", "guard": "dt_rl_env.guard_node"}
COMMANDS = "simulated_driver/forward_velocity_controller/commands"


def pushing_run(folder):
    """A run to resume, whose policy drives the elbow at full speed, with seconds of free room."""
    train("ur5_ppo", output=folder, env_steps=1, hidden_sizes=[1], batch_size=1e5)
    checkpoint = torch.load(Path(folder, "checkpoint.pt"))
    weights = checkpoint["learner"]["networks"]["weights"]
    weights.zero_()
    weights[11:15] = torch.tensor([0.0, -2.0, -9.0, -9.0])  # the means' biases, then log σ
    torch.save(checkpoint, Path(folder, "checkpoint.pt"))
    return ("dt_rl", "train", f"resume:={folder}", "mode:=realtime", "env_steps:=1e6")


class Probe:
    """Sees what the driver in the spinner's namespace is told, and what the env node reports."""

    def __init__(self, spinner, topic=COMMANDS):
        self.spinner, self.commands, self.health = spinner, [], {}
        self._name = f"{spinner.node.get_namespace()}/env"
        spinner.node.create_subscription(Float64MultiArray, topic, self._on_command, 1000)
        spinner.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_health, 100)

    def _on_command(self, message):
        self.commands.append((time.monotonic(), max(map(abs, message.data))))

    def _on_health(self, message):
        if (status := message.status[0]).name == self._name:
            self.health = {pair.key: pair.value for pair in status.values}
            self.health["message"] = status.message

    @property
    def speed(self):
        return self.commands[-1][1] if self.commands else 0.0

    def until(self, condition):
        assert self.spinner.spin_for(PATIENCE, condition), self.health

    def trigger(self, service):
        return call(self.spinner, Trigger, service)

    def get_moving(self, speed=0.99):
        """Plays the operator: a stall of a busy machine is a real fault, and needs one too."""
        deadline = time.monotonic() + PATIENCE
        self.commands.clear()
        while not self.spinner.spin_for(0.5, lambda: self.speed > speed):
            assert time.monotonic() < deadline, self.health
            if self.health.get("arm") == "stopped":
                self.trigger("rearm"), self.trigger("resume")

    def watch_stop(self, cause):
        """Seconds from `cause()` to the first slower command, and to the first zero."""
        self.commands = self.commands[-1:]
        speed, start = self.speed, time.monotonic()
        cause()
        self.until(lambda: self.speed == 0)
        braking = next(when for when, now in self.commands if now < speed)
        return braking - start, self.commands[-1][0] - start

    def stays_still(self, seconds=0.5):
        self.commands.clear()
        return not self.spinner.spin_for(seconds, lambda: any(speed for _, speed in self.commands))
