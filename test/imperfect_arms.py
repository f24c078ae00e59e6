"""Arms that are drawn at random, for the property tests and for benchmarks/motion_check.py."""

import numpy as np

from arms import ur5_on
from driven_arm import DrivenArm, small_arm

MOST = {"delay": 0.1, "lag": 0.1, "sag": 0.04, "play": 0.02, "noise": 0.001}
FAULTS = ("swapped", "reversed", "blocked")


class ImperfectArm(DrivenArm):
    """The UR5, or the small arm with its wrapped joint. No tick may cross a limit.

    Unless a `file` is given, each value of the model is none, the most, or between, for each joint.
    """

    def __init__(self, interface, seed, file=None, real=None):
        self.random = random = np.random.default_rng(seed)
        if not file:
            count = random.choice([3, 6])
            shares = {key: random.uniform(-0.3, 1.5, count).clip(0, 1) for key in MOST}
            shares["sag"] *= random.choice([-1, 1], count)
            model = {key: (most * shares[key]).tolist() for key, most in MOST.items()}
            model["gain"] = random.uniform(0.95, 1.05)
            own = {"model": model, "command_interface": interface}
            file = small_arm(**own) if count == 3 else ur5_on(interface, **own)
        super().__init__(file, real)
        self.driver.arm.random = random
        self.count, self.is_sound = len(self.robot.joints), True

    def tick(self):
        super().tick()
        assert not (self.is_sound and self.robot.limit_violation(self.driver.arm.angles))

    def exercise(self, episodes=2):
        """Episodes of held, saturated, slow and dithering actions. Then the env node dies."""
        random = self.random
        for _ in range(episodes):
            assert self.loop.end(), "no episode is discarded"
            self.begin()
            for _ in range(3):
                size, hold = random.choice([0.03, 0.3, 1, 5]), random.choice([0.04, 0.2, 1.2, 1.2])
                for _ in range(round(1.2 / hold)):
                    self.run(hold, (size * random.normal(size=self.count)).clip(-1, 1))
                    assert not self.loop.fault
        self.silent.add("env")
        self.run(1.0)


def seconds_until_caught(interface, fault, seed, steady):
    """From an episode's start, with the last two joints miswired, or the last one blocked.

    Steady commands are 0.5 rad/s, opposite for the two. Otherwise they are random, at 25 Hz.
    """
    rig = ImperfectArm(interface, seed)
    rig.begin()
    rig.is_sound, began = False, rig.now
    *_, one, other = (rig.driver.names.index(name) for name in rig.robot.joints)
    start = np.array(rig.driver.angles)

    def miswired(angles, speeds):
        """A joint that turns the wrong way, or in another's place, shows so in the states."""
        moves, speeds = angles - start, np.array(speeds)
        for values in (moves, speeds):
            swapped = fault == "swapped"
            values[[one, other]] = (
                values[[other, one]] if swapped else values[[one, other]] * [1, -1]
            )
        return (start + moves).tolist(), speeds.tolist()

    if fault == "blocked":
        rig.wire(lambda speeds: [*speeds[:-1], 0.0])
    else:
        rig.sense = miswired
    while not rig.loop.fault and rig.now < began + 30:
        speeds = rig.random.uniform(-1, 1, rig.count)
        rig.run(0.04, [*[0] * (rig.count - 2), 0.5, -0.5] if steady else speeds)
    return rig.now - began
