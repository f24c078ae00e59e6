"""The launcher's stop, with the test in the place of an env node."""

import pytest

from dt_rl_env.ros.backstop import backstop
from dt_rl_env.ros.commands import COMMANDS
from dt_rl_msgs import msg
from robot_rig import Probe
from support import ROOT


@pytest.mark.parametrize("late", [[0.0], [0.3, 0.0], [0.3]], ids=str)
def test_zero_is_its_last_word_when_heartbeats_come_late(namespace, node, late):
    probe, heartbeats = Probe(node), node.create_publisher(msg.Heartbeat, "heartbeat", COMMANDS)

    def beat(speed, times):
        for _ in range(times):
            heartbeats.publish(msg.Heartbeat(velocities=[speed] * 6))
            node.spin_for(0.02, lambda: False)

    place = ["-r", f"__ns:={namespace}", "--params-file", str(ROOT / "config/ur5_ppo.yaml")]
    with backstop(["--ros-args", *place, "-p", "mode:=realtime"]):
        probe.until(heartbeats.get_subscription_count)
        beat(5.0, 25)  # far too fast, for a long ramp
        probe.until(lambda: probe.speed > 0)
        for speed in late:
            beat(speed, 3)
    probe.until(lambda: probe.speed == 0)
    assert probe.stays_still()
