"""The steps of the answers that load a sweep's model, and of the choice of the setting that is served.

What loads a model is imported inside the functions, once the workers are starting.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING

from limesweep.analysis.faithfulness import Faithfulness
from limesweep.analysis.question import refuse_trivial
from limesweep.analysis.robustness import RobustnessOptions
from limesweep.analysis.stability import Objection, StabilityReport
from limesweep.errors import InputError, LimesweepError
from limesweep.methods import method_of
from limesweep.report.answer import Answer
from limesweep.report.answers.verification import Verification, outdated_notice, verification_answer
from limesweep.report.judging.checks import CheckResult
from limesweep.running.trust import Permission
from limesweep.running.workers.pool import open_workers
from limesweep.settings import FAST_ENGINE, ORACLE_ENGINE
from limesweep.store.db.connection import Database
from limesweep.store.queue.status import series_progress
from limesweep.store.sweeps import StoredSweep, read_settings
from limesweep.store.validation import write_check
from limesweep.text import printable

if TYPE_CHECKING:
    from limesweep.api.explainer import Explainer

_VERIFIED = 50  # explanations, by a check
_SEEDS_VERIFIED = 2  # of a method with no oracle, since a seed's shared predictions are most of its time


def faithfulness(report: StabilityReport, permission: Permission) -> list[Faithfulness]:
    """Measure and store the what-ifs and effects for `report`, loading the model under `permission`."""
    refuse_trivial(report.sweep, report.k)
    from limesweep.measurements.faithfulness.effects import measure_faithfulness
    from limesweep.measurements.measured_sweep import MeasuredSweep
    from limesweep.measurements.what_ifs.storing import measure_what_ifs

    with open_workers(1, warm=None) as workers:
        measured = MeasuredSweep.load(report.database, report.summary, permission, workers)
        measure_what_ifs(measured, report.positions)
        settings = [key for key in report.slice.settings if key in report.summary.settings]  # it may grow
        lines = measure_faithfulness(measured, settings, report.positions, report.k)
    if not lines:
        raise InputError(f"sweep {report.sweep.name!r} has no list there whose effect could be measured")
    return lines


def robustness(
    asked: Sequence[tuple[StabilityReport, Permission]], options: RobustnessOptions, jobs: int | None
) -> Answer:
    """Measure and store the robustness of some sweeps, on one set of workers.

    Args:
        asked: For each sweep, what is asked of it, and the grounds for loading its model and methods.
        options: How to measure.
        jobs: The number of workers.
    """
    for report, _ in asked:
        refuse_trivial(report.sweep, report.k)
    with open_workers(jobs) as workers:
        from limesweep.measurements.robustness.measuring import measure_robustness
        from limesweep.report.answers.robustness import robustness_answer
        from limesweep.running.progress import showing_progress

        # One bar counts a study's sweeps, since a sweep's explanations are known only once it is loaded.
        is_study = len(asked) > 1
        of_each = replace(options, progress=options.progress and not is_study)
        found, failures = [], {}
        with showing_progress("robustness", options.progress and is_study, "sweeps") as show:
            show(0, 0, len(asked))
            for report, permission in asked:
                try:
                    found.append(measure_robustness(report, permission, workers, of_each))
                except LimesweepError as error:
                    failures[report.sweep.name] = error
                show(len(found), len(failures), len(asked))
    if not found:
        raise next(iter(failures.values()))
    return robustness_answer(found, [f"{name}: {error}" for name, error in failures.items()])


def verify(
    database: Database, sweep: StoredSweep, permission: Permission, count: int, jobs: int | None
) -> Verification:
    """Compute stored explanations again.

    Args:
        database: The database that holds them.
        sweep: Their sweep.
        permission: The grounds for loading its model and methods.
        count: How many to compute.
        jobs: The number of workers.
    """
    if not isinstance(count, Integral) or count < 1:
        raise InputError(f"the number of explanations to verify must be 1 or more, not {count!r}")
    with open_workers(jobs, warm=ORACLE_ENGINE) as workers:
        from limesweep.running.loading import load_problem
        from limesweep.running.misnamed import MisnamedClassesError
        from limesweep.running.verify import recompute

        settings = database.read(read_settings, sweep.id)
        try:
            problem = load_problem(database, sweep, permission, settings.values(), workers[0])
        except MisnamedClassesError as error:
            n_done = sum(series.done for series in database.read(series_progress, sweep.id))
            return verification_answer(0, [], n_done, settings.values(), f"The {error}.")
        found = recompute(database, sweep, problem, workers, settings, count)
    return verification_answer(found.checked, found.differences, found.outdated, settings.values())


def check(report: StabilityReport, permission: Permission, jobs: int | None) -> CheckResult:
    """Judge, verify and measure the setting in use, and store the result.

    Args:
        report: What is known about the sweep, on the rows to judge.
        permission: The grounds for loading its model and methods.
        jobs: The number of workers.
    """
    database, sweep, summary = report.database, report.sweep, report.summary
    refuse_trivial(sweep, report.k)
    key = _setting_to_check(report)
    setting = summary.settings[key]
    has_oracle = method_of(setting).oracle is not None
    with open_workers(jobs, warm=ORACLE_ENGINE if has_oracle else FAST_ENGINE) as workers:
        from limesweep.measurements.faithfulness.effects import measure_faithfulness
        from limesweep.measurements.measured_sweep import MeasuredSweep
        from limesweep.measurements.what_ifs.storing import measure_what_ifs
        from limesweep.running.verify import recompute

        measured = MeasuredSweep.load(database, summary, permission, workers, [setting])
        measure_what_ifs(measured, report.positions)
        line = report.line_of(key)
        result = CheckResult(
            sweep=sweep.name,
            setting_id=key,
            setting=setting,
            k=report.k,
            target=report.target,
            where=list(report.where),
            jaccard=line.jaccard,
            reference_jaccard=line.reference_jaccard,
            objections=[each for each in report.objections(line) if each != Objection.NOT_FAITHFUL],
            is_exact=line.is_exact,
            is_seed_free=not line.uses_seed,
            misled=line.misled,
            misled_limit=report.misled_limit,
        )
        if line.n_explanations:
            most_seeds = None if has_oracle else _SEEDS_VERIFIED
            found = recompute(
                database, sweep, measured.problem, workers, {key: setting}, _VERIFIED, most_seeds
            )
            if found.outdated:
                raise InputError(f"sweep {sweep.name!r} cannot be checked. {outdated_notice(found.outdated)}")
            result = replace(result, checked=found.checked, differences=len(found.differences))
            effects = measure_faithfulness(measured, [key], report.positions, report.k)
            if effects:
                result = _with_effects(result, effects[0])
    measured.store(write_check, result.to_json())
    return result


def explainer(report: StabilityReport, permission: Permission) -> "Explainer":
    """An explainer for the setting of `report` that is to be served, with its model under `permission`."""
    key, which = _setting_to_serve(report)
    from limesweep.api.explainer import sweep_explainer
    from limesweep.running.loading import load_problem
    from limesweep.running.recognition import recognise
    from limesweep.running.screening import ThisProcess

    database, sweep = report.database, report.sweep
    setting, seed = report.slice.settings[key], report.summary.seeds[0]
    problem = load_problem(database, sweep, permission, [setting], ThisProcess())
    recognise(database, sweep, problem, ThisProcess(), problem.functions.keys() & {setting.method})
    found = sweep_explainer(problem, setting, seed)
    print(printable(f"{sweep.name}: explaining with {which}, {setting}, and seed {seed}"), file=sys.stderr)
    return found


def _setting_to_check(report: StabilityReport) -> int:
    """The id of the setting in use, or of the sweep's only one."""
    sweep, settings = report.sweep, report.summary.settings
    if sweep.in_use_setting_id is None and len(settings) > 1:
        raise InputError(
            f"sweep {sweep.name!r} has {len(settings):,} settings, and none is marked as in use. "
            "Add [in_use] to its spec (in Python, in_use=) and run it again"
        )
    key = sweep.in_use_setting_id or min(settings)
    if key not in report.slice.settings:
        raise InputError("a check is of the setting in use, so its conditions can only choose rows")
    return key


def _with_effects(result: CheckResult, effects: Faithfulness) -> CheckResult:
    return replace(
        result,
        n_rows=effects.n_rows,
        effect=effects.effect,
        random_effect=effects.random_effect,
        difference_low=effects.difference_low,
        difference_high=effects.difference_high,
    )


def _setting_to_serve(report: StabilityReport) -> tuple[int, str]:
    """The id of the one setting that is left, else the one in use, else the recommended one, and which."""
    left, in_use = report.slice.settings, report.sweep.in_use_setting_id
    if len(left) == 1:
        return min(left), "the only setting left" if report.where else "the only setting"
    if in_use is not None and in_use in left:
        return in_use, "the setting in use"
    if report.recommended:
        return report.recommended.setting_id, "the recommended setting"
    raise InputError(
        f"of {len(left):,} settings, none is in use and none can be recommended. "
        f"Choose one, as with --where 'setting_id = {min(left)}' (in Python, where=)"
    )
