"""Run a study over δt in rounds, each of which adds a seed to the candidates that are close."""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from dt_rl.choose_dt.bound import Bound, lower_bound
from dt_rl.choose_dt.comparison import Comparison
from dt_rl.evaluate import untrained_score
from dt_rl.experiments import settings_from, with_stated_step
from dt_rl.studies.runs import (
    DETERMINISTIC,
    FINISHED,
    SCORED_EPISODES,
    SCORED_WITH_A_GOAL,
    run_status_of,
    scores_of,
)
from dt_rl.studies.study import Study, expand, run_folder
from dt_rl.studies.study_file import StudyFile
from dt_rl.studies.sweep import finish_runs
from dt_rl_agent.run.plots import new_figure, save
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.files import user_path
from dt_rl_core.log import logger
from dt_rl_core.process import Stop
from dt_rl_core.settings.commands import ChoiceSettings, SweepSettings
from dt_rl_core.settings.params_file import Section
from dt_rl_core.settings.schema import lower_names
from dt_rl_core.settings.stages import RunConfig
from dt_rl_core.settings.validation import build
from dt_rl_core.timing import MAX_DT
from dt_rl_env.loading import is_own_env, make_cycle, may_have_goal

FIRST_SEEDS = 2
PER_ROUND = 4  # the most candidates that get a further seed in one round
MAX_CANDIDATES = 7
MIN_CYCLES = 4  # in an episode, at the largest candidate
SWEEP_SETTINGS = ("output", "workers", "cluster")
PICTURE = "choice.png"


def choose_dt(
    sections: list[Section], typed: Mapping[str, str], stop: Stop
) -> dict[str, Any] | None:
    """Return the advice with its evidence, or None if interrupted."""
    given = lower_names(typed)
    options = build(
        ChoiceSettings, {k: given.pop(k) for k in ChoiceSettings.model_fields if k in given}
    )
    sweep = build(
        SweepSettings, {name: given.pop(name) for name in SWEEP_SETTINGS if name in given}
    )
    if "resume" in given:
        raise InputError("choose-dt resumes by itself; run the same command again")
    settings = settings_from(sections, given | {"output": "", "randomize": 0})  # as on the robot
    if is_own_env(settings.task) and settings.mode == "realtime":
        raise InputError(
            f"task {settings.task} may drive a robot, and choose-dt needs a simulator; if it is "
            "one, add mode:=direct"
        )
    settings = with_stated_step(settings)
    fields = type(settings).model_fields
    simulated = {  # undoes the settings that have no effect in mode direct, such as `robot`
        name: fields[name].default
        for name in settings.model_fields_set - settings.in_mode("direct").keys()
    }
    kept = {
        name: value for name, value in given.items() if name not in simulated and name != "mode"
    }
    file = StudyFile(Path("choose-dt"), "", [], kept, {}, {}, simulated | {"mode": "direct"})
    (own,) = expand(file, sections).conditions
    with closing(make_cycle(own.settings.model_copy(update={"gui": False}))) as cycle:
        spec = cycle.spec
    if spec.robot and "joints" in spec.robot and not spec.robot.get("model"):
        logger.info(
            "note: the robot file has no model, so the arm is ideal; `dt-rl identify` fits one"
        )
    bound = Bound(options.min_dt, "min_dt") if options.min_dt else lower_bound(settings, stop)
    episodes = SCORED_WITH_A_GOAL if may_have_goal(settings.task) else SCORED_EPISODES
    if not (bound and (untrained := untrained_score(own.settings, episodes, 0, stop))):
        return None
    candidates = _candidates(options, own.settings, bound, untrained.seconds)
    print(f"δt must be at least {1000 * bound.dt:.3g} ms, because of {bound.cause}", flush=True)
    study = expand(file._replace(grid={"dt": candidates}), sections)
    identity = [own.settings.model_dump(mode="json"), spec.robot, spec.fingerprint, options.seed]
    output = user_path(sweep.output or _default_folder(settings.task, identity))
    scores = _rounds(study, output, options, sweep, untrained.mean_return, stop)
    if not scores:
        return None
    comparison = Comparison(scores, untrained.mean_return)
    _draw(comparison, scores, untrained.mean_return, output / PICTURE)
    as_good = comparison.as_good
    return {
        "dt": comparison.advice,
        "range": [as_good[0], as_good[-1]],
        "conclusive": comparison.is_conclusive,
        "possible_loss": comparison.possible_loss,
        "min_dt": bound.dt,
        "untrained_return": untrained.mean_return,
        "candidates": [
            {"dt": dt, "mean_return": mean, "margin": comparison.margin(dt), "returns": scores[dt]}
            for dt, mean in comparison.means.items()
        ],
        "output": str(output),
    }


def _candidates(
    options: ChoiceSettings, settings: RunConfig, bound: Bound, episode: float
) -> list[float]:
    if options.candidates:
        candidates = [dt for dt in options.candidates if dt >= bound.dt * (1 - 1e-9)]
        if dropped := sorted({*options.candidates} - {*candidates}):
            logger.info(f"note: {_in_ms(dropped)} is under the lower bound, and is left out")
    else:
        step = settings.base_env_period or settings.env_period or 0.0
        doubled = (round(step * 2**power, 9) for power in range(20))
        allowed = [dt for dt in doubled if bound.dt * (1 - 1e-9) <= dt <= MAX_DT]
        candidates = allowed[: max(2, sum(dt <= episode / MIN_CYCLES for dt in allowed))]
        candidates = candidates[:MAX_CANDIDATES]
    if len(candidates) < 2:
        raise InputError(
            f"δt must be at least {bound.dt:g} s, because of {bound.cause}, which leaves nothing "
            "to compare; give larger candidates"
        )
    if options.runs < FIRST_SEEDS * len(candidates):
        raise InputError(
            f"runs {options.runs} is too few for {len(candidates)} candidates; give at least "
            f"{FIRST_SEEDS * len(candidates)}, or fewer candidates"
        )
    return candidates


def _default_folder(task: str, identity: object) -> Path:
    """Return a folder named by a hash of `identity`, so that the same search resumes in it."""
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:8]
    return Path("runs", f"choose_dt_{re.sub(r'[^A-Za-z0-9]+', '_', task)[:40]}_{digest}")


def _rounds(
    study: Study,
    output: Path,
    options: ChoiceSettings,
    sweep: SweepSettings,
    untrained: float,
    stop: Stop,
) -> dict[float, list[float]] | None:
    """Train until the choice is settled or `runs` is reached. Return each candidate's scores."""
    counts = {condition.settings.dt: FIRST_SEEDS for condition in study.conditions}
    while True:
        conditions = [
            condition._replace(
                seeds=tuple(options.seed + n for n in range(counts[condition.settings.dt]))
            )
            for condition in study.conditions
        ]
        finish_runs(study._replace(conditions=conditions), output, sweep, stop)
        if stop.requested:
            print("to continue: run the same command again")
            return None
        scores = {
            condition.settings.dt: [
                _score(run_folder(output, condition.name, seed)) for seed in condition.seeds
            ]
            for condition in conditions
        }
        left = options.runs - sum(counts.values())
        if not (close := Comparison(scores, untrained).undecided[: min(PER_ROUND, left)]):
            return scores
        print(f"still close: {_in_ms(sorted(close))}; at most {left} more runs", flush=True)
        counts |= {dt: counts[dt] + 1 for dt in close}


def _score(folder: Path) -> float:
    status, cause = run_status_of(folder)
    if status != FINISHED or DETERMINISTIC not in (scores := scores_of(folder)):
        raise RunError(
            f"the run in {folder} has no score: {cause or 'its evaluation is missing'}. Leave its "
            "δt out of candidates, or delete that folder to try again"
        )
    return scores[DETERMINISTIC]


def _in_ms(dts: list[float]) -> str:
    return ", ".join(f"{1000 * dt:g}" for dt in dts) + " ms"


def in_words(result: dict[str, Any]) -> str:
    """Format the result of `choose_dt` as a table and an advice."""
    lines = ["", "  δt (ms)   deterministic return   seeds"]
    for row in result["candidates"]:
        score = f"{row['mean_return']:.4g} ± {row['margin']:.2g}"
        lines.append(f"{1000 * row['dt']:9g}   {score:20}   {len(row['returns']):5}")
    lines.append(f"untrained   {result['untrained_return']:.4g}")
    lines.append(f"{Path(result['output'], PICTURE)} shows the curve\n")
    (low, high), loss = result["range"], result["possible_loss"]
    if loss is None:
        lines.append(
            "CANNOT TELL: no δt clearly beat an untrained policy. Give a longer duration, or more "
            "runs"
        )
    elif not result["conclusive"]:
        lines.append(
            f"CANNOT TELL: the seeds differ so much that the best guess may lose {loss:.0%} of "
            "what is to be learned. Give more runs, which continues this search"
        )
    span = f"{1000 * low:g} to {1000 * high:g}" if low < high else f"only {1000 * low:g}"
    if result["conclusive"] and result["dt"] == result["candidates"][-1]["dt"]:
        lines.append("a larger δt may be better still; to try one, give candidates:=[...]")
    lines.append(f"as good as the best: {span} ms")
    lines.append(f"{'advice' if result['conclusive'] else 'best guess'}: dt:={result['dt']:g}")
    return "\n".join(lines)


def _draw(
    comparison: Comparison, scores: dict[float, list[float]], untrained: float, path: Path
) -> None:
    figure = new_figure(7, 4)
    axes, as_good = figure.subplots(), comparison.as_good
    places = [1000 * dt for dt in comparison.dts]
    span = 1000 * as_good[0] / 1.15, 1000 * as_good[-1] * 1.15
    axes.axvspan(*span, color="C2", alpha=0.12, lw=0, label="as good as the best")
    seeds = [(1000 * dt, score) for dt, own in scores.items() for score in own]
    axes.plot(*zip(*seeds, strict=True), ".", color="C0", alpha=0.5, label="one seed")
    margins = list(map(comparison.margin, comparison.dts))
    axes.errorbar(places, list(comparison.means.values()), margins, capsize=3, label="mean")
    axes.axhline(untrained, color="0.5", ls=":", label="untrained")
    name = "advice" if comparison.is_conclusive else "best guess"
    axes.axvline(1000 * comparison.advice, color="C2", ls="--", label=name)
    axes.set(xscale="log", xlabel="δt (ms)", ylabel="deterministic return")
    axes.set_xticks(places, [f"{place:g}" for place in places])
    axes.minorticks_off()
    figure.legend(loc="outside upper center", ncols=5, fontsize=8)
    save(figure, path)
