"""Opening a database of sweeps from Python."""

import os
from typing import TYPE_CHECKING, Self

from limesweep.api.study import Study
from limesweep.api.sweep import Sweep, as_frame
from limesweep.report.answers.status import status_answer
from limesweep.store.db.migrate import open_database
from limesweep.store.db.user_sql import Parameters, stream_query
from limesweep.store.sweeps import choose_sweep, study_sweeps

if TYPE_CHECKING:
    import pandas as pd


def connect(db: str | os.PathLike[str] | None = None) -> "Results":
    """Open a database that exists.

    Args:
        db: A SQLite file or a Postgres URL. By default LIMESWEEP_DB, else ./limesweep.db.
    """
    return Results(db)


class Results:
    """The sweeps in the database `db`, as `connect` gives them. A `with` block closes it."""

    def __init__(self, db: str | os.PathLike[str] | None = None) -> None:
        self._database = open_database(db, create=False)

    def sql(self, query: str, parameters: Parameters = None) -> "pd.DataFrame":
        """Run a query that only reads.

        Args:
            query: The SQL. Its placeholders are `?` on SQLite and `%s` on Postgres.
            parameters: The values of the placeholders.
        """
        import pandas as pd

        with stream_query(self._database, query, parameters) as (columns, chunks):
            return pd.DataFrame([row for chunk in chunks for row in chunk], columns=columns)

    def status(self) -> "pd.DataFrame":
        """A row for each sweep, with its jobs that are pending, running, done and failed."""
        import pandas as pd

        table = status_answer(self._database).table
        return pd.DataFrame(table.rows, columns=table.columns)

    def sweep(self, name: str | None = None) -> "Sweep[pd.DataFrame]":
        """The sweep called `name`, which may be left out when there is only one."""
        return Sweep(self._database, self._database.read(choose_sweep, name).name, as_frame)

    def study(self, name: str) -> "Study[pd.DataFrame]":
        """The study called `name`: the sweeps `name/DATA/MODEL` and `name/DATA/MODEL/SEED`."""
        self._database.read(study_sweeps, name)
        return Study(self._database, name, as_frame)

    def close(self) -> None:
        """Close the connections to the database."""
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Results({str(self._database.address)!r})"
