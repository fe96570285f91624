"""Synthetic samples by whose outputs a model is checked and recognised."""

from contextlib import suppress

import numpy as np

from limesweep.data.dataset import Dataset
from limesweep.records import Floats, Predict

_N_PROBES = 64
_N_WITH_GAPS = 16  # the others are complete, so a model that cannot take gaps still answers most probes
_QUANTILES = np.linspace(0, 1, 9)


def probe_samples(dataset: Dataset) -> Floats:
    """Depends on the training data alone. Numbers lie between its octiles, so they are no row's own."""
    random = np.random.RandomState(0)
    probes = np.empty((_N_PROBES, len(dataset.columns)))
    for j, column in enumerate(dataset.columns):
        values = dataset.train[:, j]
        spread = (random.permutation(_N_PROBES) + random.uniform(0.05, 0.95, _N_PROBES)) / _N_PROBES
        if column.categories is None:
            present = values[~np.isnan(values)]
            probes[:, j] = np.interp(spread, _QUANTILES, np.quantile(present, _QUANTILES))
            gap = np.nan if len(present) < len(values) else None
        else:
            last = int(values.max())
            gap = last if column.categories[last] is None else None
            probes[:, j] = np.floor(spread * (last + (gap is None)))
        if gap is not None:
            probes[-_N_WITH_GAPS:, j][random.permutation(_N_WITH_GAPS)[: _N_WITH_GAPS // 2]] = gap
    return probes


def probe_outputs(predict: Predict, probes: Floats) -> Floats:
    """The model's outputs, with a row of NaN for each probe on which it raises."""
    with suppress(Exception):
        return predict(probes)
    answers = {}
    for i in range(len(probes)):
        with suppress(Exception):
            answers[i] = predict(probes[i : i + 1])[0]
    outputs = np.full((len(probes), max(map(len, answers.values()), default=1)), np.nan)
    for i, answer in answers.items():
        outputs[i, : len(answer)] = answer
    return outputs
