"""`dt-rl check` for a real robot: listens to its driver, and names what is wrong. Sends nothing."""

import time

from dt_rl_core.process import StopRequest
from dt_rl_core.ros.graph import running_node
from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.ros_names import in_namespace
from dt_rl_env.robots.loading import load_robot
from dt_rl_env.ros.live_robot import listen_to

DISCOVERY, LISTENING = 5.0, 2.0  # seconds; a controller manager reports once a second


def preflight(settings: Settings, stop: StopRequest) -> bool:
    """Prints its findings, and returns whether a run could start."""
    robot = load_robot(settings)
    with running_node("dt_rl_check", in_namespace(settings.namespace)) as spinner:
        driver = listen_to(spinner, robot)
        spinner.spin_for(DISCOVERY, lambda: driver.view.states or stop.requested)
        spinner.spin_for(LISTENING, lambda: stop.requested)
        driver.survey(ours=("guard",))
        driver.catch_up()
        problems, warnings, where = driver.view.findings(time.monotonic())
    for problem in problems:
        print(f"PROBLEM  {problem}")
    for warning in filter(None, warnings):
        print(f"warning  {warning}")
    if where:
        print(where)
    print(f"the {robot.kind} is {'NOT ready' if problems else 'ready'}", flush=True)
    return not problems
