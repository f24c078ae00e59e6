"""Determine the δt that each value was tuned at, from where the value was given.

- A value in an experiment file counts as tuned at that file's `dt`.
- A value given with `dt` on the command line counts as tuned at that `dt`, so it is not changed.
- A default counts as tuned at the δt that its declaration names.
- `base_dt` overrides all three.

The result is the setting `tuned_at`, which is passed to the nodes and is stored with the run.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from dt_rl_core.settings.fields import about
from dt_rl_core.settings.stages import Settings
from dt_rl_core.settings.task_arguments import as_json
from dt_rl_core.settings.validation import validate


def with_tuned_dts(settings: Settings, layers: Sequence[Mapping[str, Any]]) -> Settings:
    """Record the δt that each given value was tuned at.

    `layers` are the sources of the values, with the overrides last. A layer without `dt` uses the
    `dt` of the layer before it.
    """
    if settings.base_dt:
        return settings.model_copy(update={"tuned_at": ""})
    tuned: dict[str, float] = {}
    dts: list[float] = []
    for layer in layers:
        if "dt" in layer:
            dts.append(validate({"dt": layer["dt"]}).dt)
        tuned = {name: dt for name, dt in tuned.items() if name not in layer}
        tuned |= dict.fromkeys(layer, dts[-1]) if dts else {}
        tuned |= json.loads(as_json(layer.get("tuned_at", "")) or "{}")
    fields = type(settings).model_fields
    for name, field in fields.items():
        # If a task does not declare the δt that a default was tuned at, assume the experiment's.
        if dts and about(field).readers == ("env",) and not about(field).tuned_at:
            tuned.setdefault(name, dts[max(0, len(dts) - 2)])
    kept = {key: dt for key, dt in tuned.items() if key in fields and about(fields[key]).follows_dt}
    stated = json.loads(settings.tuned_at or "{}")  # includes the entries of unloaded plug-ins
    return settings.model_copy(update={"tuned_at": as_json(stated | kept)})


def complete_tuned_at(settings: Settings) -> str:
    """Return `tuned_at` with an entry for every setting that depends on δt.

    While δt is unknown, a value that suits any δt gets no entry.
    """
    if settings.base_dt:
        return ""
    tuned_dt = settings.stated_tuned_dt if settings.waits_for_dt else settings.tuned_dt
    fields = type(settings).model_fields
    own = {name: dt for name in fields if about(fields[name]).follows_dt and (dt := tuned_dt(name))}
    return as_json(json.loads(settings.tuned_at or "{}") | own)
