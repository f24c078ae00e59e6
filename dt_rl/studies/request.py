"""From a study's name and `name:=value` words to what `dt-rl sweep` or `dt-rl tune` is to do."""

from collections.abc import Mapping

from dt_rl.studies.study import Study, expand
from dt_rl.studies.study_file import read_study
from dt_rl.studies.tune import at_base_dt
from dt_rl_core.settings.algorithms import FIELDS
from dt_rl_core.settings.sweep import SweepSettings
from dt_rl_core.settings.validation import build, known_name


def load_study(name: str, typed: Mapping[str, str], tuning: bool) -> tuple[Study, SweepSettings]:
    own = SweepSettings.model_fields
    given = {known_name(key, [*FIELDS, *own]): value for key, value in typed.items()}
    options = build(SweepSettings, {key: value for key, value in given.items() if key in own})
    file = read_study(name, {k: v for k, v in given.items() if k not in own}, options)
    return at_base_dt(file) if tuning else expand(file), options
