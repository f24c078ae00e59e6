import pytest
from hypothesis import given
from hypothesis import strategies as st

from dt_rl.experiments import load_experiment
from dt_rl_core.errors import InputError
from dt_rl_core.settings.load import parse_overrides
from dt_rl_core.settings.schema import shipped_fields
from dt_rl_core.timing import steps_per_cycle


def load(*words):
    return load_experiment("reacher_ppo", parse_overrides(words))


@pytest.mark.parametrize(
    ("word", "name", "value"),
    [
        ("learning_rate:=3e-4", "learning_rate", 0.0003),
        ("env_steps:=1e6", "env_steps", 1_000_000),
        ("env_steps:=2_000.0", "env_steps", 2000),
        ("gamma:=1", "gamma", 1.0),
        ("seed:=010", "seed", 10),
        ("DT_Rule:=Baseline", "dt_rule", "baseline"),
        ("task:=Reacher", "task", "reacher"),
        ("hidden_sizes:=[32, 1e1]", "hidden_sizes", (32, 10)),
        ("hidden_sizes:=32", "hidden_sizes", (32,)),
        ("gui:=On", "gui", True),
        ("output:=007", "output", "007"),
    ],
)
def test_a_value_is_read_as_it_was_meant(word, name, value):
    read = getattr(load(word), name)
    assert (read, type(read)) == (value, type(value))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("gama:=0.9", "no setting gama; did you mean gamma"),
        ("gamma:=nan", "gamma nan is not a finite number"),
        ("gamma:=0,9", "has a comma"),
        ("gamma:=1.5", "at least 0 and at most 1"),
        ("dt:=16", "for 16 ms write 0.016"),
        ("dt:=16ms", "with no unit"),
        ("dt=0.008", "write dt:=0.008"),
        ("--dt=0.008", "write dt:=0.008"),
        ("dt:=", "has no value"),
        ("seed:=1.5", "not a whole number"),
        ("env_steps:=1e999999999", "not a finite number"),
        ("batch_size:=1e9", "at most 1000000"),
        ("batch_size:=1e6 dt:=0.002", "after dt_rule aware at dt 0.002 s, batch_size 8000000"),
        ("minibatch_size:=4000", "more than batch_size 2000"),
        ("hidden_sizes:=[64,100000]", "1 to 1024 units"),
        ("hidden_sizes:=[]", "1 to 8 layers"),
        ("dt_rule:=awear", "did you mean aware"),
        ("task:=reecher", "did you mean reacher"),
        ("algorithm:=po", "did you mean ppo"),
        ("warmup_time:=10", "warmup_time is a setting of sac or fast_sac, not of ppo"),
        ("algorithm:=sac gae_lambda:=0.9", "gae_lambda is a setting of ppo, not of sac"),
        ("algorithm:=sac buffer_size:=100", "no update is ever made"),
        ("gui:=maybe", "true or false"),
        ("namespace:=my-arm", "not a ROS name"),
        ("plot:=true mode:=direct", "plot true has no effect in mode direct"),
    ],
)
def test_a_bad_value_is_refused_with_the_way_out(words, message):
    with pytest.raises(InputError, match=message):
        load(*words.split())


def test_another_algorithm_drops_the_files_values_for_the_old_one_and_says_so(capsys):
    settings = load("algorithm:=SAC")
    assert (settings.minibatch_size, settings.hidden_sizes) == (256, (256, 256))
    assert "drops the file's settings for ppo: normalize, batch_size" in capsys.readouterr().err


@given(st.sampled_from(sorted(shipped_fields())), st.text(max_size=12) | st.floats().map(str))
def test_any_text_is_either_taken_or_refused_in_words(name, text):
    try:
        assert name in load_experiment("reacher_ppo", {name: text}).model_dump()
    except InputError as error:
        assert str(error)


@given(st.integers(1, 25), st.sampled_from([2, 4, 10, 40]))
def test_every_multiple_of_the_env_step_is_exact(steps, milliseconds):
    assert steps_per_cycle(steps * milliseconds / 1000, milliseconds / 1000, "task") == steps
