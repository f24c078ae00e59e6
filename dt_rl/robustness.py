"""Score a policy on an arm with another `model`, and find how much of a change it survives."""

from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from operator import add, mul
from typing import Any

from dt_rl_core.errors import InputError
from dt_rl_core.settings.robot_file import find_robot_file, read_robot_file
from dt_rl_core.settings.stages import RunConfig
from dt_rl_core.settings.validation import build
from dt_rl_core.settings.yaml_text import parse_yaml
from dt_rl_env.loading import uses_robot_file
from dt_rl_env.robot_loading import read_robot
from dt_rl_env.robots.model import ArmModel, JointModel

EXTRA_TIMES = (0.02, 0.05, 0.1, 0.2)  # seconds
# The changes to try. Each series leads further from the model: times are added, and gains multiply.
SERIES = (
    ("delay", EXTRA_TIMES),
    ("lag", EXTRA_TIMES),
    ("gain", (0.75, 0.5)),
    ("gain", (1.25, 1.5, 2.0)),
)
# A policy survives a change if it keeps this share of its success rate, or of its gain in return.
KEPT = 0.9

Result = dict[str, Any]  # as `evaluate` returns it


def models_of(settings: RunConfig, model: Mapping[str, Any] | None = None) -> list[JointModel]:
    """Return each joint's model, from `model` or else the robot file. Raise if there is no arm."""
    robot: Any = read_robot(settings) if uses_robot_file(settings) else None
    if not hasattr(robot, "joint_models"):
        raise InputError(f"task {settings.task} is not on an arm; leave model and robustness out")
    try:
        return (
            robot.joint_models
            if model is None
            else build(ArmModel, model).joints(len(robot.joints))
        )
    except (InputError, ValueError) as error:
        raise InputError(f"in model: {error}") from None


def read_model(typed: str) -> dict[str, Any]:
    """Parse the `model` setting: a YAML mapping, or the name of a robot file that has a model."""
    if typed.lstrip().startswith("{"):
        values = parse_yaml(typed, "model")
    elif not (values := read_robot_file(find_robot_file(typed)).get("model")):
        raise InputError(f"{typed} has no model; `dt-rl identify` writes one")
    if not isinstance(values, dict):
        raise InputError("model must be names and values, as in {delay: 0.1}")
    return values


def robustness(
    joints: Sequence[JointModel],
    baseline: Result,
    untrained: float,
    score: Callable[[list[JointModel]], Result | None],
) -> list[Result] | None:
    """Return a row for each change to the joints' models, or None if interrupted.

    `baseline` is the result on the unchanged models. `untrained` is the neutral action's return.
    """
    rows = []
    for name, changes in SERIES:
        for change in changes:
            apply = mul if name == "gain" else add
            changed = [
                joint._replace(**{name: apply(getattr(joint, name), change)}) for joint in joints
            ]
            if not (result := score(changed)):
                return None
            if baseline["success_rate"]:
                survives = result["success_rate"] >= KEPT * baseline["success_rate"]
            else:
                gains = [figures["mean_return"] - untrained for figures in (result, baseline)]
                survives = gains[0] >= KEPT * gains[1] > 0
            figures = {key: result[key] for key in ("mean_return", "success_rate")}
            rows.append({"key": name, "change": change, **figures, "survives": survives})
    return rows


def as_table(rows: list[Result]) -> str:
    """Format the rows of `robustness`, with a line on the range that the policy survives."""
    lines = ["change to the model   mean return   success   survives"]
    for row in rows:
        name, change, rate = row["key"], row["change"], row["success_rate"]
        what = f"gain × {change:g}" if name == "gain" else f"{name} + {1000 * change:g} ms"
        success = "" if rate is None else f"{rate:.0%}"
        survives = "yes" if row["survives"] else "NO"
        lines.append(f"{what:19}{row['mean_return']:14.2f}{success:>10}   {survives}")
    delay, lag, low, high = (_furthest(rows, *series) for series in SERIES)
    lines.append(
        f"one at a time, it survives {1000 * delay:g} ms more delay, {1000 * lag:g} ms more lag, "
        f"and {low:g} to {high:g} times the gain"
    )
    return "\n".join(lines)


def _furthest(rows: list[Result], name: str, changes: tuple[float, ...]) -> float:
    """Return the last change in a series before the first that the policy fails."""
    survived = {row["change"] for row in rows if row["key"] == name and row["survives"]}
    return [float(name == "gain"), *takewhile(survived.__contains__, changes)][-1]
