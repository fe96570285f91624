"""What `limesweep init` finds in a data file: columns that are no features, and dummies."""

import itertools
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from limesweep.data.files.column_formats import MOST_CATEGORIES, unread_quantities
from limesweep.data.files.reader import open_file
from limesweep.errors import InputError
from limesweep.records import Bools
from limesweep.spec.schema import DataSpec
from limesweep.text import listed

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|index|number|no|nr|uuid)$|^id[\W_]|^unnamed: )|[a-z](Id|ID)$")
_INDEX_NAME = re.compile(r"(?i)unnamed: 0(\.\d+)?|row[._ ]?(names?|ids?|num(ber)?)|level_0|__index_level_0__")
_FEWEST_ROWS_TO_JUDGE = 20
_AN_ID = "an id"


def survey(path: Path, target: str, keys: dict[str, Any]) -> tuple[DataSpec, list[str]]:
    """Return the [data] keys that suit a file, and notes for the user.

    Args:
        path: The data file.
        target: The name of the column to predict, in any letter case.
        keys: The keys of [data] that say how the file is read.
    """
    data = DataSpec(path=str(path), **keys)
    reader = open_file(path, data)
    target = reader.own_name(target)
    reader.require("--target", target)
    for name in data.dates:
        reader.require("--dates", reader.own_name(name))
    reader.parse_text(reader.columns)
    notes, dropped, flags = [], [], {}
    row_key = None
    for name in reader.columns:
        if name == reader.row_names:
            continue
        try:
            series = reader.read(name)
        except InputError as error:
            series = reader.read_as_text(name)
            will_be_dropped = _ID_NAME.search(name) and _why_no_feature(name, series)
            if not will_be_dropped:
                notes.append(f"Before running: {error}")
                continue
        if name == target:
            continue
        reason = _why_no_feature(name, series)
        if not _ID_NAME.search(name) and (doubt := unread_quantities(series)):
            notes.append(f"{doubt} Until then it is listed under drop." if reason else doubt)
            dropped += [name] if reason else []
        elif reason:
            dropped.append(name)
            notes.append(f"Column {name!r} is listed under drop: it looks like {reason}.")
            if row_key is None and reason == _AN_ID and series.is_unique:
                row_key = name
        elif _is_flag(series):
            flags[name] = series.to_numpy(bool)
    one_hot = _dummy_groups(flags, set(reader.columns))
    if one_hot:
        notes.append(f"The spec suggests one_hot for {listed(one_hot)}, whose columns look like dummies.")
    found = {"target": target, "id": row_key, "drop": dropped, "one_hot": one_hot}
    return data.model_copy(update=found), notes


def _is_flag(series: pd.Series) -> bool:
    """Return whether a column holds only 0 and 1. Its first rows settle that for most columns."""
    return series.dtype.kind in "biuf" and series[:100].isin([0, 1]).all() and series.isin([0, 1]).all()


def _why_no_feature(name: str, series: pd.Series) -> str | None:
    """Return what the column looks like, or None if it looks like a feature."""
    values = series.dropna()
    kind = pd.api.types.infer_dtype(values)
    if kind == "mixed" and any(hasattr(value, "__len__") and not isinstance(value, str) for value in values):
        return "lists or records"
    whole = kind in ("integer", "floating") and (values % 1 == 0).all()
    named_index = _INDEX_NAME.fullmatch(name) or (name == "index" and whole and _counts_up(values))
    if named_index and (whole or values.is_unique):
        return "the rows' numbers or names"
    if len(values) < _FEWEST_ROWS_TO_JUDGE or not (whole or kind == "string"):
        return None
    distinct = values.nunique()
    if whole:
        counts_rows = distinct == len(values) and values.is_monotonic_increasing and _counts_up(values)
        named_id = distinct > 0.9 * len(values) and _ID_NAME.search(name)
        return _AN_ID if counts_rows or named_id else None
    if distinct > 0.9 * len(values) or (distinct > 0.5 * len(values) and distinct > MOST_CATEGORIES):
        return "free text" if values.str.contains(" ").mean() > 0.5 else _AN_ID
    return None


def _counts_up(values: pd.Series) -> bool:
    """Return whether the values rise in steps of 1, but for a few gaps or restarts."""
    return (values.diff() == 1).mean() > 0.8


def _dummy_groups(flags: dict[str, Bools], taken: set[str]) -> dict[str, list[str]]:
    """Return, by prefix, the 0/1 columns that begin with the same words and of which no row has two."""
    by_prefix: dict[str, list[str]] = {}
    for name in flags:
        for end in re.finditer(r"(?<=[^_=.: -])[_=.: -]", name):
            by_prefix.setdefault(name[: end.start()], []).append(name)
    groups: dict[str, list[str]] = {}
    # The largest group first, and under the longest prefix that its columns share.
    for prefix, names in sorted(by_prefix.items(), key=lambda item: (-len(item[1]), -len(item[0]))):
        free = prefix not in taken and set(names).isdisjoint(itertools.chain(*groups.values()))
        if len(names) > 1 and free and np.sum([flags[name] for name in names], axis=0).max() == 1:
            groups[prefix] = names
    return groups
