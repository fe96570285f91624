"""Trials on some of the user's real rows. A model that might crash meets them only in a worker.

Probes compare limesweep's input with itself. Only the user's own table shows what a model should answer.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from limesweep.data.dataset import input_columns
from limesweep.data.tables import GivenRows, take
from limesweep.models.model import Model, ProbeScreen, run_trial
from limesweep.models.probes import largest_finite, probe_outputs
from limesweep.records import Floats, Predict
from limesweep.text import listed

_NOTICEABLE = 1e-5  # of the largest output: more than any rounding


def with_real_dtypes(model: Model) -> Model:
    """Return the `model`, set to get real rows in the data's own float32 if that can change its output."""
    dtypes = {}
    for column in model.columns:
        if column.categories is None and str(column.own_type).startswith(("float", "int", "uint", "Float")):
            name = str(column.own_type).lower().removesuffix("[pyarrow]")
            dtypes[column.name] = "float32" if name == "float" else name
    if {"float32", "float16"}.isdisjoint(dtypes.values()) or not model.description.computes_columns:
        return model
    return replace(model, form=replace(model.form, real_dtypes=dtypes))


def difference_on(given: GivenRows, model: Model, screen: ProbeScreen | None) -> str | None:
    """Return how a model answers otherwise to rebuilt rows than to the user's own, or None if it doesn't.

    Args:
        given: Some training rows as the user gave them.
        model: The model, in the form to be tried.
        screen: Runs the trial in a worker, if the model may crash.
    """
    trial = partial(_difference, given)
    return run_trial(trial, model, screen)


def output_gaps(given: GivenRows, model: Model, rebuilt: Predict) -> Floats:
    """Return how far a model's outputs for each of the user's rows lie from limesweep's, or 0 for rounding.

    A row on which either side fails gets 0. So do all rows of a model that is not deterministic, which is
    refused for that.

    Args:
        given: The rows.
        model: The model.
        rebuilt: Gives its outputs for encoded rows. They may have a first class that its own lack.
    """

    def of_given(rows: Any) -> Floats:
        table = take(given.table, rows, model.form.order)
        if model.form.container == "frame" and isinstance(table, np.ndarray) and not given.kind:
            table = pd.DataFrame(table, columns=model.form.labels)
        outputs = model.numbers(table)
        return np.where(np.isnan(outputs), np.inf, outputs)  # since NaN stands for an error here

    gaps = np.zeros(len(given.encoded))
    rows: Any = np.arange(len(gaps))
    expected = probe_outputs(of_given, rows)
    answered = ~np.isnan(expected).any(axis=1)
    if not answered.any():  # the model needs its table mended, as when text is to be a `category`
        return gaps
    if not answered.all():  # both sides get the same batch
        rows = rows[answered]
        expected = probe_outputs(of_given, rows)
    found = probe_outputs(rebuilt, given.encoded[rows])[:, -expected.shape[1] :]
    rounding = _NOTICEABLE * largest_finite(expected)
    with np.errstate(invalid="ignore"):
        apart = np.abs(found - expected)
        gaps[rows] = np.where(apart > rounding, apart, 0).max(axis=1)
        if gaps.any() and (np.abs(probe_outputs(of_given, rows) - expected) > rounding).any():
            gaps[:] = 0
    return gaps


def _difference(given: GivenRows, model: Model) -> str | None:
    model = model.as_given
    gaps = output_gaps(given, model, lambda rows: model.numbers(model.model_input(rows)))
    if not largest_finite(gaps):
        return None
    return (
        f"For {np.count_nonzero(gaps):,} of {len(gaps):,} training rows, the model's output for your own "
        f"table differs, by up to {largest_finite(gaps):.3g}, from that for the table that limesweep "
        f"makes of them.{_suspects(model, given)} That table has its numbers as float64, one category for "
        "all gaps and for values that print alike, no index and, if it is sparse, no stored zeros. Let the "
        "model convert what it needs, or list codes under `categorical`."
    )


def _suspects(model: Model, given: GivenRows) -> str:
    """A sentence that names the columns whose values or types have changed, if any have."""
    rebuilt = model.model_input(given.encoded)
    if not isinstance(rebuilt, pd.DataFrame) or not isinstance(given.table, pd.DataFrame):
        return ""
    columns = input_columns(model.columns)
    changed = [
        columns[j].name
        for place, j in enumerate(model.form.order)
        if list(map(repr, rebuilt.iloc[:, place])) != list(map(repr, given.table.iloc[:, j]))
    ]
    return f" The two differ in {listed(changed)}." if changed else ""
