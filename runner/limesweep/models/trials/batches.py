"""Checking that a model's output for a row depends on that row alone.

The engines batch their samples otherwise than lime does, and share them between rows.
"""

from dataclasses import replace

import numpy as np

from limesweep.data.dataset import input_columns
from limesweep.errors import InputError
from limesweep.models.matching import with_categories
from limesweep.models.model import Model
from limesweep.models.probes import N_FIRST, beside_rows, groups, probe_outputs
from limesweep.records import Floats

_FLOAT64_ROUNDING, _FLOAT32_ROUNDING = 1e-12, 1e-4  # shares of the largest output
_TRIED_ALONE = 8


def independent_of_batches(model: Model) -> Model:
    """The model with its precision known, and in a form in which its rows do not affect each other."""
    gap, failed = _largest_gap(model)
    if (gap > _FLOAT32_ROUNDING or failed) and (typed := _with_fixed_categories(model)):
        typed_gap, typed_failed = _largest_gap(typed)
        if typed_gap <= _FLOAT32_ROUNDING and not typed_failed:
            model, gap = typed, typed_gap
    if gap > _FLOAT32_ROUNDING and model.may_crash:
        raise InputError(
            "The model's output for a row depends on the other rows in its batch, or is not deterministic: "
            f"it moved by {gap:.2g} of the largest output. Encode, scale and fill in as training learnt to, "
            "not with get_dummies, factorize or the batch's own mean, and turn off any dropout."
        )
    # A network may return float64 and compute in float32. Its rounding then depends on a row's batch.
    rounds = _FLOAT64_ROUNDING < gap <= _FLOAT32_ROUNDING
    return replace(model, float32=True) if rounds and not model.float32 else model


def _largest_gap(model: Model) -> tuple[float, bool]:
    """Between probes in a large batch and in small ones, and whether a group fails only when it is alone."""
    assert model.probes is not None
    parts = [slice(i, i + 1) for i in range(_TRIED_ALONE)]
    if model.may_crash:
        together = model.fingerprint.outputs
        parts += [slice(N_FIRST - _TRIED_ALONE, N_FIRST), *groups(model.columns)]  # the first has gaps
    else:
        together = probe_outputs(model.predict, model.probes[:N_FIRST])
    gap, failed, usual = 0.0, False, _largest(together[:N_FIRST])
    for part in parts:
        if np.isfinite(expected := together[part]).all() and len(expected):
            try:
                moved = _largest(model.predict(model.probes[part]) - expected)
                gap = max(gap, moved and moved / max(usual, _largest(expected), moved))
            except Exception:
                failed |= len(expected) > 1
    return gap, failed


def _with_fixed_categories(model: Model) -> Model | None:
    """With the `category` dtype, get_dummies makes the same columns of every batch.

    That is only used if it changes nothing for a batch like lime's.
    """
    assert model.probes is not None
    columns = input_columns(model.columns)
    texts = [column for column in columns if column.holds_text]
    if model.form.container != "frame" or not texts:
        return None
    typed = replace(model, form=with_categories(model.form, columns, texts))
    samples = model.probes[beside_rows(model.columns)]
    before, after = (probe_outputs(each.predict, samples) for each in (model, typed))
    return typed if np.isfinite(before).any() and np.array_equal(before, after, equal_nan=True) else None


def _largest(values: Floats) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))
