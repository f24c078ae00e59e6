from pathlib import Path

import pytest

from dt_rl.experiments import load_experiment
from dt_rl_core.errors import InputError
from dt_rl_core.ros.arguments import read_node_arguments

CLEAN = "/**:\n  ros__parameters:\n    dt: 0.008\n    learning_rate: 0.001\n    gamma: 1.0\n"


def section(node, line):
    return f"{node}:\n  ros__parameters:\n    {line}\n"


def by_command(content, **overrides):
    Path("mine.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_experiment("mine.yaml", overrides)


def by_node(content, *words):
    Path("mine.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_node_arguments("agent", ["--ros-args", *words, "--params-file", "mine.yaml"])[0]


@pytest.mark.parametrize("read", [by_command, by_node])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("0.001", "1e-3").replace("1.0", "1"),
        CLEAN.replace("0.008", '"0.008"'),
        CLEAN.upper(),
        section("env", "dt: 8e-3") + CLEAN.replace("/**", "/**/agent"),
        section("agent", "gamma: 0.5") + CLEAN,
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(read, content):
    assert read(content) == read(CLEAN)
    assert read(content).dt == 0.008


@pytest.mark.parametrize("read", [by_command, by_node])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (section("agnet", "gamma: 0.9"), "no node agnet; did you mean agent"),
        (section("/**", "gama: 0.9"), "mine.yaml: there is no setting gama; did you mean gamma"),
        (section("env", "gamma: 0.9"), "gamma is not read by env"),
        (section("/left/agent", "gamma: 0.9"), "outside this run's namespace"),
        (CLEAN + section("agent", "dt: 0.016"), "0.008 for env but 0.016 for agent"),
        (CLEAN + "    Gamma: 0.5\n", "line 6: Gamma is given twice"),
        (CLEAN + "    seed:\n", "seed has no value"),
        (CLEAN + "    seed: [1, 2]\n", "seed .* is not a number"),
        (CLEAN.replace("    dt", "\tdt"), "line 3: YAML takes no tabs"),
        (CLEAN.replace("ros__", "ros_"), "has no ros__parameters"),
        ("dt: 0.008\n", "has no ros__parameters"),
        ("", "has no ros__parameters"),
        ("a: &a [1]\nb: *a\n", "no aliases"),
        ("[" * 5000, "nested too deeply"),
        (CLEAN + "#" * 70_000, "limit of 64 KiB"),
        (CLEAN.encode() + b"# caf\xe9\n", "not UTF-8"),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_a_bad_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_section_may_name_the_runs_namespace():
    content = section("/left/agent", "gamma: 0.9")
    assert by_command(content, namespace="left").gamma == 0.9
    assert by_node(content, "-r", "__ns:=/left").gamma == 0.9


def test_a_nodes_override_wins_over_its_file():
    assert by_node(CLEAN + section("agent", "seed: 1"), "-p", "seed:=5").seed == 5


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-p agnet:seed:=1", "did you mean agent"),
        ("-p gui:=true", "give it to the env"),
        ("-p seed=1", "write seed:=1"),
        ("seed:=1", "as --ros-args -p seed:=1"),
        ("-p mode:=direct", "has no nodes"),
    ],
)
def test_a_node_refuses_what_ros_would_pass_over(words, message):
    with pytest.raises(InputError, match=message):
        by_node(CLEAN, *words.split())
