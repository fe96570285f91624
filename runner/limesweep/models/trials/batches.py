"""Checking that a model's output for a row depends on that row alone.

The engines batch their samples otherwise than lime does, and share them between rows.
"""

from dataclasses import replace

import numpy as np

from limesweep.data.dataset import input_columns
from limesweep.errors import InputError
from limesweep.models.matching import with_categories
from limesweep.models.model import Model
from limesweep.models.probes import N_FIRST, beside_rows, groups, largest_finite, probe_outputs

_FLOAT64_ROUNDING, _FLOAT32_ROUNDING = 1e-12, 1e-4  # shares of the largest output
_TRIED_ALONE = 8


def independent_of_batches(model: Model) -> Model:
    """Return the model with its precision known, and in a form in which its rows do not affect each other.

    Args:
        model: A model with its probes. It is refused if there is no such form.
    """
    gap, failed = _largest_gap(model)
    if gap > _FLOAT32_ROUNDING or failed:
        typed = _with_fixed_categories(model)
        if typed is not None:
            typed_gap, typed_failed = _largest_gap(typed)
            if typed_gap <= _FLOAT32_ROUNDING and not typed_failed:
                model, gap = typed, typed_gap
    if gap > _FLOAT32_ROUNDING and model.description.runs_own_code:
        raise InputError(
            "The model's output for a row depends on the other rows in its batch, or is not deterministic: "
            f"it moved by {gap:.2g} of the largest output. Encode, scale and fill in as training learnt to, "
            "not with get_dummies, factorize or the batch's own mean, and turn off any dropout."
        )
    # A network may return float64 and compute in float32. Its rounding then depends on a row's batch.
    if _FLOAT64_ROUNDING < gap <= _FLOAT32_ROUNDING and not model.float32:
        return replace(model, float32=True)
    return model


def _largest_gap(model: Model) -> tuple[float, bool]:
    """How far outputs move between a large batch and small ones, and whether a group fails only alone."""
    assert model.probes is not None
    batches = [slice(i, i + 1) for i in range(_TRIED_ALONE)]
    if model.description.runs_own_code:
        together = model.fingerprint.outputs
        with_gaps = slice(N_FIRST - _TRIED_ALONE, N_FIRST)
        batches += [with_gaps, *groups(model.columns)]
    else:
        together = probe_outputs(model.predict, model.probes[:N_FIRST])
    usual = largest_finite(together[:N_FIRST])
    gap, failed = 0.0, False
    for batch in batches:
        expected = together[batch]
        if len(expected) == 0 or not np.isfinite(expected).all():
            continue
        try:
            moved = largest_finite(model.predict(model.probes[batch]) - expected)
        except Exception:
            if len(expected) > 1:
                failed = True
            continue
        if moved > 0:
            gap = max(gap, moved / max(usual, largest_finite(expected), moved))
    return gap, failed


def _with_fixed_categories(model: Model) -> Model | None:
    """The model with its text as `category` columns, of which get_dummies makes the same in every batch.

    None if that would change anything for a batch like lime's.
    """
    assert model.probes is not None
    columns = input_columns(model.columns)
    texts = [column for column in columns if column.holds_text]
    if model.form.container != "frame" or not texts:
        return None
    typed = replace(model, form=with_categories(model.form, columns, texts))
    samples = model.probes[beside_rows(model.columns)]
    before = probe_outputs(model.predict, samples)
    after = probe_outputs(typed.predict, samples)
    if np.isfinite(before).any() and np.array_equal(before, after, equal_nan=True):
        return typed
    return None
