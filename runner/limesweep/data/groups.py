"""Checking the groups of columns that a user names."""

from collections.abc import Sequence

from limesweep.data.dataset import Column
from limesweep.data.features import Groups
from limesweep.data.series import refuse_unstorable
from limesweep.errors import InputError
from limesweep.text import did_you_mean, listed


def checked_groups(groups: Groups, columns: Sequence[Column]) -> dict[str, list[str]]:
    """Return each group's columns in the data's order, so that equal groups compare as equal.

    Args:
        groups: The groups as the user wrote them. A one-hot feature goes by its name, or by all its dummies.
        columns: The encoded columns.
    """
    refuse_unstorable(groups, "A group's name")
    column_names = {column.name for column in columns}
    checked: dict[str, list[str]] = {}
    group_of: dict[str, str] = {}
    for group, names in groups.items():
        if not group.strip() or not names:
            raise InputError(f"data.groups: {group!r} needs a name, and a list of at least one column.")
        checked[group] = _members(group, set(names), columns)
        if group in column_names and group not in checked[group]:
            raise InputError(f"data.groups: {group!r} is already a column's name. Give the group another.")
        for name in checked[group]:
            if group_of.setdefault(name, group) != group:
                raise InputError(
                    f"data.groups: {group_of[name]!r} and {group!r} overlap in {name!r}. "
                    "A column can be in only one group."
                )
    return checked


def _members(group: str, names: set[str], columns: Sequence[Column]) -> list[str]:
    members, unknown = [], set(names)
    for column in columns:
        dummies = {dummy.name for dummy in column.dummies}
        if column.name in names or (dummies and dummies <= names):
            members.append(column.name)
            unknown -= {column.name, *dummies}
        elif dummies & names:
            raise InputError(
                f"data.groups: {group!r} has only some dummies of the one_hot feature {column.name!r}. "
                "Name that feature instead."
            )
    if unknown:
        name, known = min(unknown), [column.name for column in columns]
        raise InputError(
            f"data.groups: {group!r} names {name!r}, which is not among the model's columns."
            f"{did_you_mean(name, known)} Those are {listed(known, 30)}."
        )
    return members
