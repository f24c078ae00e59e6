"""Check that a policy, or recorded experience, is compatible with an env."""

import re

from dt_rl_core.errors import InputError
from dt_rl_core.records import Spec
from dt_rl_core.settings.robot_file import require_same_meaning


def require_fit(trained: Spec, now: Spec, source: object, any_robot: bool = False) -> None:
    """Raise an InputError if observations or actions mean something else than in `trained`.

    `source` names the run or the file in the message. With `any_robot`, only the spaces must agree.
    """
    if mismatch := _space_mismatch(trained, now):
        raise InputError(f"{source} does not fit task {now.settings['task']}: {mismatch}")
    if not any_robot:
        require_same_meaning(trained.robot, now.robot, source)


def _space_mismatch(trained: Spec, now: Spec) -> str:
    if now.observation_size != trained.observation_size:
        return f"it has {trained.observation_size} observations, not {now.observation_size}"
    if list(now.images.values()) != list(trained.images.values()) or (
        now.images.keys() == trained.images.keys() and list(now.images) != list(trained.images)
    ):
        return f"its images are {trained.images or 'none'}, not {now.images or 'none'}"
    for kind in sorted(now.names.keys() & trained.names.keys()):
        if moved := _moved_entries(trained.names[kind], now.names[kind]):
            return f"its {kind} has {moved}"
    before, after = (
        [spec.action_low.tolist(), spec.action_high.tolist()] for spec in (trained, now)
    )
    if before != after:
        return "its actions are from {} to {}, not {} to {}".format(*before, *after)
    return ""


def _moved_entries(before: list[str], now: list[str]) -> str:
    """Describe how a space's entries differ. Return "" if at most one key was renamed in place."""
    changed = [(old, new) for old, new in zip(before, now, strict=False) if old != new]
    renames = {(_key_of(old), _key_of(new)) for old, new in changed}
    known = set(map(_key_of, before))
    if len(renames) <= 1 and not any(new in known for _, new in renames):
        return ""
    old, new = (", ".join(dict.fromkeys(map(_key_of, names))) for names in (before, now))
    return f"the entries ({old}), not ({new}): {changed[0][0]} is where {changed[0][1]} is now"


def _key_of(entry: str) -> str:
    """Return an entry's name without its index, and without the prefix that `history` adds."""
    return re.sub(r"^(observation|action)\[t-\d+\]|\[[\d, ]+\]$", "", entry)
