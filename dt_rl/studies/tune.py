"""`dt-rl tune`: search at base_dt, then confirm on new seeds (Farrahi 2021, chapter 8)."""

from collections.abc import Mapping
from pathlib import Path
from shlex import quote

from dt_rl.studies.results import ConditionResult, estimate, in_words, read_results
from dt_rl.studies.study import Condition, Study, expand, label
from dt_rl.studies.study_file import StudyFile, read_study
from dt_rl.studies.sweep import output_of, sweep
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.files import replacing
from dt_rl_core.log import logger
from dt_rl_core.process import Stop
from dt_rl_core.settings.commands import SweepSettings
from dt_rl_core.settings.dt_rules import formulas
from dt_rl_core.settings.params_file import as_params_file
from dt_rl_core.settings.schema import lower_names
from dt_rl_core.settings.validation import build
from dt_rl_core.terminal import Terminal
from dt_rl_env.task_settings import for_task

MEASURE = "average_return"  # as in the thesis; it favours learning early
TUNED_FILE = "tuned.yaml"


def at_base_dt(file: StudyFile) -> Study:
    """Expand the study, with every run at `base_dt`, the δt that the values are tuned for."""
    study = expand(file)
    if len(study.conditions) < 2:
        raise InputError(f"{file.path} leaves nothing to choose; give it a grid or variants")
    if study.seeds[-1] + len(study.seeds) >= 2**32:
        raise InputError("the seeds leave no fresh ones after them; use smaller ones")
    parts = file.settings, file.grid, file.overrides, *file.variants.values()
    named = any("dt" in part for part in parts)
    conditions = []
    for point, settings, _ in study.conditions:
        base_dt = settings.base_dt or study.conditions[0].settings.dt
        if named and settings.dt != base_dt:
            raise InputError(
                f"tune runs at base_dt {base_dt:g} s, not at dt {settings.dt:g} s; "
                "leave dt out, or set base_dt to it"
            )
        at_base = for_task(settings.model_copy(update={"dt": base_dt}))
        conditions.append(Condition(point, at_base))
    return study._replace(conditions=conditions)


def tune(study: Study, options: SweepSettings, stop: Stop) -> int:
    """Run the study, confirm its best condition, and write that as an experiment file."""
    output, terminal = output_of(study, options), Terminal()
    sweep(study, output, options, stop)
    if stop.requested:
        return 130
    best, *others = _ranked(output)
    terminal.print(f"\n{MEASURE} at base_dt, with 95% intervals:")
    for condition in (best, *others):
        terminal.print(f"  {label(condition.point)}: {in_words(estimate(condition, MEASURE))}")
    # The winner's score is biased upward by lucky seeds, so measure it again on new ones.
    chosen = next(condition for condition in study.conditions if condition.point == best.point)
    fresh = [study.seeds[-1] + 1 + index for index in range(len(study.seeds))]
    again = study._replace(name=f"{study.name}, confirmed", conditions=[chosen], seeds=fresh)
    terminal.print(f"\nconfirming {label(best.point)} on fresh seeds")
    if status := sweep(again, output / "confirm", options, stop):
        return status
    confirmed = estimate(read_results(output / "confirm").conditions[0], MEASURE)
    verdict = f"{label(best.point)}: {MEASURE} {in_words(confirmed)} on {len(fresh)} fresh seeds"
    _write_experiment(output / TUNED_FILE, chosen, study.own_mode, verdict)
    terminal.print(f"\nbest is {verdict}")
    if others and (confirmed.mean or 0) < (estimate(others[0], MEASURE).mean or 0):
        terminal.print(
            f"note: that is below what {label(others[0].point)} got in the search, "
            "so the two are too close to call; more seeds would tell"
        )
    terminal.print(f"to use it: dt-rl train {quote(str(output / TUNED_FILE))} dt:=SECONDS")
    return 0


def _ranked(output: Path) -> list[ConditionResult]:
    """Return the conditions whose runs all finished, best first.

    A condition with a failed run is excluded, since its remaining runs would overrate it.
    """
    whole = []
    for condition in read_results(output).conditions:
        if len(condition.finished) == len(condition.runs):
            whole.append(condition)
        else:
            logger.info(
                f"note: {label(condition.point)} cannot be chosen, "
                "since not all of its runs finished"
            )
    if not whole:
        raise RunError("no condition finished all of its runs, so there is none to choose")
    return sorted(whole, key=lambda condition: -(estimate(condition, MEASURE).mean or 0))


def _write_experiment(path: Path, chosen: Condition, mode: str, verdict: str) -> None:
    settings = chosen.settings
    always = {"task", "algorithm", "dt", "base_dt", "dt_rule", *formulas(settings), *chosen.point}
    fields = type(settings).model_fields
    values = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in settings.in_mode(mode).items()
        if name in always or value != fields[name].default
    }
    heading = f"# {verdict}.\n# Override dt alone: dt_rule adapts the values.\n"
    with replacing(path) as file:
        file.write((heading + as_params_file(values)).encode())


def load_study(name: str, typed: Mapping[str, str], tuning: bool) -> tuple[Study, SweepSettings]:
    """Return the checked study, and the settings of the command that runs it."""
    own = SweepSettings.model_fields
    given = lower_names(typed)
    options = build(SweepSettings, {key: value for key, value in given.items() if key in own})
    file = read_study(name, {k: v for k, v in given.items() if k not in own}, options)
    return at_base_dt(file) if tuning else expand(file), options
