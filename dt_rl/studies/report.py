"""`dt-rl report`: one page that stands by itself, with its tables and figures as files."""

from base64 import b64encode
from collections import Counter
from io import BytesIO
from pathlib import Path

import jinja2

from dt_rl.studies.figures import Drawing, drawings
from dt_rl.studies.results import ConditionResult, Results, RunResult, read_results
from dt_rl.studies.runs import FINISHED, MEASURES
from dt_rl.studies.statistics import estimate, in_words
from dt_rl.studies.study import label
from dt_rl.studies.tables import counts, write_tables
from dt_rl_core.files import replacing
from dt_rl_core.settings.algorithms import FIELDS
from dt_rl_core.settings.fields import about, as_text

REPORT_FILE = "report.html"


def report(folder: Path) -> str:
    """Writes the report into `folder`, and returns a line on what it holds."""
    results = read_results(folder)
    write_tables(folder, results.conditions)
    (folder / "figures").mkdir(exist_ok=True)
    pictures = [(each.caption, _save(each, folder)) for each in drawings(results.conditions)]
    runs: list[tuple[ConditionResult | None, RunResult]]
    runs = [(each, run) for each in results.conditions for run in each.runs]
    runs += [(None, run) for run in results.unplaced]
    tally = Counter(run.status for _, run in runs)
    tally["did not hold δt"] = sum(run.late for _, run in runs)
    state = f"{len(runs)} runs: " + ", ".join(f"{n} {status}" for status, n in tally.items() if n)
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    page = templates.get_template("report.html.jinja").render(
        results=results,
        state=state,
        pictures=pictures,
        rows=[
            (each, counts(each), [in_words(estimate(each, measure)) for measure in MEASURES])
            for each in results.conditions
        ],
        troubled=[(each, run) for each, run in runs if run.status != FINISHED or run.late],
        shared=_shared_settings(results),
        label=label,
        as_text=as_text,
    )
    with replacing(folder / REPORT_FILE) as file:
        file.write(page.encode())
    return f"{state}; see {folder / REPORT_FILE}"


def _save(drawing: Drawing, folder: Path) -> str:
    """As PDF and PNG. Returns the PNG in base 64."""
    for kind in ("pdf", "png"):
        drawing.figure.savefig(picture := BytesIO(), format=kind, dpi=130)
        with replacing(folder / "figures" / f"{drawing.name}.{kind}") as file:
            file.write(picture.getvalue())
    return b64encode(picture.getvalue()).decode()


def _shared_settings(results: Results) -> dict[str, str]:
    """Those with one value in the whole study, less the ones that do nothing in its mode."""
    first = results.conditions[0].settings
    return {
        name: as_text(value)
        for name, value in first.items()
        if value != ""
        and all(each.settings.get(name) == value for each in results.conditions)
        and (name not in FIELDS or first["mode"] in (about(FIELDS[name]).modes or [first["mode"]]))
    }
