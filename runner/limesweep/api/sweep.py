"""One sweep, from Python."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from limesweep.analysis import USUAL_TARGET
from limesweep.analysis.comparison import Comparison
from limesweep.analysis.inspection import inspect_row
from limesweep.analysis.stability import StabilityReport
from limesweep.api import actions, overview, validating
from limesweep.api.actions import RunOptions
from limesweep.api.frames import frame
from limesweep.errors import InputError, LimesweepError
from limesweep.report.answers.brackets import brackets_table
from limesweep.report.answers.comparison import (
    _CHANGED_ROW_COLUMNS,
    changed_table,
    comparison_table,
)
from limesweep.report.answers.faithfulness import faithfulness_table
from limesweep.report.answers.stability import stability_table
from limesweep.report.check import Check
from limesweep.report.comparison import comparison_verdict
from limesweep.report.inspection import inspection_table
from limesweep.report.notebook import card
from limesweep.report.phrases import counted
from limesweep.report.recommendation import Recommendation, recommend
from limesweep.report.verdict import Finding, Verdict, group_sentences, partial_notice, verdict
from limesweep.running.trust import Permission
from limesweep.settings import EngineName
from limesweep.store.db.connection import Database
from limesweep.store.queue.leases import retry_failed
from limesweep.store.sweeps import StoredSweep, choose_sweep, delete_sweep

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from limesweep.api.explainer import Explainer
    from limesweep.running.verify import Verification

Where = str | Sequence[str]  # conditions such as "age < 30"
_PARTS = ("mean", "low", "high")


class Sweep:
    """Comes from `run`, which vouches for its model, or from `connect(...).sweep()`.

    In the second case, a stored pickle or function is loaded only when `trust` is its digest.
    """

    def __init__(self, database: Database, name: str, vouched: Permission | None = None) -> None:
        self.name = name
        self._database, self._vouched = database, vouched or Permission()

    def stability(
        self, k: int | None = None, where: Where = (), by: Where | None = None, *, measure: str | None = None
    ) -> "pd.DataFrame":
        """The `setting_stability` view for any slice, with 95% intervals, as in `jaccard_low`.

        `measure` adds the mean, minimum and interval of any measure of `pair_agreement`.
        Here and below, `k` is 3 by default, or less if the lists are shorter.
        """
        from limesweep.report.answer_frame import AnswerFrame

        report = self._report(k, where, by=by, measure=measure)
        shown = ["group", *(f"{name}_{part}" for name in ("jaccard", report.measure) for part in _PARTS)]
        shown += ["gap_low", "gap_high"] if report.is_grouped else ["reference_jaccard"]
        headline, *details = group_sentences(report) if report.is_grouped else [""]
        words = Verdict(partial_notice(report.summary.counts), [Finding(headline, details)] * bool(headline))
        return AnswerFrame.of(
            stability_table(report.table, report.measure).records(), report.table, shown, words
        )

    def inspect(self, row: int | str, k: int | None = None, where: Where = ()) -> "pd.DataFrame":
        """One row's features across seeds, with a verdict under each setting that meets `where`.

        `row` is a row_id, else a row_key.
        """
        from limesweep.report.answer_frame import AnswerFrame

        inspection = inspect_row(self._database, self.name, str(row), k, _conditions(where))
        shown = ("verdict", "feature", "inclusion_rate", "weight_mean", "weight_sd")
        return AnswerFrame.of(inspection_table(inspection), inspection.verdicts, shown)

    def plot(self, row: int | str, k: int | None = None, where: Where = ()) -> "Figure":
        """A stored row's signed weights, with their spread over the seeds.

        It has a panel for each setting that meets `where` or, of more than four, for the one in use.
        """
        from limesweep.report.figures.weights import inspected_row

        return inspected_row(
            self._database, inspect_row(self._database, self.name, str(row), k, _conditions(where))
        )

    def recommend(
        self,
        k: int | None = None,
        jaccard: float = USUAL_TARGET,
        *,
        r2: float | None = None,
        allow_wider: bool = False,
        where: Where = (),
    ) -> Recommendation:
        """The cheapest setting whose interval reaches `jaccard`. The result is false if there is none."""
        return recommend(self._report(k, where, target=jaccard, r2=r2, allow_wider=allow_wider))

    def compare(
        self,
        other: "Sweep",
        k: int | None = None,
        where: Where = (),
        *,
        rows: bool = False,
        html: str | os.PathLike[str] | None = None,
        title: str | None = None,
    ) -> "pd.DataFrame":
        """How far this sweep's lists agree with those of `other`, which may be in another database.

        With `rows`, the rows whose top k changed by more than seeds explain, with both lists.
        `html` is a file to which the whole comparison is written too.
        """
        from limesweep.report.answer_frame import AnswerFrame

        if not isinstance(other, Sweep):
            raise InputError(f"a sweep can only be compared with another Sweep, not with {other!r}")
        comparison = Comparison(
            (self._database, self.name), (other._database, other.name), k, _conditions(where)
        )
        if html is not None:
            from limesweep.report.html import write_comparison

            write_comparison(comparison, Path(html), title)
        lines, words = comparison.settings, comparison_verdict(comparison)
        if rows:
            shown = ["row_id", "row_key", "features_a", "features_b"]
            return AnswerFrame.of(
                changed_table(comparison).records(), lines, shown, words, _CHANGED_ROW_COLUMNS
            )
        shown = ["jaccard_between", "jaccard_within_a", "jaccard_within_b", "changed_share"]
        return AnswerFrame.of(comparison_table(comparison).records(), lines, shown, words)

    def faithfulness(
        self, k: int | None = None, where: Where = (), *, trust: str | None = None
    ) -> "pd.DataFrame":
        """Measure and store whether each setting's top k move the model more than random features do."""
        from limesweep.report.answer_frame import AnswerFrame

        lines = validating.faithfulness(
            self._database, self.name, k, _conditions(where), self._permission(trust)
        )
        shown = ("effect", "random_effect", "difference_low", "difference_high", "above_chance")
        return AnswerFrame.of(faithfulness_table(lines).records(), lines, shown)

    def check(
        self,
        k: int | None = None,
        jaccard: float = USUAL_TARGET,
        *,
        where: Where = (),
        allow_wider: bool = False,
        jobs: int | None = None,
        trust: str | None = None,
    ) -> Check:
        """True only if the setting in use is stable, passes `verify` and is more faithful than chance."""
        permission = self._permission(trust)
        return validating.check(
            self._database, self.name, k, jaccard, _conditions(where), allow_wider, permission, jobs
        )

    def explainer(self, where: Where = (), *, trust: str | None = None) -> "Explainer":
        """With the one setting that `where` leaves, else the one in use, else the recommended one."""
        return validating.explainer(self._database, self.name, _conditions(where), self._permission(trust))

    def explain(
        self, rows: Any, k: int | None = None, where: Where = (), *, jobs: int = 1, trust: str | None = None
    ) -> "pd.DataFrame":
        """Explain new rows once. To do so again and again, keep the `explainer`."""
        return self.explainer(where, trust=trust).explain(rows, k, jobs)

    def locate(
        self,
        k: int | None = None,
        jaccard: float = USUAL_TARGET,
        *,
        jobs: int | None = None,
        engine: EngineName = "fast",
        scheduler: str | None = None,
        progress: bool = True,
        trust: str | None = None,
    ) -> "pd.DataFrame":
        """Add and run widths until the last crossing of `jaccard` is bracketed to within 5%."""
        permission, run_options = self._permission(trust), RunOptions(jobs, engine, scheduler, progress)
        found = actions.locate(self._database, self.name, k, jaccard, permission, run_options)
        return frame(brackets_table(found).records())

    def html(
        self,
        path: str | os.PathLike[str],
        k: int | None = None,
        where: Where = (),
        by: Where | None = None,
        *,
        title: str | None = None,
        measure: str | None = None,
        jaccard: float = USUAL_TARGET,
        r2: float | None = None,
        allow_wider: bool = False,
    ) -> Path:
        """Write the report as one self-contained file."""
        from limesweep.report.html import write_html

        report = self._report(
            k, where, by=by, measure=measure, target=jaccard, r2=r2, allow_wider=allow_wider
        )
        write_html(report, Path(path), title)
        return Path(path)

    def figures(
        self,
        k: int | None = None,
        where: Where = (),
        *,
        jaccard: float = USUAL_TARGET,
        r2: float | None = None,
        allow_wider: bool = False,
    ) -> "dict[str, Figure]":
        """The report's figures by name. Which there are depends on what the sweep varied."""
        from limesweep.report.figures.choice import draw_figures
        from limesweep.report.figures.data import FigureData

        report = self._report(k, where, target=jaccard, r2=r2, allow_wider=allow_wider)
        return draw_figures(FigureData(report)) if report.featured else {}

    def status(self) -> overview.Status:
        """The jobs that are pending, running, done and failed."""
        return overview.status(self._database, self.name)[0]

    def work(
        self,
        *,
        jobs: int | None = None,
        engine: EngineName = "fast",
        scheduler: str | None = None,
        progress: bool = True,
        trust: str | None = None,
    ) -> None:
        """Do the jobs that are left."""
        run_options = RunOptions(jobs, engine, scheduler, progress)
        actions.work(self._database, self._stored(), self._permission(trust), run_options)

    def verify(self, n: int = 50, *, jobs: int | None = None, trust: str | None = None) -> "Verification":
        """Recompute `n` stored explanations, lime's by stock lime. True if all are the same."""
        return actions.verify(self._database, self._stored(), self._permission(trust), n, jobs)

    def retry(self) -> int:
        """Requeue the failed jobs, and say how many. `work` then runs them."""
        return self._database.write(retry_failed, self._stored().id)

    def delete(self) -> None:
        """Remove the sweep, with its results, data and model."""
        self._database.write(delete_sweep, self._stored())

    def _report(self, k: int | None, where: Where, **question: Any) -> StabilityReport:
        return StabilityReport(self._database, self.name, k, where=_conditions(where), **question)

    def _permission(self, trust: str | None) -> Permission:
        return replace(self._vouched, trust=trust)

    def _stored(self) -> StoredSweep:
        return self._database.read(choose_sweep, self.name)

    def __repr__(self) -> str:
        return f"Sweep({self.name!r}, db={str(self._database.address)!r})"

    def _repr_html_(self) -> str | None:
        try:
            report = self._report(None, ())
        except LimesweepError:  # as when it has been deleted: the notebook then shows the plain text
            return None
        sizes = {"setting": report.summary.settings, "seed": report.summary.seeds, "row": report.positions}
        about = ", ".join(
            [report.sweep.model_name, *(counted(len(own), noun) for noun, own in sizes.items())]
        )
        return card(f"Sweep {self.name}", [about]) + verdict(report)._repr_html_()


def _conditions(where: Where) -> Sequence[str]:
    return [where] if isinstance(where, str) else where
