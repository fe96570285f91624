"""Measuring a sweep's robustness: which sources apply, on which rows, and what is stored of the result."""

from collections.abc import Sequence

from limesweep.analysis.fair_rows import STEP, fair_sample
from limesweep.analysis.robustness import (
    RobustnessOptions,
    SweepRobustness,
    stored_robustness,
    summarise_draws,
)
from limesweep.analysis.stability import StabilityReport
from limesweep.errors import LimesweepError
from limesweep.measurements.measured_sweep import MeasuredSweep
from limesweep.measurements.robustness.explaining import DrawExplainer
from limesweep.measurements.robustness.refitting import Refitter
from limesweep.methods import method_of
from limesweep.models.cloning import RefitError
from limesweep.running.progress import showing_progress
from limesweep.running.recognition import recognise
from limesweep.running.screening import safe_place
from limesweep.running.trust import Permission
from limesweep.running.versions import update_versions
from limesweep.running.workers.protocol import Worker
from limesweep.store.robustness import NUDGE, REFIT, SOURCES, write_robustness
from limesweep.store.sweeps import read_versions_behind

_USUAL_ROWS = 100
_COSTLY_ROWS = 20
_QUIET_SECONDS = 2
_OTHER_MODEL = (
    "Trained on the sweep's own rows, a clone is not the sweep's model, which may have had no random_state, "
    "other rows or further arguments to `fit`. So `refit` counts that difference too."
)


def measure_robustness(
    report: StabilityReport, permission: Permission, workers: Sequence[Worker], asked: RobustnessOptions
) -> SweepRobustness:
    """Measure and store the robustness of some settings and rows. Lists that are stored are not made again.

    Args:
        report: Has the sweep, the settings, the rows and k.
        permission: The grounds for loading the sweep's model and methods.
        workers: They share the work.
        asked: How to measure.
    """
    database, summary = report.database, report.summary
    settings = {key: each for key, each in report.slice.settings.items() if key in summary.settings}
    sweep = MeasuredSweep.load(database, summary, permission, workers, settings.values())
    methods = {setting.method for setting in settings.values()}
    recognise(database, summary.sweep, sweep.problem, workers[0], sweep.problem.functions.keys() & methods)
    if settings.keys() & database.read(read_versions_behind, summary.sweep.id).keys():
        update_versions(database, summary.sweep, sweep.problem, workers[0])

    sources, notes, refitter = list(SOURCES), {}, None
    if all(column.categories is not None for column in sweep.problem.dataset.columns):
        sources.remove(NUDGE)
        notes[NUDGE] = "`nudge` is left out: every feature is a category."
    try:
        refitter = Refitter(sweep)
        if not refitter.gives_the_model(safe_place(sweep.problem.model, workers[0])):
            notes[REFIT] = _OTHER_MODEL
    except RefitError as error:
        sources.remove(REFIT)
        notes[REFIT] = f"`refit` is left out: {str(error).rstrip('.')}."

    samples = {key: _sample(report, sweep, key, asked.rows) for key in settings}
    explainer = DrawExplainer(sweep, settings, samples, asked.nudge, refitter)
    with showing_progress(summary.sweep.name, asked.progress, "explanations", _QUIET_SECONDS) as show:
        explainer.explain(sources, show)

    figures = [
        each._replace(note=notes.get(each.source))
        for key in settings
        for each in summarise_draws(report, key, samples[key], sources, asked.nudge)
    ]
    cautions = [notes[source] for source in notes if source not in sources]
    if not figures:
        cause = min(explainer.errors, default="every list is empty")
        raise LimesweepError(f"robustness cannot be measured: {cause}")
    if explainer.errors:
        cautions.append(f"Some explanations failed, and are not counted: {min(explainer.errors)}")
    sweep.store(write_robustness, report.k, report.positions, settings, figures)
    return stored_robustness(report, cautions)


def _sample(report: StabilityReport, sweep: MeasuredSweep, setting_id: int, count: int | None) -> list[int]:
    """The first rows of the fair order, without those on which the model fails."""
    if count is None:
        # Sampling for a row's own values shares no prediction with other rows, and takes 100 times as long.
        weighs_own_value = method_of(report.summary.settings[setting_id]).weighs_own_value
        count = _COSTLY_ROWS if weighs_own_value and not report.line_of(setting_id).is_exact else _USUAL_ROWS
    failed = sweep.problem.rows.errors
    sample = fair_sample(report.positions, count + len(failed) + STEP)
    if kept := [position for position in sample if position not in failed][:count]:
        return kept
    raise LimesweepError("robustness cannot be measured: the model fails on all of these rows")
