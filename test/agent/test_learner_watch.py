import pytest

from dt_rl_agent import learner_watch


@pytest.mark.parametrize(
    ("cycles_per_update", "updates_a_cycle", "rests_a_cycle", "starved"),
    [
        (1, 0.0, 0, True),
        (1, 0.05, 0, True),
        (1, 0.2, 0, False),  # it never rests, but keeps learning
        (1, 0.0, 1, False),  # its buffer is still filling
        (400, 1 / 400, 0, False),
        (400, 0.0, 0, True),
    ],
)
def test_a_learner_is_starved_if_it_never_rests_and_makes_few_of_its_updates(
    monkeypatch, cycles_per_update, updates_a_cycle, rests_a_cycle, starved
):
    monkeypatch.setattr(learner_watch, "WINDOW_TIME", 0)
    pace, warnings = learner_watch.StarvationDetector(cycles_per_update, updates=7), []
    for pace.cycles in range(1, 2000):
        updates = 7 + int(updates_a_cycle * pace.cycles)
        warnings += filter(None, [pace.look(updates, rests_a_cycle * pace.cycles)])
    assert len(warnings) == bool(pace.final_warning()) == starved


def test_a_run_too_short_for_a_warning_still_gets_one_at_its_end():
    pace = learner_watch.StarvationDetector(1, updates=0)
    pace.cycles = 500
    assert pace.look(0, 0) == pace.final_warning() == ""
    pace.look(0, 0, last=True)
    assert "0 updates in 500 cycles" in pace.final_warning()
