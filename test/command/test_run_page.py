"""`dt-rl report RUN`."""

import shutil
from pathlib import Path

import pytest

from dt_rl.studies.run_page import report_run
from dt_rl_core.settings.commands import ReportSettings
from support import NO_STOP, ROOT, train


def page(folder, **given):
    report_run(Path(folder), ReportSettings(**given), NO_STOP)
    return Path(folder, "report.html").read_text()


def test_a_run_that_goes_on_has_its_score_its_events_as_text_and_its_settings(examples):
    given = {
        "task": "reach:Reach",
        "algorithm": "ppo",
        "dt": 0.2,
        "duration": 4,
        "eval_interval": 2,
    }
    train(None, output="run", pictures=True, **given)
    Path("run/summary.json").unlink()
    with Path("run/events.csv").open("a") as events:
        events.write("2027-01-01T00:00:00,1.0,1,fault,<script>hot</script>\n")
    assert "is not scored here" in page("run")
    text = page("run", task="reach:Reach")
    assert "still going on, or killed, after 2 episodes and 4 s" in text
    assert "The policy as of 4 s, in simulation: mean return" in text
    assert "faults: 1" in text and "&lt;script&gt;hot" in text and "<script>" not in text
    assert "batch_size: 160<" in text and text.count("<img") == 2 and "://" not in text


@pytest.mark.parametrize("run", ["format_1/variant=ppo/seed_0", "format_2/ur5_fast_sac"])
def test_a_stored_run_gets_its_page(run):
    text = page(shutil.copytree(ROOT / "test/stored" / run, "run"))
    assert "The policy as of" in text and ("Was δt held?" in text) == ("ppo" in run)
