"""Listen to a robot's driver without moving it: whether it is ready, and how fresh its data are."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from dt_rl_core.errors import RunError
from dt_rl_core.process import Deadline, Stop
from dt_rl_core.ros.node import GraphNode
from dt_rl_core.settings.run import in_namespace
from dt_rl_core.settings.stages import RunConfig
from dt_rl_env.loading import make_runner
from dt_rl_env.robot_loading import load_robot
from dt_rl_env.robots.camera import CameraState
from dt_rl_env.robots.commands import Vector
from dt_rl_env.ros.control_link import listen_to
from dt_rl_env.ros.topics import RobotTopics

DISCOVERY, LISTENING = 5.0, 2.0  # seconds; a controller manager reports once a second
SURVEY_EVERY, SAMPLE_EVERY = 0.1, 0.003  # seconds
RECEIVE_LIMIT, SMALL_BUFFER = Path("/proc/sys/net/core/rmem_max"), 2**22  # bytes


@contextmanager
def _heard(settings: RunConfig, stop: Stop) -> Iterator[RobotTopics]:
    """Yield the driver's topics, once there has been time to hear each of them."""
    with GraphNode("dt_rl_check", in_namespace(settings.namespace)) as node:
        driver = listen_to(node, load_robot(settings))
        driver.use_cameras()

        def listen(seconds: float, until: Callable[[], object] = lambda: False) -> None:
            deadline = Deadline(seconds, stop)
            while not (deadline.requested or until()):
                driver.survey()
                node.spin_for(SURVEY_EVERY, driver.catch_up)

        listen(DISCOVERY, lambda: driver.robot.states)
        listen(LISTENING)
        listen(2 * DISCOVERY, lambda: not driver.robot.pending)
        yield driver


def sensor_age(settings: RunConfig, stop: Stop) -> float:
    """Return the 99th percentile of the age of the robot's data, which must be under δt."""
    with _heard(settings, stop) as driver:
        if not (driver.robot.states or stop.requested):
            raise RunError(f"{driver.robot.problems(time.monotonic())[0]}; or give min_dt:=SECONDS")
        ages, deadline = [0.0], Deadline(LISTENING, stop)
        while not deadline.requested:
            time.sleep(SAMPLE_EVERY)
            driver.catch_up()
            ages.append(driver.robot.state_age(time.monotonic()))
    return float(np.quantile(ages, 0.99))


def save_frame(name: str, image: np.ndarray) -> str:
    """Save an image in the working directory, and return a clause that says where."""
    file = f"check_{re.sub(r'[^A-Za-z0-9_]', '_', name)}.png"
    try:
        Image.fromarray(image[..., :3] if image.shape[2] > 2 else image[..., 0]).save(file)
    except OSError as error:
        return f"{file} cannot be written here: {error.strerror}"
    return f"{file} shows it as the policy sees it"


def _camera_reading(camera: CameraState, now: float) -> str:
    return (
        f"camera {camera.name} gives {camera.rate:.1f} Hz, and its last frame is "
        f"{1000 * camera.age(now):.0f} ms old; {save_frame(camera.name, camera.frame.pixels)}"
    )


def preflight(settings: RunConfig, stop: Stop) -> tuple[bool, Vector | None]:
    """Check the robot's driver and print the findings.

    Return whether a run could start, and the robot's position if it is known.
    """
    with _heard(settings, stop) as driver:
        cameras, now = driver.robot.cameras, time.monotonic()
        if cameras and not make_runner(settings).uses_cameras:
            driver.robot.cameras = []  # this task runs without them
        problems, warnings, where = driver.robot.findings(now)
        readings = [_camera_reading(camera, now) for camera in cameras if camera.count]
        if driver.robot.cameras and int(RECEIVE_LIMIT.read_text()) < SMALL_BUFFER:
            warnings.append(
                "the kernel's socket buffers are too small for large frames; raise them with "
                f"`sudo sysctl -w net.core.rmem_max={SMALL_BUFFER} "
                f"net.core.wmem_max={SMALL_BUFFER}`"
            )
    for problem in problems:
        print(f"PROBLEM  {problem}")
    for warning in filter(None, warnings):
        print(f"warning  {warning}")
    if where:
        print(where)
    for reading in driver.robot.sensor_readings() + readings:
        print(reading)
    print(f"the {driver.robot.config.kind} is {'NOT ready' if problems else 'ready'}", flush=True)
    return not problems, driver.robot.position if driver.robot.states else None
