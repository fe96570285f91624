"""A report, a comparison or a study as one HTML file, with no script and nothing to fetch."""

import base64
import json
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from io import BytesIO
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import matplotlib
from matplotlib.figure import Figure

from limesweep.analysis import grid
from limesweep.analysis.comparison import ChangedRow, Comparison, SettingComparison
from limesweep.analysis.robustness import stored_robustness
from limesweep.analysis.stability import FEWEST_SEEDS, StabilityReport
from limesweep.analysis.study import StudyReport
from limesweep.analysis.table import Stability, measure_settings
from limesweep.errors import InputError, quietly
from limesweep.methods import GRID_KEYS
from limesweep.report import phrases
from limesweep.report.answer import Answer
from limesweep.report.answers.robustness import robustness_answer
from limesweep.report.calls import calls, captioned
from limesweep.report.figures import bars
from limesweep.report.figures.choice import draw_figures
from limesweep.report.figures.data import FigureData
from limesweep.report.figures.study import MOST_LINES, data_set
from limesweep.report.judging.changes import false_alarms, main_lines
from limesweep.report.judging.checks import latest_check
from limesweep.report.judging.diagnosis import reason
from limesweep.report.judging.groups import group_sentences
from limesweep.report.judging.overall import overall_verdict
from limesweep.report.scores import score_note
from limesweep.report.verdict import Verdict
from limesweep.store.db.connection import Database
from limesweep.store.queries.slices import choose_slice
from limesweep.store.queries.summary import read_attribute_names, read_contributions
from limesweep.text import formatted, printable
from limesweep.writing import replacing

# Text stays text, which the browser sets in a font that has the user's characters.
_SVG_OPTIONS: Any = {"svg.fonttype": "none", "svg.hashsalt": "limesweep"}
_MOST_GROUPS, _MOST_ATTRIBUTES = 20, 6
_MOST_GROUPED = 300_000  # explanations that are read again, for attributes that were not asked for
_MOST_DATA_SETS = 12  # that get a figure
_MOST_CHANGED_ROWS, _MOST_COMPARED = 200, 12


class _Split(NamedTuple):
    """One setting's rows in groups."""

    by: str
    sentences: list[str]
    groups: tuple[Stability, ...]
    figure: str | None


class _ChangedRows(NamedTuple):
    """One setting's changed rows, and in how many of them each feature came or went."""

    line: SettingComparison
    rows: list[ChangedRow]
    came: Counter[str]
    went: Counter[str]


def write_report(report: StabilityReport, path: Path, title: str | None = None) -> None:
    """Write the whole report of a sweep.

    Args:
        report: What is known about the sweep.
        path: The file to write.
        title: The page's heading, in place of one that names the sweep.
    """
    _check_path(path, report.database)
    data = FigureData(report) if report.featured else None
    figures = draw_figures(data) if data else {}
    splits, unsplit = _splits(report)
    measured = stored_robustness(report)
    _write(
        path,
        "report.html",
        title or f"Stability of the explanations of {report.sweep.name}",
        overall_verdict(report),
        report=report,
        data=data,
        latest=latest_check(report),
        calls=captioned(calls(report, report.recommended)) if report.recommended else {},
        figures={name: _data_address(figure) for name, figure in figures.items()},
        robustness=robustness_answer([measured]) if measured.by_setting else None,
        splits=splits,
        unsplit=unsplit,
        options=grid.shown_options(report.settings),
        truth=phrases.reference_top(report),
        contributions=report.database.read(read_contributions, report.sweep.id),
        limits={"seeds": FEWEST_SEEDS},
    )


def write_comparison(comparison: Comparison, answer: Answer, path: Path, title: str | None = None) -> None:
    """Write a comparison of two sweeps.

    Args:
        comparison: The two sweeps, side by side.
        answer: Its table of settings, and its verdict.
        path: The file to write.
        title: The page's heading, in place of one that names the sweeps.
    """
    _check_path(path, *comparison.databases)
    main = main_lines(comparison)
    changes = [_changes(comparison, line) for line in main]
    drawn = comparison.settings if len(comparison.settings) <= _MOST_COMPARED else main
    _write(
        path,
        "comparison.html",
        title or f"The explanations of {comparison.a.sweep.name} and {comparison.b.sweep.name}",
        answer.verdict,
        answer=answer,
        comparison=comparison,
        figure=_data_address(bars.between_and_within(comparison, drawn)) if main else None,
        changes=[each for each in changes if each.rows],
        most_rows=_MOST_CHANGED_ROWS,
        false_alarms=false_alarms(comparison),
    )


def write_study(report: StudyReport, answer: Answer, path: Path, title: str | None = None) -> None:
    """Write the report of a study.

    Args:
        report: What is known about the study.
        answer: Its table and its verdict.
        path: The file to write.
        title: The page's heading, in place of one that names the study.
    """
    _check_path(path, report.asked.database)
    measured = [cell for cell in report.cells if cell.featured]
    data_sets = {data: list(cells) for data, cells in groupby(measured, lambda cell: cell.data)}
    _write(
        path,
        "study.html",
        title or f"The explanations of the study {report.name}",
        answer.verdict,
        report=report,
        data_sets=data_sets,
        has_reference=any(each.summary.reference for each in report.sweeps),
        figures={
            data: _data_address(data_set(report, data_sets[data]))
            for data in list(data_sets)[:_MOST_DATA_SETS]
        },
        options=grid.shown_options(report.lines),
        most_lines=MOST_LINES,
    )


def _changes(comparison: Comparison, line: SettingComparison) -> _ChangedRows:
    rows = comparison.changed_rows(line)
    came = Counter(name for row in rows for name in row.features_b if name not in row.features_a)
    went = Counter(name for row in rows for name in row.features_a if name not in row.features_b)
    return _ChangedRows(line, rows, came, went)


def _splits(report: StabilityReport) -> tuple[list[_Split], list[str]]:
    """Split the rows as was asked and, as far as is quick, by each attribute. Name those left out too.

    The splits share one 5% chance of a false alarm.
    """
    line = report.group_setting
    if line is None:
        return [], []
    database = report.database
    slices = {str(report.by): report.slice} if report.is_grouped else {}
    names = [name for name in database.read(read_attribute_names, report.sweep.id) if name not in slices]
    for name in names[: min(_MOST_ATTRIBUTES, _MOST_GROUPED // line.n_explanations)]:
        chosen = database.read(choose_slice, report.sweep, report.where, f"attribute:{name}")
        if len(chosen.groups) <= _MOST_GROUPS:
            slices[name] = chosen
    splits = []
    for by, chosen in slices.items():
        chosen = chosen._replace(settings={line.setting_id: line.setting})
        [split] = measure_settings(database, report.summary, chosen, report.k, n_splits=len(slices))
        judged = [group for group in split.groups if group.gap]
        figure = _data_address(bars.gaps(judged)) if 2 < len(judged) <= _MOST_GROUPS else None
        splits.append(_Split(by, group_sentences(report, split), split.groups, figure))
    return splits, [name for name in names if name not in slices]


def _check_path(path: Path, *databases: Database) -> None:
    if path.exists() and any(each.address.path and path.samefile(each.address.path) for each in databases):
        raise InputError(f"{path} is the database. Name another file for the report")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")


def _write(path: Path, template: str, title: str, verdict: Verdict, **contents: Any) -> None:
    """Fill in a template that extends page.html, which draws the title and the verdict."""
    if not isinstance(title, str):
        raise InputError(f"title should be text, not {title!r}")
    about = {"written_at": datetime.now(UTC).timestamp(), "version": version("limesweep")}
    page = _templates().get_template(template).render(title=title, verdict=verdict, **about, **contents)
    try:
        with replacing(path) as draft:
            draft.write_text(page, encoding="utf-8")
    except (IsADirectoryError, PermissionError) as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("limesweep.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["grid_keys"] = GRID_KEYS
    environment.filters.update(
        counted=phrases.counted,
        flags=phrases.flags,
        interval_text=phrases.interval_text,
        joined=phrases.joined,
        option_text=phrases.option_text,
        percent=phrases.percent,
        row_text=phrases.row_text,
        reason=reason,
        score_note=score_note,
        from_json=json.loads,
        spec_lines=_spec_lines,
        versions=_versions_text,
        printable=lambda value: printable(str(value)),
        number=lambda value, form=".3f": "–" if value is None else formatted(value, form),
        utc=lambda seconds: f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC",
    )
    return environment


def _versions_text(versions: dict[str, str]) -> str:
    return printable(", ".join(f"{name} {number}" for name, number in versions.items()))


def _data_address(figure: Figure) -> str:
    image = BytesIO()
    with matplotlib.rc_context(_SVG_OPTIONS), quietly():  # about characters that matplotlib's font lacks
        figure.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"


def _spec_lines(spec: dict[str, Any]) -> Iterator[str]:
    """The lines of a spec, laid out as TOML is."""
    yield from _key_lines({key: value for key, value in spec.items() if not isinstance(value, dict | list)})
    for name, value in spec.items():
        if isinstance(value, dict) and value:
            yield f"[{name}]"
            yield from _key_lines(value)
        elif isinstance(value, list):
            for table in value:
                yield f"[[{name}]]"
                yield from _key_lines(table)


def _key_lines(table: dict[str, Any]) -> Iterator[str]:
    for key, value in table.items():
        if value not in ([], {}):
            yield printable(f"{key} = {json.dumps(value, ensure_ascii=False)}")
