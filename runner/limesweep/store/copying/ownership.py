"""Which rows are a sweep's. It follows from the names of the columns, so a new table needs no entry here."""

import sqlalchemy as sa

SWEEPS = "ls_sweeps"
# A column whose name ends so holds the ids of that table.
_REFERENCES = {
    "sweep_id": SWEEPS,
    "series_id": "ls_series",
    "stream_id": "ls_streams",
    "setting_id": "ls_settings",
    "run_id": "ls_runs",
}


def table_named_by(name: str) -> str | None:
    """The table whose ids a column or a JSON key called `name` holds, if it holds any."""
    return next((table for ending, table in _REFERENCES.items() if name.endswith(ending)), None)


def ids_in(column: sa.Column[int]) -> str | None:
    """The table whose ids `column` holds, which may be its own."""
    return column.table.name if column.name == "id" else table_named_by(column.name)


def owner_column(table: sa.Table) -> sa.Column[int] | None:
    """The column that leads from a row of `table` to its sweep, or None if the rows are of no sweep."""
    if table.name == SWEEPS:
        return table.c.id
    return next((table.c[name] for name in _REFERENCES if name in table.c), None)
