"""Refusing a file's column where the model's answer rests on a unit that the file does not hold."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from limesweep.errors import InputError
from limesweep.models.model import Model
from limesweep.models.probes import N_FIRST
from limesweep.records import FLOAT32_TOLERANCE


def check_units(model: Model) -> None:
    """Refuse a file's percentages or dates if the model may have learnt them in another unit.

    Args:
        model: A model that answers some of its probes.
    """
    if model.form.container == "codes":
        return
    for j, column in enumerate(model.columns):
        if column.format is None or column.categories is not None:
            continue
        if "%" in column.format.units and not model.description.is_function:
            raise InputError(
                f"Column {column.name!r} holds percentages, and the model may have learnt 12% as 12 or as "
                "0.12. Save the column as the plain numbers that it was trained on."
            )
        if column.is_date and _counts_ticks(model, j):
            raise InputError(
                f"The model turns the dates of {column.name!r} into numbers, whose unit depends on their "
                "dtype in training. Give the data as a DataFrame or a Parquet file, with that dtype."
            )


def _counts_ticks(model: Model, j: int) -> bool:
    """Return whether the outputs depend on the time unit of date column `j`, as a scaler's do."""
    assert model.probes is not None
    samples, columns = model.probes[:N_FIRST].copy(), list(model.columns)
    samples = samples[~np.isnan(samples).any(axis=1)]
    samples[:, j] = np.floor(samples[:, j])
    with suppress(Exception):
        usual = model.predict(samples)
        rounding = FLOAT32_TOLERANCE * np.nanmax(np.abs(usual))
        for unit in ("[s", "[ns"):  # a tree may see no difference in one direction
            columns[j] = replace(columns[j], dtype=model.columns[j].dtype.replace("[us", unit))
            if (np.abs(replace(model, columns=tuple(columns)).predict(samples) - usual) > rounding).any():
                return True
    return False
