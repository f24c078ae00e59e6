"""Write a self-contained HTML page from one of this folder's templates."""

from pathlib import Path
from typing import Any

import jinja2

from dt_rl_core.files import replacing

REPORT_FILE = "report.html"


def write_page(folder: Path, template: str, **values: Any) -> Path:
    """Write the page into `folder`, with every value escaped, and return its path."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    with replacing(folder / REPORT_FILE) as file:
        file.write(templates.get_template(template).render(values).encode())
    return folder / REPORT_FILE
