"""A small Gymnasium env, with the habits of users' own ones on request."""

import random
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

FORMS = {
    "vector": spaces.Box(-1.0, 1.0, (1,)),
    "counts": spaces.Box(100.0, 900.0, (1,)),
    "integers": spaces.Box(0, 4000, (1,), np.int32),
    "scalar": spaces.Box(-1.0, 1.0, ()),
    "matrix": spaces.Box(-1.0, 1.0, (2, 2)),
    "locked": spaces.Box(np.float32([-1, 0.5]), np.float32([1, 0.5])),
    "nested": spaces.Dict(
        arm=spaces.Tuple([spaces.Box(-1.0, 1.0, (2,)), spaces.Box(0, 9, (), np.int64)]),
        tool=spaces.Box(-1.0, 1.0, ()),
    ),
    "choice": spaces.Discrete(3),
    "image": spaces.Box(0, 255, (8, 8, 3), np.uint8),
    "huge": spaces.Box(-3e38, 3e38, (1,)),
}


def note(event):
    with Path("events.txt").open("a") as file:
        print(event, file=file)


class Lever(gymnasium.Env):
    """Bring a lever to 0. Its first observation and its first action each span their bounds."""

    def __init__(self, seen="vector", taken="vector", habit="", step=0.02):
        self.observation_space, self.action_space = FORMS[seen], FORMS[taken]
        self.habit, self.env_period = habit, step
        note("made")
        if habit == "ros":
            import rclpy
            from std_msgs.msg import Empty

            rclpy.init()
            self.node = rclpy.create_node("lever")
            self.stop, self.message = self.node.create_publisher(Empty, "stop", 1), Empty()
            note(self.stop.topic_name)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.angle, self.steps = random.uniform(-0.5, 0.5) + np.random.uniform(-0.4, 0.4), 0  # noqa: NPY002
        if self.habit == "slow reset":
            note("resetting")
            time.sleep(5)
        return self.observe() if self.habit == "old reset" else (self.observe(), {})

    def step(self, action):
        assert action in self.action_space
        self.steps += 1
        if self.habit == "fails" and self.steps >= 3:
            note("failed")
            raise TimeoutError("the cable is out")
        time.sleep(self.env_period * (self.habit == "sleeps"))
        box = spaces.flatten_space(self.action_space)
        push = np.interp(
            spaces.flatten(self.action_space, action)[0], (box.low[0], box.high[0]), (-1, 1)
        )
        self.angle = np.clip(self.angle + 0.08 * push, -1, 1)
        reward = {"pair": [0, 1], "nan": np.nan}.get(self.habit, -abs(self.angle))
        over = self.steps == 30
        result = self.observe(), reward, False, over, {}
        return result[:4] if self.habit == "old step" else result

    def observe(self):
        box = spaces.flatten_space(self.observation_space)
        values = box.low.astype(float)
        values[0] = np.interp(self.angle, (-1, 1), (box.low[0], box.high[0]))
        values[-1] += np.inf if self.habit == "inf" else 0
        return spaces.unflatten(self.observation_space, values)

    def close(self):
        if self.habit == "ros":
            self.stop.publish(self.message)
        note("closed")
