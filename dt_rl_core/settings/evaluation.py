"""The settings of `dt-rl evaluate`."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict

from dt_rl_core.settings.fields import AnyCase, Count, PathText, Real, setting
from dt_rl_core.timebase import MAX_DT


class EvaluationSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    episodes: Count = setting(100, "How many to score.", ge=1, le=10**5)
    seed: Count = setting(
        0, "Fixes the episodes. No seed gives those of a training run.", ge=0, le=2**32 - 1
    )
    deterministic: bool = setting(True, "The policy's best action, or else a sampled one.")
    dt: Real | None = setting(
        None, "The action-cycle time. Unset, it is the run's.", unit="s", ge=1e-4, le=MAX_DT
    )
    task: str = setting("", "The run's own, needed only if that is MODULE:CLASS, which is code.")
    mode: Annotated[Literal["auto", "direct", "realtime"], AnyCase] = setting(
        "auto",
        "direct: as fast as it can. realtime: each env step in its own time. "
        "auto: realtime for a task of your own that was trained so, since it may drive a robot.",
    )
    gui: bool = setting(False, "Show PyBullet's window, at the task's own speed.")
    gif: PathText = setting("", "A file to write the first 10 s of task time to.")
