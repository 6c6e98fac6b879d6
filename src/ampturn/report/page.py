"""A document in full, as one HTML page that needs no other file."""

import datetime
from importlib.resources import files
from pathlib import Path

from ampturn import __version__
from ampturn.files.atomic import atomic_write
from ampturn.files.kinds import REPORT
from ampturn.report.document import Document, Figure
from ampturn.report.plots import TEMPLATE


def as_html(document: Document) -> str:
    from jinja2 import Environment, PackageLoader

    environment = Environment(loader=PackageLoader("ampturn.report"), autoescape=True)
    return environment.get_template("page.html").render(
        document=document,
        blocks=[(type(block).__name__, block) for block in document.blocks(in_full=True)],
        figure_json=_figure_json,
        plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8"),
        version=__version__,
        date=datetime.date.today().isoformat(),
    )


def write_page(document: Document, path: str | Path) -> Path:
    with atomic_write(path, REPORT) as draft:
        draft.write_text(as_html(document), encoding="utf-8")
    return Path(path)


def _figure_json(figure: Figure) -> str:
    """Plotly escapes what could end the script that holds it."""
    from plotly.io.json import to_json_plotly

    layout = {"template": TEMPLATE, **figure.layout}
    return to_json_plotly({"data": figure.traces, "layout": layout, "frames": figure.frames})
