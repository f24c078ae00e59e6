"""The settings of `dt-rl sweep` and `dt-rl tune` that are no setting of a run."""

import re

from pydantic import BaseModel, ConfigDict, field_validator

from dt_rl_core.settings.fields import Count, PathText, setting


class SweepSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    output: PathText = setting("", "The study's folder. Unset, it is runs/ and the study's name.")
    seeds: str = setting("", "Replaces the study's: a count, or a list such as [3, 4].")
    variants: str = setting("", "Only these of the study's variants: a name, or a list of names.")
    workers: Count | None = setting(
        None,
        "Runs at a time on this machine. Unset, one for each core, or one in real time.",
        ge=1,
        le=1024,
    )
    cluster: str = setting("", "A running Ray cluster: HOST:PORT, ray://HOST:PORT or auto.")

    @field_validator("cluster")
    @classmethod
    def _is_an_address(cls, address: str) -> str:
        parts = re.fullmatch(r"auto|(?:ray://)?[\w.-]+:(\d{1,5})", address.lower(), re.ASCII)
        if not parts or int(parts[1] or 0) > 65_535:
            raise ValueError("is not a Ray address; write HOST:PORT, ray://HOST:PORT or auto")
        return address.lower()
