"""Noticing a model that answers otherwise to float32 data than to the float64 that lime makes of it."""

import numpy as np
import pandas as pd

from limesweep.errors import warn
from limesweep.models.model import Model
from limesweep.records import Bools, Floats

_ROWS = 1000
_NOTICEABLE = 1e-4  # of the largest output: far more than rounding, unless a row crosses a split


def check_precision(model: Model, train: Floats) -> None:
    """Warn if the model's predictions for float32 data change when it gets them as float64.

    Stock lime's results and the user's own predictions then disagree, and no input could give both.

    Args:
        model: A ready model. One that a real row might crash is not tried.
        train: The training rows.
    """
    rows = train[:_ROWS]
    was_float32 = _came_from_float32(rows)
    if model.may_crash or not was_float32.any():
        return
    try:
        moved = _count_moved(model, rows, was_float32)
    except (ValueError, TypeError):  # it need not take float32, or these rows
        return
    if moved:
        warn(
            f"The data is float32, and the model gets it as float64, as in stock lime. For {moved:,} of "
            f"{len(rows):,} training rows that changes its prediction, so `prediction` may differ from your "
            "own. Train the model on float64 to make them agree."
        )


def _came_from_float32(rows: Floats) -> Bools:
    """Which features were float32. Halves and quarters fit it by chance, but long fractions do not."""
    rows = np.nan_to_num(rows)
    with np.errstate(over="ignore"):
        fits = (rows.astype(np.float32) == rows).all(axis=0)
        has_long_fractions = (rows * 1024 % 1 > 0).any(axis=0)
    return fits & has_long_fractions


def _count_moved(model: Model, rows: Floats, was_float32: Bools) -> int:
    """The number of rows whose outputs differ between float64 and the user's own float32."""
    table = model.model_input(rows)
    if isinstance(table, pd.DataFrame):
        labels = table.columns[was_float32[model.input_features]]
        as_given = table.astype(dict.fromkeys(labels, np.float32))
    else:
        as_given = table.astype(np.float32)
    ours, theirs = model.numbers(table), model.numbers(as_given)
    return int((np.abs(ours - theirs) > _NOTICEABLE * np.abs(theirs).max()).any(axis=1).sum())
