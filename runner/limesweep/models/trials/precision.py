"""Noticing a model that answers otherwise to float32 data than to the float64 that lime makes of it."""

from contextlib import suppress

import numpy as np
import pandas as pd

from limesweep.errors import warn
from limesweep.models.model import Model
from limesweep.records import Floats

_ROWS = 1000
_NOTICEABLE = 1e-4  # of the largest output: far more than rounding, unless a row crosses a split


def check_precision(model: Model, train: Floats) -> None:
    """Stock lime's results and the user's own predictions then disagree, and no input could give both."""
    rows = np.nan_to_num(train[:_ROWS])
    with np.errstate(over="ignore"):
        # Halves and quarters fit float32 by chance, but long fractions only if they came from it.
        narrow = (rows.astype(np.float32) == rows).all(axis=0) & (rows * 1024 % 1 > 0).any(axis=0)
    if model.may_crash or not narrow.any():  # a real row might crash the process
        return
    moved = 0
    with suppress(ValueError, TypeError):  # it need not take float32, or these rows
        table = model.model_input(train[:_ROWS])
        if isinstance(table, pd.DataFrame):
            as_given = table.astype(dict.fromkeys(table.columns[narrow[model.input_features]], np.float32))
        else:
            as_given = table.astype(np.float32)
        wide, own = (model.call(each).reshape(len(rows), -1) for each in (table, as_given))
        moved = int((np.abs(wide - own) > _NOTICEABLE * np.abs(own).max()).any(axis=1).sum())
    if moved:
        warn(
            f"The data is float32, and the model gets it as float64, as in stock lime. For {moved:,} of "
            f"{len(rows):,} training rows that changes its prediction, so `prediction` may differ from your "
            "own. Train the model on float64 to make them agree."
        )
