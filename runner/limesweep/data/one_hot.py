"""Dummy columns that are one category."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from limesweep.data.categories import dtype_to_text
from limesweep.data.dataset import NO_DUMMY, Column, Dummy
from limesweep.errors import InputError
from limesweep.text import listed


def one_hot_columns(one_hot: Mapping[str, Sequence[str]], features: pd.DataFrame) -> dict[str, Column]:
    """Return, by each dummy's name, the feature that it is part of, as yet without categories.

    Args:
        one_hot: The names of the dummies, by the feature that they make up.
        features: The user's own feature columns.
    """
    places = {name: place for place, name in enumerate(features.columns)}
    grouped: dict[str, Column] = {}
    for feature, names in one_hot.items():
        if absent := [name for name in names if name not in places]:
            raise InputError(f"one_hot: {listed(absent)} is not among the features: {listed(places)}.")
        if not names or (feature in places and feature not in names):
            raise InputError(f"one_hot: {feature!r} needs a name that no feature has, and a list of columns.")
        dummies = tuple(Dummy(name, dtype_to_text(features[name].dtype), places[name]) for name in names)
        for name in names:
            if name in grouped:
                raise InputError(f"one_hot lists {name!r} more than once.")
            grouped[name] = Column(feature, (), "object", dummies=dummies)
    return grouped


def one_category(column: Column, features: pd.DataFrame, title: str) -> pd.Series:
    """Return for each row the name of its dummy that is 1, or `NO_DUMMY`.

    Args:
        column: A one-hot feature.
        features: A table that holds its dummies.
        title: What messages call the table.
    """
    names = [dummy.name for dummy in column.dummies]
    chosen = np.full(len(features), -1)  # which picks NO_DUMMY below
    for code, name in enumerate(names):
        dummy = features[name]
        ones = (dummy == 1).to_numpy(bool, na_value=False)
        valid = ones | (dummy == 0).to_numpy(bool, na_value=False)
        if not valid.all():
            row_id = valid.argmin()
            raise InputError(
                f"one_hot: column {name!r} of {title} should hold 0 or 1, but has {dummy.iloc[row_id]} "
                f"at row_id {row_id}."
            )
        twice = ones & (chosen >= 0)
        if twice.any():
            row_id = twice.argmax()
            raise InputError(
                f"one_hot: {names[chosen[row_id]]!r} and {name!r} are both 1 at row_id {row_id} of {title}, "
                f"so {column.name!r} is not one category."
            )
        chosen[ones] = code
    return pd.Series(np.array([*names, NO_DUMMY], dtype=object)[chosen], name=column.name, dtype=object)
