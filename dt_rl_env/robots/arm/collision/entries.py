"""The entries of a robot file that describe what an arm carries, and what stands around it."""

from collections.abc import Sequence

from pydantic import field_validator

from dt_rl_core.settings.fields import SettingsModel, setting

MAX_OBSTACLES = 50
MAX_LENGTH = 20.0  # m; a larger number is probably in millimetres
FLOOR, TOOL, SELF = "floor", "tool", "self-collision"  # names in messages and in `may_touch`
CLEARANCE = 0.01  # m that the safety filter keeps between two shapes
RESET_LEEWAY = 0.004  # m of that clearance that a reset may use up

Point = tuple[float, ...]


class Tool(SettingsModel):
    """A capsule that starts at the tip, and extends along the tip's z axis."""

    length: float = setting(
        ..., "The distance from the tip to the tool's end.", unit="m", ge=0, le=2
    )
    radius: float = setting(
        ..., "The capsule's radius, which also rounds off its end.", unit="m", gt=0, le=1
    )


class Obstacle(SettingsModel):
    """A box that is aligned with the axes of the URDF's root link."""

    centre: Point = setting(..., "The x, y and z of the box's centre.", unit="m")
    size: Point = setting(..., "The box's edge lengths along x, y and z.", unit="m")
    name: str = setting(
        "",
        "The obstacle's name in messages and in may_touch. The default is `obstacle 1`, and so on.",
    )

    @field_validator("centre", "size")
    @classmethod
    def _is_three_lengths(cls, value: Point) -> Point:
        if len(value) != 3:
            raise ValueError("must be three numbers, for x, y and z")
        if max(map(abs, value)) > MAX_LENGTH:
            raise ValueError(f"is over {MAX_LENGTH:g} m; write metres")
        return value

    @field_validator("size")
    @classmethod
    def _has_a_volume(cls, value: Point) -> Point:
        if min(value) <= 0:
            raise ValueError("must be above 0 along each axis")
        return value


def obstacle_names(obstacles: Sequence[Obstacle]) -> list[str]:
    """Return each obstacle's name."""
    return [obstacle.name or f"obstacle {at}" for at, obstacle in enumerate(obstacles, 1)]
