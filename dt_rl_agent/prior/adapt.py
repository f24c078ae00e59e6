"""Fits recorded episodes to this run: to its δt, and to its task's reward."""

from collections.abc import Callable, Iterator

import numpy as np

from dt_rl_agent.experience import ActionSample, Transition
from dt_rl_agent.prior.read import Recorded, read_episodes
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.files import user_path
from dt_rl_core.log import logger
from dt_rl_core.records import Spec
from dt_rl_core.settings.algorithms import ReplaySettings, Settings
from dt_rl_core.settings.dt_rules import scale_to_dt
from dt_rl_core.settings.fields import same_value
from dt_rl_core.settings.robot_file import changed_meaning
from dt_rl_core.settings.schema import RULE_SETTINGS, task_settings
from dt_rl_core.timing import whole_steps

# From an episode's states to each env step's reward, or to none if the recorded ones are to stay.
Rescore = Callable[[bytes], list[float]]


def load_prior(settings: Settings, spec: Spec, rescore: Rescore) -> list[Transition]:
    """Nothing for a resumed run, whose checkpoint holds its prior data."""
    if not isinstance(settings, ReplaySettings) or settings.resume:
        return []
    cycles: list[Transition] = []
    for name in settings.prior_data:
        before, effective = len(cycles), scale_to_dt(settings)
        try:
            for theirs, episodes in read_episodes(user_path(name)):
                merged = _cycles_merged(spec, theirs)
                fitted, notes = _with_rewards(episodes, spec, theirs, rescore)
                if merged > 1:
                    notes += f"; each {merged} cycles become one, as if their mean action was held"
                logger.info(f"note: prior_data {name} has {len(fitted)} episodes{notes}")
                for episode in fitted:
                    cycles += _transitions(episode, merged, effective, spec)
            if len(cycles) == before:
                raise InputError("it holds no whole episode")
        except (InputError, RunError) as error:
            raise InputError(f"prior_data {name}: {error}") from None
    return cycles


def _cycles_merged(ours: Spec, theirs: Spec) -> int:
    """How many of their cycles make one of ours."""
    if mismatch := ours.mismatch(theirs) or changed_meaning(theirs.robot, ours.robot):
        raise InputError(mismatch)
    dt, their_dt = ours.settings["dt"], theirs.settings["dt"]
    if not (merged := whole_steps(dt, their_dt)):
        raise InputError(
            f"its dt {their_dt:g} s does not divide this run's {dt:g} s, and no cycle can be split"
        )
    if merged > 1 and ours.settings.get("history"):
        raise InputError("with history its observations hold its own cycles; use its dt")
    return merged


def _with_rewards(
    episodes: list[Recorded], ours: Spec, theirs: Spec, rescore: Rescore
) -> tuple[list[Recorded], str]:
    """Give each episode this task's rewards, and say in words where those come from."""
    if ours.robot and any(episode.states for episode in episodes):
        episodes = [episode for episode in episodes if episode.states]
    fitted, computed = [], 0
    for episode in episodes:
        if not (rewards := rescore(episode.states) if ours.robot and episode.states else []):
            _require_same_task(ours, theirs)
            fitted.append(episode)
            continue
        sums, ends = np.cumsum([0, *rewards]), np.cumsum([0, *episode.env_steps])
        if ends[-1] != len(rewards):
            raise InputError("an episode's states do not match its cycles")
        fitted.append(episode._replace(rewards=np.diff(sums[ends])))
        computed += 1
    if 0 < computed < len(fitted):
        return fitted, f", {computed} with their rewards computed again and the rest as recorded"
    return fitted, f", with their rewards {'computed again' if computed else 'as recorded'}"


def _require_same_task(ours: Spec, theirs: Spec) -> None:
    declared = task_settings(ours.settings).keys() - set(RULE_SETTINGS)
    for name in ("task", "task_args", *sorted(declared & theirs.settings.keys())):
        our, their = ours.settings.get(name, ""), theirs.settings.get(name, "")
        if not (same_value(our, their) if name in declared else our == their):
            raise InputError(
                f"it has another {name}, and does not hold what this task's rewards could be "
                f"computed from; use its {name}, or record it anew"
            )


def _transitions(
    episode: Recorded, merged: int, settings: Settings, spec: Spec
) -> Iterator[Transition]:
    if not all(np.isfinite(part).all() for part in episode[:3]):
        raise InputError("it holds a number that is not finite")
    count, actions = len(episode.rewards), episode.actions.clip(spec.action_low, spec.action_high)
    for start in range(0, count, merged):
        end = min(start + merged, count)
        final = end == count and (episode.terminated or settings.time_limit == "terminal")
        yield Transition(
            episode.observations[start],
            ActionSample(actions[start:end].mean(0), 0.0, 0, int(episode.sources[start:end].min())),
            float(episode.rewards[start:end].sum()),
            episode.observations[end],
            0.0 if final else settings.cycle_discount ** ((end - start) / merged),
            first=start == 0,
            last=end == count,
            on_policy=False,
        )
