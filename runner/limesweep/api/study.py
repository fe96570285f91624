"""A study, as Python users and the commands ask about it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic

from limesweep.analysis import USUAL_MISLED, USUAL_NUDGE, USUAL_TARGET
from limesweep.api.sweep import FilePath, Frame, Strings, Sweep
from limesweep.report.answer import Answer
from limesweep.settings import FAST_ENGINE, EngineName
from limesweep.store.db.connection import Database
from limesweep.store.queue.leases import retry_failed
from limesweep.store.sweeps import StoredSweep, delete_study, study_sweeps


class Study(Generic[Frame]):
    """The sweeps that are named `study/data/model` or `study/data/model/seed`.

    Args:
        database: The database that holds them.
        name: The study's name.
        to_frame: Makes what the methods return of an answer that is a table.
        digest: What `trust` must be elsewhere, if `run_spec` gave this study and it has pickles or functions.
    """

    def __init__(
        self, database: Database, name: str, to_frame: Callable[[Answer], Frame], digest: str | None = None
    ) -> None:
        self.name = name
        self.digest = digest
        self._database = database
        self._to_frame = to_frame

    @property
    def sweeps(self) -> list[Sweep[Frame]]:
        """Its sweeps, by data, model and model seed."""
        from limesweep.running.study_trust import handed_over

        return [
            Sweep(self._database, each.name, self._to_frame, handed_over(each)) for each in self._stored()
        ]

    def report(
        self,
        k: int | None = None,
        where: Strings = (),
        *,
        measure: str | None = None,
        jaccard: float = USUAL_TARGET,
        allow_wider: bool = False,
        misled: float = USUAL_MISLED,
        html: FilePath | None = None,
        title: str | None = None,
    ) -> Frame:
        """Measure how stable each setting is, and how often it misleads, for each data set and model.

        Args:
            k: How many top features to compare. By default 3, or fewer if the lists are shorter.
            where: A condition on settings, rows, `data`, `model` or `model_seed`, or a list of them.
            measure: A further measure of `pair_agreement`, whose mean, minimum and interval are added.
            jaccard: The mean Jaccard that a setting's whole interval must reach.
            allow_wider: Whether a kernel that is wider than lime's default may qualify.
            misled: The largest share of rows that a setting's reasons may mislead.
            html: A file to which the report is written too.
            title: The heading of the HTML file.

        Returns:
            A row for each `data`, `model` and setting, pooled over the model seeds, with 95% intervals.
        """
        from limesweep.analysis.study import measure_study
        from limesweep.report.answers.study import study_answer

        report = measure_study(
            self._database,
            self.name,
            k,
            where=[where] if isinstance(where, str) else where,
            measure=measure,
            target=jaccard,
            allow_wider=allow_wider,
            misled=misled,
        )
        answer = study_answer(report)
        if html is not None:
            from limesweep.report.html import write_study

            write_study(report, answer, Path(html), title)
        return self._to_frame(answer)

    def status(self) -> dict[str, Any]:
        """Count the jobs of all its sweeps that are `pending`, `running`, `done` and `failed`."""
        from limesweep.report.answers.status import study_status_answer

        return study_status_answer(self._database, self.name).table.records()[0]

    def work(
        self,
        *,
        jobs: int | None = None,
        engine: EngineName = FAST_ENGINE,
        scheduler: str | None = None,
        progress: bool = True,
        trust: str | None = None,
    ) -> None:
        """Do the jobs that its sweeps have left, and store their what-ifs. A sweep that fails stops no other.

        Args:
            jobs: The number of worker processes. By default, all cores.
            engine: "fast", or "lime" to have stock lime compute its own explanations.
            scheduler: The address of a Dask cluster that does the jobs.
            progress: Whether to show a progress bar.
            trust: The digest of the stored pickles and functions. What this process enqueued needs none.
        """
        from limesweep.api.working import work_on_many

        work_on_many(
            self._database,
            self.name,
            self._stored,
            trust,
            jobs=jobs,
            engine=engine,
            scheduler=scheduler,
            progress=progress,
        )

    def retry(self) -> int:
        """Requeue the failed jobs of all its sweeps, and say how many. `work` then runs them."""
        return sum(self._database.write(retry_failed, sweep.id) for sweep in self._stored())

    def delete(self) -> None:
        """Remove all its sweeps, with their results, data and models."""
        self._database.write(delete_study, self.name)

    def agreement(self, k: int | None = None, where: Strings = ()) -> Frame:
        """Measure how far each two settings of each sweep agree, between different seeds.

        Args:
            k: How many top features to compare. By default 3, or fewer if the lists are shorter.
            where: A condition on settings or rows, such as "age < 30", or a list of conditions that all hold.

        Returns:
            The rows of `Sweep.agreement` for each sweep in turn.
        """
        from limesweep.analysis.agreement import measure_agreement
        from limesweep.report.answers.agreement import agreement_answer

        found = [measure_agreement(sweep._database, sweep.name, k, where) for sweep in self.sweeps]
        return self._to_frame(agreement_answer(found))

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
        """Measure and store the robustness of each sweep. One that fails stops no other.

        Args:
            k: How many top features to compare. By default 3, or fewer if the lists are shorter.
            where: A condition on settings or rows, such as "age < 30", or a list of conditions that all hold.
            nudge: The noise on a row's numbers, in standard deviations of the training rows.
            rows: How many rows to measure. By default 100, or 20 where Shapley values are sampled.
            jobs: The number of worker processes. By default, all cores.
            progress: Whether to show a progress bar.
            trust: The digest of a stored pickle or function that may be loaded.

        Returns:
            The rows of `Sweep.robustness` for each sweep in turn.
        """
        from limesweep.analysis.robustness import RobustnessOptions
        from limesweep.api import validating
        from limesweep.running.readiness import Assignment
        from limesweep.running.study_trust import refuse_untrusted

        asked = [(sweep._report(k, where), sweep._permission(trust)) for sweep in self.sweeps]
        refuse_untrusted(
            self._database, [Assignment(report.sweep, permission) for report, permission in asked]
        )
        return self._to_frame(validating.robustness(asked, RobustnessOptions(nudge, rows, progress), jobs))

    def _stored(self) -> list[StoredSweep]:
        return self._database.read(study_sweeps, self.name)

    def __repr__(self) -> str:
        return f"Study({self.name!r}, db={str(self._database.address)!r})"
