"""`dt-rl check` for a real robot: listens to its driver, and names what is wrong. Sends nothing."""

import time
from collections.abc import Callable

from dt_rl_core.process import Deadline, StopRequest
from dt_rl_core.ros.graph import running_node
from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.ros_names import in_namespace
from dt_rl_env.robots.loading import load_robot
from dt_rl_env.ros.live_robot import listen_to

DISCOVERY, LISTENING = 5.0, 2.0  # seconds; a controller manager reports once a second
SURVEY_EVERY = 0.1


def preflight(settings: Settings, stop: StopRequest) -> bool:
    """Prints its findings, and returns whether a run could start."""
    robot = load_robot(settings)
    with running_node("dt_rl_check", in_namespace(settings.namespace)) as spinner:
        driver = listen_to(spinner.node, robot)

        def listen(seconds: float, until: Callable[[], object] = lambda: False) -> None:
            deadline = Deadline(seconds, stop)
            while not (deadline.requested or until()):
                driver.survey()
                spinner.spin_for(SURVEY_EVERY, driver.catch_up)

        listen(DISCOVERY, lambda: driver.view.states)
        listen(LISTENING)
        listen(DISCOVERY, lambda: not driver.view.pending)
        problems, warnings, where = driver.view.findings(time.monotonic())
    for problem in problems:
        print(f"PROBLEM  {problem}")
    for warning in filter(None, warnings):
        print(f"warning  {warning}")
    if where:
        print(where)
    print(f"the {robot.kind} is {'NOT ready' if problems else 'ready'}", flush=True)
    return not problems
