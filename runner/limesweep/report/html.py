"""The report as one HTML file, with no script and nothing to fetch."""

import base64
import json
from datetime import UTC, datetime
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from limesweep.analysis import grid
from limesweep.analysis.stability import StabilityReport
from limesweep.errors import InputError, quietly
from limesweep.report import phrases
from limesweep.report.figure_data import FigureData
from limesweep.report.figures import draw_figures
from limesweep.report.inspection import reason
from limesweep.report.recommendation import evidence, featured_row
from limesweep.report.verdict import group_sentences, verdict
from limesweep.store.queries.summary import read_contributions
from limesweep.text import printable

# Text stays text, which the browser sets in a font that has the user's characters.
_SVG_OPTIONS: Any = {"svg.fonttype": "none", "svg.hashsalt": "limesweep"}


def write_html(report: StabilityReport, path: Path) -> None:
    database_file = report.database.address.path
    if database_file and path.exists() and path.samefile(database_file):
        raise InputError(f"{path} is the database. Name another file for the report")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    page = _templates().get_template("report.html").render(_contents(report))
    try:
        path.write_text(page, encoding="utf-8")
    except (IsADirectoryError, PermissionError) as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _contents(report: StabilityReport) -> dict[str, Any]:
    sweep, featured = report.sweep, featured_row(report)
    data = FigureData(report) if featured else None
    figures = draw_figures(data) if data else {}
    return {
        "report": report,
        "summary": report.summary,
        "sweep": sweep,
        "verdict": verdict(report),
        "featured": report.featured,
        "lime_call": featured and featured["lime_call"],
        "evidence": evidence(featured) if featured else {},
        "group_sentences": group_sentences(report) if report.is_grouped else [],
        "options": grid.varying_options(report.settings) or grid.MAIN_OPTIONS[:2],
        "fixed_options": grid.varying_options(report.settings, grid.OTHER_OPTIONS),
        "figures": {name: _data_address(figure) for name, figure in figures.items()},
        "least_stable": data.least_stable if data else [],
        "contributions": report.database.read(read_contributions, sweep.id),
        "spec_lines": _spec_lines(json.loads(sweep.spec)),
        "written_at": datetime.now(UTC).timestamp(),
        "version": version("limesweep"),
    }


def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("limesweep.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        {helper.__name__: helper for helper in (phrases.option_text, reason, printable)},
        counted=phrases.counted,
        flags=phrases.flags,
        interval_text=phrases.interval_text,
        prediction_text=phrases.prediction_text,
        row_text=phrases.row_text,
        number=lambda value, form=".3f": "–" if value is None else format(value, form),
        utc=lambda seconds: f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC",
        versions=lambda text: ", ".join(f"{name} {number}" for name, number in json.loads(text).items()),
    )
    return environment


def _data_address(figure: Figure) -> str:
    with matplotlib.rc_context(_SVG_OPTIONS), quietly():  # of glyphs that the browser's fonts will have
        figure.savefig(image := BytesIO(), format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"


def _spec_lines(spec: dict[str, Any], prefix: str = "") -> list[str]:
    lines = []
    for key, value in spec.items():
        if isinstance(value, dict):
            lines += _spec_lines(value, f"{prefix}{key}.")
        else:
            lines.append(printable(f"{prefix}{key} = {json.dumps(value, ensure_ascii=False)}"))
    return lines
