"""Rows to explain reach a model as the training data's kind of table, which may not be their own.

Where that could change its answer, it is called on all of them as they were given too.
"""

from functools import partial

import numpy as np
import pandas as pd

from limesweep.data.dataset import Dataset, input_columns
from limesweep.data.tables import GivenRows, TableKind, UsersTable, is_sparse, take
from limesweep.errors import InputError
from limesweep.models.model import Model, ProbeScreen, run_trial
from limesweep.models.trials.real_rows import output_gaps
from limesweep.records import Floats

_SPARSE = "a sparse matrix leaves out zeros, and a model may take those for gaps"
_WIDTHS = "float32 rounds otherwise than float64, which can move a row across a split"
_GAPS = "a model may tell None, NaN and null apart"
_OWN_CODE = "its code may read their index or their types, or tell None, NaN and null apart"


def doubt_about_rows(model: Model, dataset: Dataset) -> str | None:
    """Return why a `model` might answer otherwise to the rows of `dataset` as they were given, or None."""
    given, description = dataset.given, model.description
    if given is None or model.form.container == "codes":
        return None
    if is_sparse(given.table) or (model.form.kind and model.form.kind.is_sparse):
        return _SPARSE
    if description.computes_columns and _has_other_widths(model, given):
        return _WIDTHS
    if any(model.form.levels) or any(column.format for column in dataset.columns):
        return None  # categories and a file's cells are mended on purpose
    if description.runs_own_code:
        return _OWN_CODE
    return _GAPS if description.transforms_columns and _may_have_other_gaps(dataset, given) else None


def check_rows(model: Model, dataset: Dataset, doubt: str, screen: ProbeScreen | None) -> None:
    """Refuse rows whose `prediction` would not be what the model gives for the user's own table.

    Args:
        model: The model.
        dataset: Has the rows, also as they were given.
        doubt: What `doubt_about_rows` said.
        screen: Runs the trial in a worker, if the model may crash.
    """
    assert dataset.given is not None
    table = take(dataset.given.table, np.array(dataset.row_ids), dataset.given.features)
    trial = partial(_gaps, GivenRows(table, dataset.rows, TableKind.of(table)))
    gaps = run_trial(trial, model, screen)
    if gaps is not None and gaps.any():
        raise InputError(
            f"For {np.count_nonzero(gaps):,} of the {len(gaps):,} rows to explain, first row_id "
            f"{dataset.row_ids[np.flatnonzero(gaps)[0]]}, the model's output differs by up to "
            f"{gaps.max():.3g} between your own table and one that is held as the training data is: {doubt}. "
            "Give the training data and these rows alike, and as the model gets them in use."
        )


def _gaps(given: GivenRows, model: Model) -> Floats:
    model = model.as_given
    if model.form.real_dtypes:  # each row is narrowed by itself
        return output_gaps(given, model, model.predict)
    # Together, since one gap among integer codes has made floats of them all in the user's table too.
    return output_gaps(given, model, lambda rows: model.numbers(model.model_input(rows)))


def _has_other_widths(model: Model, given: UsersTable) -> bool:
    own = zip(input_columns(model.columns), given.dtypes(), strict=True)
    dtypes = {column.name: dtype for column, dtype in own if column.categories is None}
    if model.form.real_dtypes:
        return any(dtypes[name] != dtype for name, dtype in model.form.real_dtypes.items())
    return any(dtype.kind == "f" and dtype.itemsize < 8 for dtype in dtypes.values())


def _may_have_other_gaps(dataset: Dataset, given: UsersTable) -> bool:
    """Whether a category is missing. A DataFrame can spell that otherwise only as an object."""
    with_gaps = [
        column
        for j, column in enumerate(dataset.columns)
        if None in column.codes and (dataset.rows[:, j] == column.codes[None]).any()
    ]
    if not with_gaps:
        return False
    if not isinstance(given.table, pd.DataFrame) or any(column.gap_is_none for column in with_gaps):
        return True
    return any(map(pd.api.types.is_object_dtype, given.dtypes()))
