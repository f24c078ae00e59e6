"""`dt-rl check` for a real arm: listens to its driver, and names what is wrong. Sends nothing."""

import time

from dt_rl_core.process import StopRequest
from dt_rl_core.ros.graph import running_node
from dt_rl_core.settings.algorithms import Settings
from dt_rl_env.robots.description import load_robot
from dt_rl_env.robots.driver_view import NEAR_HOME, DriverView
from dt_rl_env.ros.driver_topics import DriverTopics

DISCOVERY, LISTENING = 5.0, 2.0  # seconds; the controller manager reports once a second


def preflight(settings: Settings, stop: StopRequest) -> bool:
    """Prints its findings, and returns whether a run could start."""
    robot = load_robot(settings)
    place = ["--ros-args", "-r", f"__ns:=/{settings.namespace.lstrip('/')}"]
    with running_node("dt_rl_check", place) as spinner:
        driver = DriverTopics(spinner, robot)
        view = driver.view
        spinner.spin_for(DISCOVERY, lambda: view.states or stop.requested)
        spinner.spin_for(LISTENING, lambda: stop.requested)
        driver.survey(ours=("guard",))
        driver.states.take_all()
        problems = view.problems(time.monotonic())
    if view.states and view.rate < 0.5 * robot.rate:
        problems.append(view.wrong_rate())
    for problem in problems:
        print(f"PROBLEM  {problem}")
    for warning in filter(None, _warnings(view)):
        print(f"warning  {warning}")
    if view.states:
        tip = ", ".join(f"{value:.3f}" for value in robot.kinematics.tip(view.angles))
        print(f"joint states at {view.rate:.0f} Hz; the tip is at ({tip}) m in the task's frame")
    print("the arm is NOT ready" if problems else "the arm is ready", flush=True)
    return not problems


def _warnings(view: DriverView) -> list[str]:
    warnings = [view.slowed()]
    if view.states and view.distance_from_home > NEAR_HOME:
        warnings.append(
            f"the arm is {view.distance_from_home:.2f} rad from its start pose; "
            "a run will not move it there until you call its resume service"
        )
    if view.states and (breach := view.robot.breach(view.angles)):
        warnings.append(f"{breach}; jog the arm inside, or correct the robot file")
    if view.states and view.controller_state is None:
        warnings.append(
            f"{view.robot.diagnostics_topic} does not say whether {view.robot.controller} is "
            "active; see `ros2 control list_controllers`"
        )
    return warnings
