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


def pushing_run(folder, experiment="ur5_ppo"):
    """A run to resume, which drives the elbow or a base at full speed, with room for seconds."""
    train(experiment, output=folder, env_steps=1, hidden_sizes=[1], batch_size=1e5)
    checkpoint = torch.load(Path(folder, "checkpoint.pt"))
    weights = checkpoint["learner"]["networks"]["weights"]
    weights.zero_()
    at = len(checkpoint["spec"]["observation_low"]) + 3  # the means' biases, then log σ
    action = [0.0, -2.0] if experiment == "ur5_ppo" else [2.0, 0.0]
    weights[at : at + 4] = torch.tensor([*action, -9.0, -9.0])
    torch.save(checkpoint, Path(folder, "checkpoint.pt"))
    return ("dt_rl", "train", f"resume:={folder}", "mode:=realtime", "env_steps:=1e6")


class Probe:
    """Sees what the driver in the spinner's namespace is told, and what the env node reports."""

    def __init__(self, spinner, topic=COMMANDS, kind=Float64MultiArray):
        self.spinner, self.commands, self.health = spinner, [], {}
        self._name = f"{spinner.node.get_namespace()}/env"
        spinner.node.create_subscription(kind, topic, self._on_command, 1000)
        spinner.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_health, 100)

    def _on_command(self, message):
        twist = getattr(message, "twist", message)
        speeds = message.data if hasattr(message, "data") else (twist.linear.x, twist.angular.z)
        self.commands.append((time.monotonic(), max(map(abs, speeds))))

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

    def operate(self, until=lambda: False):
        """Plays the operator: a stall of a busy machine is a real fault, and needs one too."""
        done = self.spinner.spin_for(0.5, until)
        if not done and self.health.pop("robot", "") == "stopped":
            self.trigger("rearm"), self.trigger("resume")
        return done

    def get_moving(self, speed=0.99):
        deadline = time.monotonic() + PATIENCE
        self.commands.clear()
        while not self.operate(lambda: self.speed > speed):
            assert time.monotonic() < deadline, self.health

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
