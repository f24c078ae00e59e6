"""Apply the `options` of a reset to a task's random start state."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dt_rl_core.errors import InputError, suggest


def start_state(options: Mapping[str, Any] | None, **drawn: NDArray) -> list[list[float]]:
    """Return the parts in `drawn`, each replaced by the reset option of its name, if given."""
    for name, value in (options or {}).items():
        if name not in drawn:
            raise InputError(f"there is no reset option {name}; {suggest(name, drawn)}")
        given = np.asarray(value, float)
        if given.shape != drawn[name].shape or not np.isfinite(given).all():
            raise InputError(f"{name} {value} must be {len(drawn[name])} finite numbers")
        drawn[name] = given
    return [part.tolist() for part in drawn.values()]
