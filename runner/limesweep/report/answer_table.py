"""The table of an answer, as users get it in CSV, JSON and a DataFrame."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from limesweep.methods import ADDED_KEYS, GRID_KEYS
from limesweep.settings import Setting


class AnswerTable(NamedTuple):
    """All of an answer's figures.

    Attributes:
        columns: The columns' names. They keep their places between releases, so new ones go at the end.
        rows: Each row's values, in that order.
    """

    columns: list[str]
    rows: list[list[Any]]

    def column(self, name: str) -> list[Any]:
        """The values of the column called `name`."""
        place = self.columns.index(name)
        return [row[place] for row in self.rows]

    def pick(self, names: Iterable[str]) -> dict[str, list[Any]]:
        """The values of the columns that have these `names`."""
        return {name: self.column(name) for name in names}

    def records(self) -> list[dict[str, Any]]:
        """Each row as a dictionary."""
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


def tabulate(columns: Iterable[str], records: Iterable[Mapping[str, Any]]) -> AnswerTable:
    """Make a table. If it has a setting's columns, the grid keys that methods have added come last of all.

    Args:
        columns: The columns' names. One that is repeated keeps its first place.
        records: For each row, its values by name. Further items are ignored.
    """
    names = list(dict.fromkeys(columns))
    if "method" in names:
        names += ADDED_KEYS
    return AnswerTable(names, [[record[name] for name in names] for record in records])


def setting_record(setting: Setting) -> dict[str, Any]:
    """The value of every grid key in `setting`. Those that its method doesn't use are None."""
    return {key: setting.get(key) for key in GRID_KEYS}
