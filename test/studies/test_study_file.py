import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dt_rl.studies.manifest import record
from dt_rl.studies.study import Condition
from dt_rl.studies.tune import load_study
from dt_rl_core.errors import InputError
from dt_rl_core.files import shipped
from dt_rl_core.settings.dt_rules import scale_to_dt
from study_rig import SMALL_STUDY, lay_out, load, write
from support import ROOT

HEAD = "experiment: reacher_ppo\n"


def test_variants_are_crossed_with_the_grid():
    study = load(
        f"{HEAD}seeds: [7, 3]\nsettings: {{gamma: 0.9, epochs: 2}}\ngrid: {{dt: [4e-3, 0.016]}}\n"
        "variants: {plain: , short: {gamma: 0.5}}"
    )
    assert study.seeds == [3, 7]
    assert [(*point.values(), s.gamma, s.epochs) for point, s, _ in study.conditions] == [
        ("plain", 0.004, 0.9, 2),
        ("plain", 0.016, 0.9, 2),
        ("short", 0.004, 0.5, 2),
        ("short", 0.016, 0.5, 2),
    ]


def test_overrides_scale_a_study_down():
    typed = {"seeds": "3", "env_steps": "1e4", "dt": "[0.016, 0.064]", "variants": "Tuned"}
    study, _ = load_study("reacher_sac_rules", typed, tuning=False)
    assert study.seeds == [0, 1, 2]
    assert [(s.dt, s.gamma, s.env_steps) for _, s, _ in study.conditions] == [
        (0.016, 0.851, 10_000),
        (0.064, 0.851, 10_000),
    ]


def test_a_file_as_windows_saves_it_is_the_same_study():
    typed = SMALL_STUDY.replace("seeds: 2", "Seeds: 2.0").replace("dt: [0.016", "DT: [16e-3")
    assert load(f"\ufeff{typed}".replace("\n", "\r\n")) == load(SMALL_STUDY)


def test_lists_typed_with_no_spaces_are_lists():
    tight = f"{HEAD}seeds: [0,1]\ngrid: {{hidden_sizes: [[8,8], [4,4]], gamma: [0,0.5, 1]}}"
    assert load(tight) == load(tight.replace(",", ", "))


def test_an_experiment_is_found_beside_its_study():
    Path("lab").mkdir()
    write("/**: {ros__parameters: {gamma: 0.5}}", "lab/mine.yaml")
    study, _ = load_study(write("experiment: mine.yaml", "lab/study.yaml"), {}, tuning=False)
    assert study.conditions[0].settings.gamma == 0.5


def test_simulated_runs_are_direct_unless_the_study_says_otherwise(capsys):
    def mode(**overrides):
        return (
            load("experiment: ur5_ppo\ngrid: {epochs: [1, 2]}", **overrides).conditions[0][1].mode
        )

    assert mode() == "direct"
    assert capsys.readouterr().err.count("note: runs are in mode direct") == 1
    assert mode(mode="lockstep") == "lockstep"
    assert mode(robot="external") == "realtime"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seeds: 2", "needs one experiment"),
        ("/**: {ros__parameters: {dt: 1}}", "this is an experiment"),
        (f"{HEAD}seed: 3", "did you mean seeds"),
        (f"{HEAD}seeds: 0", "at least 1"),
        (f"{HEAD}seeds: 1e9", "at most 10000"),
        (f"{HEAD}seeds: [1, 1]", "none twice"),
        (f"{HEAD}grid: {{gama: [1]}}", "did you mean gamma"),
        (f"{HEAD}grid: {{seed: [1, 2]}}", "give seeds"),
        (f"{HEAD}grid: {{dt: []}}", "no value"),
        (f"{HEAD}grid: {{gamma: [0,1, 0,0]}}", "line 2: 0,1 looks like a decimal comma"),
        (f"{HEAD}grid: {{dt: [0,004]}}", "0,004 looks like a decimal comma"),
        (f"{HEAD}grid: {{gamma: [0,9]}}", "at most 1; a comma separates values"),
        (f"{HEAD}settings: {{gamma: 0,9, epochs: 2}}", "0,9 looks like a decimal comma"),
        (f"{HEAD}grid: [dt]", "name: value"),
        (f"{HEAD}grid: {{dt: [0.005], env_period: [0.002]}}", "0.005 s is not a multiple"),
        (f"{HEAD}grid: {{dt: [0.016, 16e-3]}}", "are the same"),
        (f"{HEAD}grid: {{hidden_sizes: [64, 64]}}", "list of lists"),
        (f"{HEAD}grid: {{dt: [0.016]}}\nsettings: {{dt: 0.004}}", "both in grid and in settings"),
        (f"{HEAD}variants: {{a: {{gamma: 0.99}}, b: }}", "a and b are the same"),
        (f'{HEAD}variants: {{"a\\nb": }}', "one line"),
        (f"{HEAD}settings: {{warmup_time: 1}}", "setting of sac"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_a_huge_grid_is_refused_before_it_is_multiplied_out():
    values = list(range(1, 1001))
    with pytest.raises(InputError, match="1,000,000,000 runs, over the limit of 10,000"):
        load(f"{HEAD}grid: {{epochs: {values}, batch_size: {values}, env_steps: {values}}}")


@given(st.text(min_size=1, max_size=60).filter(str.isprintable))
def test_any_variant_gets_one_plain_folder(name):
    folder = Condition({"variant": name}, None).name
    assert Path(folder).name == folder
    assert folder.startswith("variant=")
    assert len(folder.encode()) < 255


@pytest.mark.parametrize("name", shipped("studies"))
def test_every_shipped_study_loads_as_the_thesis_ran_it(name):
    study, _ = load_study(name, {}, tuning=name.endswith("_tune"))
    assert f"`{name}`" in (ROOT / "docs/studies.md").read_text()
    for _, settings, _ in study.conditions:
        if settings.task in ("reacher", "double_pendulum", "ur5_reacher"):
            assert (settings.time_limit == "terminal") == (settings.algorithm == "ppo")


def test_the_arms_scaled_discount_is_the_thesiss():
    study, _ = load_study("ur5_sac_rules", {"dt": "0.12"}, tuning=False)
    assert [round(scale_to_dt(s).gamma, 3) for _, s, _ in study.conditions] == [0.99, 0.923, 0.786]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gamma": "0.9"}, "gamma was 0.99 for dt 0.016, not 0.9"),
        ({"env_steps": "1e6"}, "env_steps was 36000"),
    ],
)
def test_a_changed_study_is_refused(change, message):
    output = lay_out(load(SMALL_STUDY), lambda *_: [1])
    with pytest.raises(InputError, match=message):
        record(load(SMALL_STUDY, **change), output)


def test_a_change_cannot_slip_in_while_a_condition_is_left_out():
    output = lay_out(load(SMALL_STUDY), lambda *_: [1])
    record(load(SMALL_STUDY, dt="0.032", gamma="0.9"), output)
    with pytest.raises(InputError, match="gamma was"):
        record(load(SMALL_STUDY, gamma="0.9"), output)
    with pytest.raises(InputError, match="it varied dt, and this one varies epochs"):
        record(load(f"{HEAD}grid: {{epochs: [1]}}"), output)


def test_a_changed_robot_file_is_a_changed_study():
    robot = shipped("robots")["ur5"].read_text()
    text = f"experiment: ur5_ppo\nsettings: {{robot_file: {write(robot, 'arm.yaml')}}}"
    output = lay_out(load(text), lambda *_: [1])
    write(robot.replace("max_speed: 1.0", "max_speed: 0.9"), "arm.yaml")
    with pytest.raises(InputError, match="robot file's max_speed"):
        record(load(text), output)


def test_a_study_of_the_last_release_continues_though_its_sensors_have_gained_keys(examples):
    study = load("experiment: ur5_ppo", task="reach:Reach")
    manifest = lay_out(study, lambda *_: [1]) / "study.json"
    stored = json.loads(manifest.read_text())
    sensors = stored["conditions"]["all"]["robot"]["sensors"]
    for sensor in sensors.values():
        del sensor["tare"]
    manifest.write_text(json.dumps(stored))
    record(study, manifest.parent)
    assert '"tare"' in manifest.read_text()


def test_a_folder_of_other_files_is_refused():
    study = load(SMALL_STUDY)
    with pytest.raises(InputError, match="not empty and holds no study"):
        record(study, Path())
