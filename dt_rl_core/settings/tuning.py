"""Works out the δt that each value suits, from where the value was given.

- A value in an experiment file suits that file's `dt`.
- A value that is given beside `dt` on the command line suits that `dt`, and so stays as it is.
- A default suits the δt that its declaration names.
- `base_dt` overrides all three.

The result is the setting `tuned_at`, which travels to the nodes and is stored with the run.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.fields import about
from dt_rl_core.settings.task_arguments import as_json
from dt_rl_core.settings.validation import validate


def with_tuned_dts(settings: Settings, layers: Sequence[Mapping[str, Any]]) -> Settings:
    """Record the δt of each given value. `layers` are its sources, with the overrides last.

    A layer without `dt` takes that of the layer beneath it.
    """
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
        # A task's author may not have said which δt a default suits. The experiment's is our guess.
        if dts and about(field).readers == ("env",) and not about(field).tuned_at:
            tuned.setdefault(name, dts[max(0, len(dts) - 2)])
    kept = {k: dt for k, dt in tuned.items() if k in fields and about(fields[k]).follows_dt}
    stated = json.loads(settings.tuned_at or "{}")  # with those of plug-ins that are not loaded
    return settings.model_copy(update={"tuned_at": as_json(stated | kept)})


def complete_tuned_at(settings: Settings) -> str:
    """Return `tuned_at` with an entry for every setting that follows δt."""
    if settings.base_dt:
        return ""
    fields = type(settings).model_fields
    own = {name: settings.tuned_dt(name) for name in fields if about(fields[name]).follows_dt}
    return as_json(json.loads(settings.tuned_at or "{}") | own)
