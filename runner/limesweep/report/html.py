"""The report as one HTML file, with no script and nothing to fetch."""

import base64
import json
import warnings
from datetime import UTC, datetime
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from limesweep.analysis import grid, phrases
from limesweep.analysis.stability import StabilityReport
from limesweep.errors import InputError
from limesweep.report.figure_data import FigureData
from limesweep.report.figures import draw_figures
from limesweep.report.recommendation import evidence, featured_row
from limesweep.report.verdict import group_sentences, verdict
from limesweep.store.queries.summary import describe_reference, read_crews
from limesweep.text import printable

# Text stays text, which the browser sets in a font that has the user's characters.
_SVG_OPTIONS: Any = {"svg.fonttype": "none", "svg.hashsalt": "limesweep"}


def write_html(findings: StabilityReport, path: Path) -> None:
    database_file = findings.database.address.path
    if database_file and path.exists() and path.samefile(database_file):
        raise InputError(f"{path} is the database. Name another file for the report")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    page = _templates().get_template("report.html").render(_contents(findings))
    try:
        path.write_text(page, encoding="utf-8")
    except (IsADirectoryError, PermissionError) as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _contents(findings: StabilityReport) -> dict[str, Any]:
    sweep, featured = findings.sweep, featured_row(findings)
    close_up = FigureData(findings) if featured else None
    figures = draw_figures(close_up) if close_up else {}
    return {
        "findings": findings,
        "outline": findings.outline,
        "sweep": sweep,
        "verdict": verdict(findings),
        "featured": featured,
        "evidence": evidence(featured) if featured else {},
        "group_sentences": group_sentences(findings) if findings.is_grouped else [],
        "options": grid.varying_options(findings.settings) or grid.MAIN_OPTIONS,
        "fixed_options": grid.varying_options(findings.settings, grid.OTHER_OPTIONS),
        "figures": {name: _data_address(figure) for name, figure in figures.items()},
        "least_stable": close_up.least_stable if close_up else [],
        "reference": findings.database.read(describe_reference, sweep),
        "crews": findings.database.read(read_crews, sweep.id),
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
        {helper.__name__: helper for helper in (grid.option_text, grid.setting_text, printable)},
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
    with matplotlib.rc_context(_SVG_OPTIONS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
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
