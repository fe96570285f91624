"""The one path behind `faithfulness` and `check`, and the choice of the setting that `explain` serves."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from limesweep.analysis.faithfulness import Faithfulness
from limesweep.analysis.question import refuse_trivial
from limesweep.analysis.stability import Objection, StabilityReport
from limesweep.errors import InputError
from limesweep.report.check import Check
from limesweep.running.trust import Permission
from limesweep.running.workers.pool import open_workers
from limesweep.store.db.connection import Database
from limesweep.store.validation import write_check
from limesweep.text import printable

if TYPE_CHECKING:
    from limesweep.api.explainer import Explainer

VERIFIED = 50  # explanations, by a check
_SEEDS_VERIFIED = 2  # of methods besides lime, since a seed's shared predictions are most of their time


def faithfulness(
    database: Database, name: str | None, k: int | None, where: Sequence[str], permission: Permission
) -> list[Faithfulness]:
    report = StabilityReport(database, name, k, where=where)
    refuse_trivial(report.sweep, report.k)
    from limesweep.running.faithfulness import measure_faithfulness
    from limesweep.running.loading import load_problem

    with open_workers(1, warm=None) as [worker]:
        problem = load_problem(database, report.sweep, permission, (), worker)
        settings = [key for key in report.slice.settings if key in report.summary.settings]  # it may grow
        lines = measure_faithfulness(
            database, report.summary, problem, worker, settings, report.positions, report.k
        )
    if not lines:
        raise InputError(f"sweep {report.sweep.name!r} has no list there whose effect could be measured")
    return lines


def check(
    database: Database,
    name: str | None,
    k: int | None,
    target: float,
    where: Sequence[str],
    allow_wider: bool,
    permission: Permission,
    jobs: int | None,
) -> Check:
    report = StabilityReport(database, name, k, where=where, target=target, allow_wider=allow_wider)
    sweep, summary = report.sweep, report.summary
    refuse_trivial(sweep, report.k)
    if sweep.in_use_setting_id is None and len(summary.settings) > 1:
        raise InputError(
            f"sweep {sweep.name!r} has {len(summary.settings):,} settings, and none is marked as in use. "
            "Add [in_use] to its spec (in Python, in_use=) and run it again"
        )
    key = sweep.in_use_setting_id or min(summary.settings)
    if key not in report.slice.settings:
        raise InputError("a check is of the setting in use, so its conditions can only choose rows")
    setting = summary.settings[key]
    with open_workers(jobs, warm="lime" if setting.method == "lime" else "fast") as workers:
        from limesweep.running.faithfulness import measure_faithfulness
        from limesweep.running.loading import load_problem
        from limesweep.running.verify import verify

        problem = load_problem(database, sweep, permission, [setting], workers[0])
        line = report.line_of(key)
        checked = differences = 0
        effects: list[Faithfulness] = []
        if line.n_explanations:
            seeds = None if setting.method == "lime" else _SEEDS_VERIFIED
            verification = verify(database, sweep, problem, workers, {key: setting}, VERIFIED, seeds)
            checked, differences = verification.checked, len(verification.differences)
            effects = measure_faithfulness(
                database, summary, problem, workers[0], [key], report.positions, report.k
            )
    figures = ("effect", "random_effect", "difference_low", "difference_high")
    result = Check(
        sweep.name,
        key,
        setting,
        report.k,
        target,
        list(where),
        line.jaccard,
        line.reference_jaccard,
        [each for each in report.objections(line) if each != Objection.NOT_FAITHFUL],
        checked,
        differences,
        effects[0].n_rows if effects else 0,
        *(getattr(effects[0], figure) if effects else None for figure in figures),
    )
    database.write(write_check, sweep, result.to_json())
    return result


def explainer(
    database: Database, name: str | None, where: Sequence[str], permission: Permission
) -> "Explainer":
    """For the one setting that `where` leaves, else the one in use, else the recommended one."""
    report = StabilityReport(database, name, where=where)
    sweep, left = report.sweep, report.slice.settings
    if len(left) == 1:
        key, which = min(left), "the only setting" + " left" * bool(where)
    elif sweep.in_use_setting_id in left:
        key, which = sweep.in_use_setting_id, "the setting in use"
    elif report.recommended:
        key, which = report.recommended.setting_id, "the recommended setting"
    else:
        raise InputError(
            f"of {len(left):,} settings, none is in use and none can be recommended. "
            f"Choose one, as with --where 'setting_id = {min(left)}' (in Python, where=)"
        )
    from limesweep.api.explainer import Explainer
    from limesweep.running.loading import load_problem
    from limesweep.running.recognition import recognise
    from limesweep.running.screening import ThisProcess

    setting, seed = left[key], report.summary.seeds[0]
    problem = load_problem(database, sweep, permission, [setting], ThisProcess())
    recognise(database, sweep, problem, ThisProcess(), problem.functions.keys() & {setting.method})
    found = Explainer.of_problem(problem, setting, seed)
    print(printable(f"{sweep.name}: explaining with {which}, {setting}, and seed {seed}"), file=sys.stderr)
    return found
