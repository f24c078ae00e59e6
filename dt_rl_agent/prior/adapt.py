"""Adapt recorded episodes to this run's δt and to its task's reward."""

from collections.abc import Callable
from functools import partial

import numpy as np

from dt_rl_agent.experience import PriorData
from dt_rl_agent.fit import require_fit
from dt_rl_agent.prior.read import Dataset, Poll, Recorded, read_episodes
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.files import user_path
from dt_rl_core.log import logger
from dt_rl_core.process import Stop
from dt_rl_core.records import Spec
from dt_rl_core.settings.algorithms import LearnerSettings, ReplaySettings
from dt_rl_core.settings.dt_rules import scale_to_dt
from dt_rl_core.settings.fields import same_value
from dt_rl_core.settings.schema import RULE_SETTINGS, task_settings
from dt_rl_core.settings.stages import RunConfig
from dt_rl_core.timing import whole_steps

# Maps an episode's packed robot states to the reward of each env step. An empty list means that the
# recorded rewards are kept.
Rescore = Callable[[bytes], list[float]]


class _Stopped(BaseException):
    """Raised to abort loading. As a BaseException, it passes the readers' `except Exception`."""


def load_prior(settings: RunConfig, spec: Spec, rescore: Rescore, stop: Stop) -> PriorData | None:
    """Return the cycles of `prior_data`, or None if there are none or `stop` is requested.

    A resumed run also gets None, because its checkpoint already holds the cycles.
    """
    if not isinstance(settings, ReplaySettings) or settings.resume or not settings.prior_data:
        return None
    parts: list[PriorData] = []
    for name in settings.prior_data:
        try:
            parts += _load(name, scale_to_dt(settings), spec, rescore, partial(_poll, stop))
        except (InputError, RunError) as error:
            raise InputError(f"prior_data {name}: {error}") from None
        except _Stopped:
            return None
    return PriorData(*map(np.concatenate, zip(*parts, strict=True)))


def _poll(stop: Stop) -> None:
    if stop.requested:
        raise _Stopped


def _load(
    name: str, settings: LearnerSettings, spec: Spec, rescore: Rescore, poll: Poll
) -> list[PriorData]:
    """Return the adapted episodes of one run folder or bag, and log how they were adapted."""
    datasets, left_out = read_episodes(user_path(name), poll)
    parts, computed, most_merged = [], 0, 1
    for dataset in datasets:
        if not dataset.episodes:
            continue
        merged = _cycles_merged(spec, dataset.spec)
        kept, rescored = _with_rewards(dataset, spec, settings.accept_edits, rescore, poll)
        for episode in sorted(kept + rescored, key=lambda episode: episode.episode):
            poll()
            parts.append(_as_cycles(episode, merged, settings, spec))
        left_out += len(dataset.episodes) - len(kept) - len(rescored)
        computed, most_merged = computed + len(rescored), max(most_merged, merged)
    if not parts:
        raise InputError("it holds no whole episode")
    note = f"note: prior_data {name} has {len(parts)} episodes, "
    if 0 < computed < len(parts):
        note += f"{computed} with their rewards computed again and the rest as recorded"
    else:
        note += f"with their rewards {'computed again' if computed else 'as recorded'}"
    if most_merged > 1:
        note += f"; each {most_merged} cycles become one, as if their mean action was held"
    logger.info(note + f"; {left_out} more are incomplete, and left out" * bool(left_out))
    return parts


def _cycles_merged(spec: Spec, recorded: Spec) -> int:
    """Return how many recorded cycles make one cycle of this run."""
    require_fit(recorded, spec, "it")
    dt, source_dt = spec.settings["dt"], recorded.settings["dt"]
    if not (merged := whole_steps(dt, source_dt)):
        raise InputError(
            f"its dt {source_dt:g} s does not divide this run's {dt:g} s, and no cycle can be split"
        )
    if merged > 1 and spec.settings.get("history"):
        raise InputError("with history its observations hold its own cycles; use its dt")
    return merged


def _with_rewards(
    dataset: Dataset, spec: Spec, accept_edits: bool, rescore: Rescore, poll: Poll
) -> tuple[list[Recorded], list[Recorded]]:
    """Return the episodes that keep their rewards, and those whose rewards were recomputed.

    If any rewards were recomputed, episodes without robot states are left out, because their
    rewards cannot be corrected.
    """
    unchanged, without_states, rescored = [], [], []
    for episode in dataset.episodes:
        poll()
        if not (spec.robot and episode.states):
            without_states.append(episode)
        elif not (rewards := rescore(episode.states)):
            unchanged.append(episode)
        else:
            sums, ends = np.cumsum([0, *rewards]), np.cumsum([0, *episode.env_steps])
            if ends[-1] != len(rewards):
                raise InputError("an episode's states do not match its cycles")
            rescored.append(episode._replace(rewards=np.diff(sums[ends])))
    if unchanged or not rescored:
        _require_same_task(spec, dataset.spec)
    if rescored:
        return unchanged, rescored
    if spec.was_edited_since(dataset.spec) and not (unchanged or accept_edits):
        raise InputError(
            "the task's source has been edited since, and the data do not hold what its rewards "
            "could be computed from; if the recorded ones are still right, add accept_edits:=true"
        )
    return unchanged + without_states, []


def _require_same_task(spec: Spec, recorded: Spec) -> None:
    declared = task_settings(spec.settings).keys() - set(RULE_SETTINGS)
    for name in (
        "task",
        "task_args",
        "safety_filter",
        *sorted(declared & recorded.settings.keys()),
    ):
        value, recorded_value = spec.settings.get(name, ""), recorded.settings.get(name, "")
        if not (same_value(value, recorded_value) if name in declared else value == recorded_value):
            raise InputError(
                f"it has another {name}, and does not hold what this task's rewards could be "
                f"computed from; use its {name}, or record it anew"
            )


def _as_cycles(episode: Recorded, merged: int, settings: LearnerSettings, spec: Spec) -> PriorData:
    """Merge every `merged` consecutive cycles of an episode into one."""
    numbers = episode.observations, episode.actions, episode.rewards
    if not all(np.isfinite(part).all() for part in numbers):
        raise InputError("it holds a number that is not finite")
    starts = np.arange(0, len(episode.rewards), merged)
    ends = np.minimum(starts + merged, len(episode.rewards))
    actions = episode.actions.clip(spec.action_low, spec.action_high)
    discounts = settings.cycle_discount ** ((ends - starts) / merged)
    discounts[-1] *= not (episode.terminated or settings.time_limit == "terminal")
    return PriorData(
        episode.observations[starts],
        np.add.reduceat(actions, starts) / (ends - starts)[:, None],
        np.add.reduceat(episode.rewards.astype(float), starts),
        episode.observations[ends],
        discounts,
        np.minimum.reduceat(episode.sources, starts),
        starts == 0,
        np.empty((0, 0), np.uint8) if episode.frames is None else episode.frames[[0, *ends]],
    )
