"""One sweep, as Python users and the commands ask about it.

Each method imports what it needs, so that a command waits for no library that only another one uses.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from limesweep.analysis import USUAL_MISLED, USUAL_NUDGE, USUAL_TARGET
from limesweep.errors import InputError, LimesweepError
from limesweep.report.answer import Answer
from limesweep.running.trust import Permission
from limesweep.settings import FAST_ENGINE, EngineName
from limesweep.store.db.connection import Database
from limesweep.store.queue.leases import retry_failed
from limesweep.store.sweeps import StoredSweep, choose_sweep, delete_sweep, while_it_exists

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from limesweep.analysis.stability import StabilityReport
    from limesweep.api.explainer import Explainer
    from limesweep.report.answers.check import Check
    from limesweep.report.answers.recommendation import Recommendation
    from limesweep.report.answers.verification import Verification

Strings = str | Sequence[str]
FilePath = str | os.PathLike[str]
Frame = TypeVar("Frame")  # a DataFrame for Python users, and the answer itself for the commands


def as_frame(answer: Answer) -> "pd.DataFrame":
    """The table of `answer`, as a DataFrame that displays its verdict and its main columns."""
    from limesweep.report.answer_frame import AnswerFrame

    return AnswerFrame.of(answer)


class Sweep(Generic[Frame]):
    """A stored sweep. It comes from `run`, which vouches for its model, or from `connect(...).sweep()`.

    In the second case, a stored pickle or function is loaded only when `trust` is its digest.

    Args:
        database: The database that holds it.
        name: Its name.
        to_frame: Makes what the methods return of an answer that is a table.
        vouched: The model and methods that the user has handed over.
        digest: What `trust` must be elsewhere, if the call that gave this sweep stored a pickle or function.
    """

    def __init__(
        self,
        database: Database,
        name: str,
        to_frame: Callable[[Answer], Frame],
        vouched: Permission | None = None,
        digest: str | None = None,
    ) -> None:
        self.name = name
        self.digest = digest
        self._opened = database
        self._to_frame = to_frame
        self._vouched = vouched or Permission()

    def stability(
        self,
        k: int | None = None,
        where: Strings = (),
        by: Strings | None = None,
        *,
        measure: str | None = None,
        verdict: bool = False,
        jaccard: float = USUAL_TARGET,
        r2: float | None = None,
        allow_wider: bool = False,
        misled: float = USUAL_MISLED,
        html: FilePath | None = None,
        title: str | None = None,
    ) -> Frame:
        """Measure how far the seeds of each setting agree, on all rows or any slice.

        Args:
            k: How many top features to compare. By default 3, or fewer if the lists are shorter.
            where: A condition on settings or rows, such as "age < 30", or a list of conditions that all hold.
            by: A column by which to split the rows into groups, or a list of columns to cross.
            measure: A further measure of `pair_agreement`, whose mean, minimum and interval are added.
            verdict: Whether the table also displays which settings qualify, as the command does.
            jaccard: The mean Jaccard that a setting's whole interval must reach.
            r2: The mean R² that a setting must also reach.
            allow_wider: Whether a kernel that is wider than lime's default may qualify.
            misled: The largest share of rows that a setting's reasons may mislead.
            html: A file to which the whole report is written too.
            title: The heading of the HTML file.

        Returns:
            The `setting_stability` view with 95% intervals: a row for each setting, or setting and group.
        """
        from limesweep.report.answers.stability import stability_answer

        report = self._report(
            k, where, by=by, measure=measure, target=jaccard, r2=r2, allow_wider=allow_wider, misled=misled
        )
        if html is not None:
            from limesweep.report.html import write_report

            write_report(report, Path(html), title)
        return self._to_frame(stability_answer(report, _listed(by or ()), judged=verdict))

    def inspect(self, row: int | str, k: int | None = None, where: Strings = ()) -> Frame:
        """Show one row's features across seeds, and why they move, beside its what-ifs.

        Args:
            row: A row_id, else a row_key.
            k: How many top features to compare. By default 3, or fewer if the lists are shorter.
            where: A condition on settings, such as "num_samples = 500", or a list of them.

        Returns:
            A row for each setting and feature, with `verdict`, `reason` and `samples_needed`.
        """
        from limesweep.analysis.inspection import inspect_row
        from limesweep.report.answers.inspection import inspection_answer

        inspection = inspect_row(self._database, self.name, str(row), k, _listed(where))
        return self._to_frame(inspection_answer(inspection))

    def plot(self, row: int | str, k: int | None = None, where: Strings = ()) -> "Figure":
        """Draw a stored row's signed weights, with their spread over the seeds.

        Args:
            row: A row_id, else a row_key.
            k: How many top features to compare. By default 3, or fewer if the lists are shorter.
            where: A condition on settings, such as "num_samples = 500", or a list of them.

        Returns:
            A figure with a panel for each setting or, of more than four, for the one in use.
        """
        from limesweep.analysis.inspection import inspect_row
        from limesweep.report.figures.weights import inspected_row

        inspection = inspect_row(self._database, self.name, str(row), k, _listed(where))
        return inspected_row(self._database, inspection)

    def recommend(
        self,
        k: int | None = None,
        jaccard: float = USUAL_TARGET,
        *,
        r2: float | None = None,
        allow_wider: bool = False,
        misled: float = USUAL_MISLED,
        where: Strings = (),
    ) -> "Recommendation":
        """Find the cheapest setting that is stable and, if there is such a one, misleads few rows.

        Args:
            k: How many top features to compare. By default 3, or fewer if the lists are shorter.
            jaccard: The mean Jaccard that a setting's whole interval must reach.
            r2: The mean R² that a setting must also reach.
            allow_wider: Whether a kernel that is wider than lime's default may qualify.
            misled: The largest share of rows that a setting's reasons may mislead.
            where: A condition on settings or rows, such as "age < 30", or a list of conditions that all hold.

        Returns:
            An answer that is true if a setting qualifies, and has its `setting` or the `nearest_miss`.
        """
        from limesweep.report.answers.recommendation import recommendation_answer

        return recommendation_answer(
            self._report(k, where, target=jaccard, r2=r2, allow_wider=allow_wider, misled=misled)
        )

    def compare(
        self,
        other: "Sweep[Frame]",
        k: int | None = None,
        where: Strings = (),
        *,
        rows: bool = False,
        measure: str | None = None,
        max_changed: float | None = None,
        html: FilePath | None = None,
        title: str | None = None,
    ) -> Frame:
        """Measure how far this sweep's lists agree with another's.

        Args:
            other: The other sweep, which may be in another database.
            k: How many top features to compare. By default 3, or fewer if the lists are shorter.
            where: Conditions on this sweep's settings and rows.
            rows: Whether to list the rows whose top k changed by more than seeds explain.
            measure: A further measure of `pair_agreement`, to give between and within the sweeps.
            max_changed: The largest `changed_share` that passes. The result's `passed` says whether all do.
            html: A file to which the whole comparison is written too.
            title: The heading of the HTML file.

        Returns:
            A row for each setting that both have or, with `rows`, for each setting and changed row.
        """
        from limesweep.analysis.comparison import Comparison
        from limesweep.report.answers.comparison import changed_rows_answer, comparison_answer

        if not isinstance(other, Sweep):
            raise InputError(f"a sweep can only be compared with another Sweep, not with {other!r}")
        both = (self._database, self.name), (other._database, other.name)
        comparison = Comparison(*both, k, _listed(where), measure)
        answer = comparison_answer(comparison, max_changed)
        if html is not None:
            from limesweep.report.html import write_comparison

            write_comparison(comparison, answer, Path(html), title)
        return self._to_frame(changed_rows_answer(comparison, max_changed) if rows else answer)

    def agreement(self, k: int | None = None, where: Strings = ()) -> Frame:
        """Measure how far each two settings agree, between different seeds.

        Args:
            k: How many top features to compare. By default 3, or fewer if the lists are shorter.
            where: A condition on settings or rows, such as "age < 30", or a list of conditions that all hold.

        Returns:
            A row for each two settings, with the mean of every measure of `pair_agreement`.
        """
        from limesweep.analysis.agreement import measure_agreement
        from limesweep.report.answers.agreement import agreement_answer

        return self._to_frame(agreement_answer([measure_agreement(self._database, self.name, k, where)]))

    def faithfulness(
        self,
        k: int | None = None,
        where: Strings = (),
        *,
        misled: float = USUAL_MISLED,
        trust: str | None = None,
    ) -> Frame:
        """Measure and store how far each setting's top k move the model, and how many rows they mislead.

        Args:
            k: How many top features to compare. By default 3, or fewer if the lists are shorter.
            where: A condition on settings or rows, such as "age < 30", or a list of conditions that all hold.
            misled: The largest share of rows that a setting's reasons may mislead.
            trust: The digest of a stored pickle or function that may be loaded.

        Returns:
            A row for each setting, with `effect`, `random_effect`, `above_chance` and `misled_share`.
        """
        from limesweep.api import validating
        from limesweep.report.answers.faithfulness import faithfulness_answer

        report = self._report(k, where, misled=misled)
        lines = validating.faithfulness(report, self._permission(trust))
        return self._to_frame(faithfulness_answer(report, lines))

    def robustness(
        self,
        k: int | None = None,
        where: Strings = (),
        *,
        nudge: float = USUAL_NUDGE,
        rows: int | None = None,
        jobs: int | None = None,
        progress: bool = True,
        trust: str | None = None,
    ) -> Frame:
        """Measure and store how far the reasons move with the seed, a nudge, other training rows and a refit.

        Args:
            k: How many top features to compare. By default 3, or fewer if the lists are shorter.
            where: A condition on settings or rows, such as "age < 30", or a list of conditions that all hold.
            nudge: The noise on a row's numbers, in standard deviations of the training rows.
            rows: How many rows to measure. By default 100, or 20 where Shapley values are sampled.
            jobs: The number of worker processes. By default, all cores.
            progress: Whether to show a progress bar.
            trust: The digest of a stored pickle or function that may be loaded.

        Returns:
            A row for each setting and `source`, with `jaccard_mean`, its interval and `output_change`.
        """
        from limesweep.analysis.robustness import RobustnessOptions
        from limesweep.api import validating

        asked = [(self._report(k, where), self._permission(trust))]
        return self._to_frame(validating.robustness(asked, RobustnessOptions(nudge, rows, progress), jobs))

    def check(
        self,
        k: int | None = None,
        jaccard: float = USUAL_TARGET,
        *,
        where: Strings = (),
        allow_wider: bool = False,
        misled: float = USUAL_MISLED,
        jobs: int | None = None,
        trust: str | None = None,
    ) -> "Check":
        """Judge the setting in use, or the only one, and store the result.

        Args:
            k: How many top features to compare. By default 3, or fewer if the lists are shorter.
            jaccard: The mean Jaccard that a setting's whole interval must reach.
            where: A condition on rows, such as "age < 30", or a list of them.
            allow_wider: Whether a kernel that is wider than lime's default may qualify.
            misled: The largest share of rows that a setting's reasons may mislead.
            jobs: The number of worker processes. By default, all cores.
            trust: The digest of a stored pickle or function that may be loaded.

        Returns:
            An answer that is true if the setting is `stable`, `verified` and `faithful`.
        """
        from limesweep.api import validating
        from limesweep.report.answers.check import check_answer

        report = self._report(k, where, target=jaccard, allow_wider=allow_wider, misled=misled)
        return check_answer(validating.check(report, self._permission(trust), jobs))

    def explainer(self, where: Strings = (), *, trust: str | None = None) -> "Explainer":
        """Make an explainer of new rows, with the sweep's model and one of its settings.

        Args:
            where: Conditions that leave one setting. Of several, the one in use is taken, else the
                recommended one.
            trust: The digest of a stored pickle or function that may be loaded.
        """
        from limesweep.api import validating

        return validating.explainer(self._report(None, where), self._permission(trust))

    def explain(
        self, rows: Any, k: int | None = None, where: Strings = (), *, jobs: int = 1, trust: str | None = None
    ) -> "pd.DataFrame":
        """Explain new rows once. To do so again and again, keep the `explainer`.

        Args:
            rows: A DataFrame, an array or a single row, with the columns of the training data.
            k: How many reasons to keep for each row. By default, the whole list.
            where: Conditions that choose the setting, as for `explainer`.
            jobs: The number of threads, or -1 for all cores.
            trust: The digest of a stored pickle or function that may be loaded.

        Returns:
            A line for each row and reason, as from `Explainer.explain`.
        """
        return self.explainer(where, trust=trust).explain(rows, k, jobs)

    def locate(
        self,
        k: int | None = None,
        jaccard: float = USUAL_TARGET,
        *,
        jobs: int | None = None,
        engine: EngineName = FAST_ENGINE,
        scheduler: str | None = None,
        progress: bool = True,
        trust: str | None = None,
    ) -> Frame:
        """Add and run widths until the last crossing of a mean Jaccard is bracketed to within 5%.

        Args:
            k: How many top features to compare. By default 3, or fewer if the lists are shorter.
            jaccard: The mean Jaccard whose crossing is sought.
            jobs: The number of worker processes. By default, all cores.
            engine: "fast", or "lime" to have stock lime compute its own explanations.
            scheduler: The address of a Dask cluster that does the jobs.
            progress: Whether to show a progress bar.
            trust: The digest of a stored pickle or function that may be loaded.

        Returns:
            A row for each combination of the options besides the width.
        """
        from limesweep.api.workers import start_workers

        permission = self._permission(trust)
        with start_workers(jobs, engine, scheduler) as workers:
            from limesweep.report.answers.brackets import brackets_answer
            from limesweep.running.locate import locate

            brackets = locate(
                self._database, self.name, k, jaccard, permission, workers, engine, progress=progress
            )
        return self._to_frame(brackets_answer(brackets, jaccard))

    def html(
        self,
        path: FilePath,
        k: int | None = None,
        where: Strings = (),
        by: Strings | None = None,
        *,
        title: str | None = None,
        measure: str | None = None,
        jaccard: float = USUAL_TARGET,
        r2: float | None = None,
        allow_wider: bool = False,
        misled: float = USUAL_MISLED,
    ) -> Path:
        """Write the report as one self-contained file, and return its path.

        Args:
            path: The file to write.
            k: How many top features to compare. By default 3, or fewer if the lists are shorter.
            where: A condition on settings or rows, such as "age < 30", or a list of conditions that all hold.
            by: A column by which to split the rows into groups, or a list of columns to cross.
            title: The heading of the HTML file.
            measure: A further measure of `pair_agreement`, whose mean, minimum and interval are added.
            jaccard: The mean Jaccard that a setting's whole interval must reach.
            r2: The mean R² that a setting must also reach.
            allow_wider: Whether a kernel that is wider than lime's default may qualify.
            misled: The largest share of rows that a setting's reasons may mislead.
        """
        from limesweep.report.html import write_report

        report = self._report(
            k, where, by=by, measure=measure, target=jaccard, r2=r2, allow_wider=allow_wider, misled=misled
        )
        write_report(report, Path(path), title)
        return Path(path)

    def figures(
        self,
        k: int | None = None,
        where: Strings = (),
        *,
        jaccard: float = USUAL_TARGET,
        r2: float | None = None,
        allow_wider: bool = False,
        misled: float = USUAL_MISLED,
    ) -> "dict[str, Figure]":
        """Draw the report as pictures, by name. Which there are depends on what the sweep varied.

        Args:
            k: How many top features to compare. By default 3, or fewer if the lists are shorter.
            where: A condition on settings or rows, such as "age < 30", or a list of conditions that all hold.
            jaccard: The mean Jaccard that a setting's whole interval must reach.
            r2: The mean R² that a setting must also reach.
            allow_wider: Whether a kernel that is wider than lime's default may qualify.
            misled: The largest share of rows that a setting's reasons may mislead.
        """
        from limesweep.report.figures.choice import draw_figures
        from limesweep.report.figures.data import FigureData

        report = self._report(k, where, target=jaccard, r2=r2, allow_wider=allow_wider, misled=misled)
        return draw_figures(FigureData(report)) if report.featured else {}

    def status(self) -> dict[str, Any]:
        """Count the jobs that are `pending`, `running`, `done` and `failed`."""
        from limesweep.report.answers.status import status_answer

        return status_answer(self._database, self.name).table.records()[0]

    def work(
        self,
        *,
        jobs: int | None = None,
        engine: EngineName = FAST_ENGINE,
        scheduler: str | None = None,
        progress: bool = True,
        trust: str | None = None,
    ) -> None:
        """Do the jobs that are left, and then store what-ifs for a sample of the rows.

        Args:
            jobs: The number of worker processes. By default, all cores.
            engine: "fast", or "lime" to have stock lime compute its own explanations.
            scheduler: The address of a Dask cluster that does the jobs.
            progress: Whether to show a progress bar.
            trust: The digest of a stored pickle or function that may be loaded.
        """
        from limesweep.api.workers import start_workers
        from limesweep.api.working import work_and_measure

        sweep = self._stored()
        with start_workers(jobs, engine, scheduler) as workers:
            from limesweep.running.readiness import Assignment

            assignments = [Assignment(sweep, self._permission(trust))]
            if failed := work_and_measure(self._opened, assignments, workers, engine, self.name, progress):
                raise failed[self.name]

    def verify(self, n: int = 50, *, jobs: int | None = None, trust: str | None = None) -> "Verification":
        """Compute stored explanations again, lime's by stock lime, and compare.

        Args:
            n: How many explanations to compute.
            jobs: The number of worker processes. By default, all cores.
            trust: The digest of a stored pickle or function that may be loaded.

        Returns:
            An answer that is true if none differs. It has `checked` and `differences`.
        """
        from limesweep.api import validating

        return validating.verify(self._database, self._stored(), self._permission(trust), n, jobs)

    def retry(self) -> int:
        """Requeue the failed jobs, and say how many. `work` then runs them."""
        return self._database.write(retry_failed, self._stored().id)

    def delete(self) -> None:
        """Remove the sweep, with its results, data and model."""
        self._database.write(delete_sweep, self._stored())

    def _report(self, k: int | None, where: Strings, **question: Any) -> "StabilityReport":
        from limesweep.analysis.stability import StabilityReport

        return StabilityReport(self._database, self.name, k, where=_listed(where), **question)

    def _permission(self, trust: str | None) -> Permission:
        if trust is None:
            return self._vouched
        from limesweep.running.study_trust import trusted_digests

        trusted = trusted_digests(self._opened, [self._stored()], trust)
        return replace(self._vouched, trust=trusted.get(self.name, trust))

    @property
    def _database(self) -> Database:
        """The database for one question, which ends with a clear error if the sweep is deleted meanwhile."""
        return while_it_exists(self._opened, self._stored())

    def _stored(self) -> StoredSweep:
        return self._opened.read(choose_sweep, self.name)

    def __repr__(self) -> str:
        return f"Sweep({self.name!r}, db={str(self._opened.address)!r})"

    def _repr_html_(self) -> str | None:
        from limesweep.report.judging.overall import overall_verdict
        from limesweep.report.notebook import finding_html, verdict_html
        from limesweep.report.phrases import counted
        from limesweep.report.verdict import Finding

        try:
            report = self._report(None, ())
        except LimesweepError:  # as when it has been deleted: the notebook then shows the plain text
            return None
        about = (
            f"{report.sweep.model_name}, {counted(len(report.summary.settings), 'setting')}, "
            f"{counted(len(report.summary.seeds), 'seed')}, {counted(len(report.positions), 'row')}"
        )
        return finding_html(Finding(f"Sweep {self.name}", [about])) + verdict_html(overall_verdict(report))


def _listed(strings: Strings) -> Sequence[str]:
    return [strings] if isinstance(strings, str) else strings
