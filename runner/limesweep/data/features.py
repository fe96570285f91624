"""The features that lists name: each is a column, or a group of columns that are swapped together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from limesweep.records import Ints

Groups = Mapping[str, Sequence[str]]  # the names of each group's columns


@dataclass(frozen=True, eq=False)
class Features:
    """Lists, what-ifs and views number features, while a model takes columns. Without groups they are one.

    Attributes:
        names: The features' names. A group stands where its first column does.
        of_column: For each encoded column, the number of its feature.
    """

    names: tuple[str, ...]
    of_column: Ints

    @classmethod
    def of(cls, column_names: Sequence[str], groups: Groups) -> Self:
        """The features of the columns with these `column_names`, under checked `groups`."""
        group_of = {column: group for group, columns in groups.items() for column in columns}
        owners = [group_of.get(name, name) for name in column_names]
        numbers = {name: number for number, name in enumerate(dict.fromkeys(owners))}
        return cls(tuple(numbers), np.array([numbers[name] for name in owners], np.int64))

    @cached_property
    def columns(self) -> list[list[int]]:
        """For each feature, the numbers of its columns."""
        columns: list[list[int]] = [[] for _ in self.names]
        for column, feature in enumerate(self.of_column.tolist()):
            columns[feature].append(column)
        return columns
