"""A study, as Python users and the commands ask about it."""

from collections.abc import Callable
from typing import Generic

from limesweep.api.sweep import Frame, Strings, Sweep
from limesweep.report.answer import Answer
from limesweep.store.db.connection import Database
from limesweep.store.sweeps import StoredSweep, study_sweeps


class Study(Generic[Frame]):
    """The sweeps that are named `study/data/model` or `study/data/model/seed`.

    Args:
        database: The database that holds them.
        name: The study's name.
        to_frame: Makes what the methods return of an answer that is a table.
    """

    def __init__(self, database: Database, name: str, to_frame: Callable[[Answer], Frame]) -> None:
        self.name = name
        self._database = database
        self._to_frame = to_frame

    @property
    def sweeps(self) -> list[Sweep[Frame]]:
        """Its sweeps, the oldest first."""
        return [Sweep(self._database, sweep.name, self._to_frame) for sweep in self._stored()]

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

    def _stored(self) -> list[StoredSweep]:
        return self._database.read(study_sweeps, self.name)

    def __repr__(self) -> str:
        return f"Study({self.name!r}, db={str(self._database.address)!r})"
