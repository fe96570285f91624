"""One sweep, from Python."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from limesweep.api import actions, overview
from limesweep.api.actions import Workforce
from limesweep.api.frames import frame
from limesweep.records import Record
from limesweep.settings import EngineName
from limesweep.store.connection import Database
from limesweep.store.queue import retry_failed
from limesweep.store.stability import stability_table
from limesweep.store.sweeps import StoredSweep, choose_sweep, delete_sweep
from limesweep.sweeping.trust import Permission

if TYPE_CHECKING:
    import pandas as pd

    from limesweep.inputs.models import Model
    from limesweep.sweeping.checking import Verification


class Sweep:
    """Comes from `run`, which vouches for its model, or from `connect(...).sweep()`.

    In the second case, a stored pickle or function is loaded only when `trust` is its digest.
    """

    def __init__(self, database: Database, name: str, model: "Model | None" = None) -> None:
        self.name = name
        self._database, self._model = database, model

    def stability(self, k: int = 3, where: str | Sequence[str] = (), by: str | None = None) -> "pd.DataFrame":
        """The `setting_stability` view, for any slice."""
        where = [where] if isinstance(where, str) else where
        return frame(stability_table(self._database, self.name, k, where, by)).drop(
            columns="pair_jaccards", errors="ignore"
        )

    def status(self) -> Record:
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
        workforce = Workforce(jobs, engine, scheduler, progress)
        actions.work(self._database, self._stored(), Permission(self._model, trust), workforce)

    def verify(self, n: int = 50, *, trust: str | None = None) -> "Verification":
        """Recompute `n` stored explanations with stock lime. The result is true if all are the same."""
        return actions.verify(self._database, self._stored(), Permission(self._model, trust), n)

    def retry(self) -> int:
        """Requeue the failed jobs, and say how many. `work` then runs them."""
        return self._database.write(retry_failed, self._stored().id)

    def delete(self) -> None:
        """Remove the sweep, with its results, data and model."""
        self._database.write(delete_sweep, self._stored())

    def _stored(self) -> StoredSweep:
        return self._database.read(choose_sweep, self.name)

    def __repr__(self) -> str:
        return f"Sweep({self.name!r}, db={str(self._database.address)!r})"
