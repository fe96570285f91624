"""A report, a comparison or a study as one HTML file, with no script and nothing to fetch."""

import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2

from limesweep.analysis.comparison import Comparison
from limesweep.analysis.robustness import stored_robustness
from limesweep.analysis.stability import FEWEST_SEEDS, StabilityReport
from limesweep.analysis.study import StudyReport
from limesweep.errors import InputError
from limesweep.report import phrases
from limesweep.report.answer import Answer
from limesweep.report.answers.robustness import robustness_answer
from limesweep.report.calls import calls, captioned
from limesweep.report.figures.data import FigureData
from limesweep.report.judging.changes import false_alarms, main_lines
from limesweep.report.judging.checks import latest_check
from limesweep.report.judging.overall import overall_verdict
from limesweep.report.judging.questions import short_answers
from limesweep.report.notebook import finding_html, verdict_html, words_html
from limesweep.report.page import groups, rows, settings, study
from limesweep.report.page.comparison import changes
from limesweep.report.page.tables import answer_table
from limesweep.report.verdict import Verdict
from limesweep.store.db.connection import Database
from limesweep.store.queries.summary import read_contributions
from limesweep.text import formatted, printable
from limesweep.writing import replacing


def write_report(report: StabilityReport, path: Path, title: str | None = None) -> None:
    """Write the whole report of a sweep.

    Args:
        report: What is known about the sweep.
        path: The file to write.
        title: The page's heading, in place of one that names the sweep.
    """
    _check_path(path, report.database)
    _write(
        path,
        "report.html",
        title or f"The explanations of {report.sweep.name}",
        overall_verdict(report),
        report=report,
        latest=latest_check(report),
        contributions=report.database.read(read_contributions, report.sweep.id),
        **(_evidence(FigureData(report)) if report.featured else {"data": None}),
    )


def _evidence(data: FigureData) -> dict[str, Any]:
    """What evidence.html shows."""
    report = data.report
    splits, unsplit = groups.splits(data)
    measured = stored_robustness(report)
    return {
        "data": data,
        "answers": short_answers(report, data.subject, measured.by_setting.get(data.subject.setting_id, [])),
        "settings": settings.all_settings(data),
        "calls": captioned(calls(report, report.recommended)) if report.recommended else {},
        "misled": rows.misled_rows(data),
        "unstable": rows.unstable_rows(data) if data.unstable else None,
        "first_row": rows.row_across_seeds(data, data.rows[0].row) if data.unstable else None,
        "quarters": rows.quarters(data),
        "reasons": groups.reasons(data),
        "splits": splits,
        "unsplit": unsplit,
        "side_by_side": settings.side_by_side(data),
        "robustness": robustness_answer([measured]) if measured.by_setting else None,
        "effects": settings.effects(report),
        "heat_map": settings.heat_map(data),
        "fits": settings.fits(data),
    }


def write_comparison(comparison: Comparison, answer: Answer, path: Path, title: str | None = None) -> None:
    """Write a comparison of two sweeps.

    Args:
        comparison: The two sweeps, side by side.
        answer: Its table of settings, and its verdict.
        path: The file to write.
        title: The page's heading, in place of one that names the sweeps.
    """
    _check_path(path, *comparison.databases)
    changed = [line for line in reversed(main_lines(comparison)) if line.changed_share]
    _write(
        path,
        "comparison.html",
        title or f"The explanations of {comparison.a.sweep.name} and {comparison.b.sweep.name}",
        answer.verdict,
        answer=answer,
        comparison=comparison,
        changes=[changes(comparison, line) for line in changed],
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
    _write(
        path,
        "study.html",
        title or f"The explanations of the study {report.name}",
        answer.verdict,
        report=report,
        cautions=Verdict(cautions=answer.verdict.cautions),
        models=study.models(report),
        data_sets=study.data_sets(report),
    )


def _check_path(path: Path, *databases: Database) -> None:
    if path.exists() and any(each.address.path and path.samefile(each.address.path) for each in databases):
        raise InputError(f"{path} is the database. Name another file for the report")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")


def _write(path: Path, template: str, title: str, verdict: Verdict, **parts: Any) -> None:
    """Fill in a template that extends page.html, which draws the title and the contents."""
    if not isinstance(title, str):
        raise InputError(f"title should be text, not {title!r}")
    about = {"written_at": datetime.now(UTC).timestamp(), "version": version("limesweep"), "contents": []}
    page = _templates().get_template(template).render(title=title, verdict=verdict, **about, **parts)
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
    environment.globals.update(fewest_seeds=FEWEST_SEEDS, tones={True: "passed", False: "failed", None: ""})
    environment.filters.update(
        counted=phrases.counted,
        joined=phrases.joined,
        option_text=phrases.option_text,
        percent=phrases.percent,
        row_text=phrases.row_text,
        scale_text=phrases.scale_text,
        prediction_text=phrases.prediction_text,
        reference_top=phrases.reference_top,
        answer_table=answer_table,
        # These three escape their text, and so are `safe`. A page says that it is partial above all else.
        cards=lambda verdict: verdict_html(replace(verdict, partial=None)),
        card=finding_html,
        words=words_html,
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
