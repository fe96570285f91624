"""Fitting the surrogates of many rows and settings to one set of samples."""

from collections import defaultdict
from dataclasses import dataclass
from typing import get_args

import numpy as np

from limesweep.errors import quietly
from limesweep.methods.collect import Collector
from limesweep.methods.distribution import SamplingDistribution
from limesweep.methods.lime.kernels import ridge
from limesweep.methods.lime.kernels.moments import weighted_moments
from limesweep.methods.lime.options import LimeOptions
from limesweep.methods.protocol import Rows
from limesweep.records import Floats, Ints
from limesweep.settings import Metric

_GRAM_VALUES_AT_ONCE = 2**18


@dataclass(frozen=True)
class Neighbourhood:
    codes: Floats  # (features, samples)
    outputs: Floats  # (classes, samples)
    largest_outputs: Floats  # (classes,)


class Fitter:
    """Computes one Gram matrix for all the settings that have the same metric and width."""

    def __init__(
        self,
        settings: list[LimeOptions],
        distribution: SamplingDistribution,
        rows: Rows,
        collectors: list[Collector],
    ) -> None:
        self.settings, self.distribution, self.rows, self.collectors = (
            settings,
            distribution,
            rows,
            collectors,
        )
        self.grams_at_once = max(1, _GRAM_VALUES_AT_ONCE // (len(distribution.indicator) + 1) ** 2)
        self.kernels: dict[int, dict[float, list[int]]] = defaultdict(lambda: defaultdict(list))
        for number, setting in enumerate(settings):
            self.kernels[get_args(Metric).index(setting.distance_metric)][setting.kernel_width].append(number)

    def fit(self, neighbourhood: Neighbourhood, positions: range) -> None:
        for metric, by_width in self.kernels.items():
            for first in range(0, len(by_width), self.grams_at_once):
                widths = list(by_width)[first : first + self.grams_at_once]
                step = self.grams_at_once // len(widths)
                for start in range(0, len(positions), step):
                    self._fit_block(neighbourhood, positions[start : start + step], metric, widths)

    def _fit_block(
        self,
        neighbourhood: Neighbourhood,
        positions: range,
        metric: int,
        widths: list[float],
    ) -> None:
        block = slice(positions.start, positions.stop)
        codes, outputs, labels = (
            self.distribution.codes(self.rows.values[block]),
            self.rows.outputs[block],
            self.rows.labels[block],
        )
        points = np.where(self.distribution.indicator, 1.0, codes)
        largest = np.maximum(neighbourhood.largest_outputs[labels], np.abs(outputs))
        moments = weighted_moments(
            neighbourhood.codes,
            neighbourhood.outputs,
            self.distribution.indicator,
            self.settings[0].around_row,
            codes,
            outputs,
            labels,
            metric,
            np.array(widths),
        )
        for width, scatter, offsets, masses in zip(widths, *moments, strict=True):
            for number in self.kernels[metric][width]:
                setting, into = self.settings[number], self.collectors[number].slots(positions)
                _select(setting, scatter, points, into.features, into.lengths)
                ridge.fit_ridge(
                    scatter,
                    offsets,
                    points,
                    outputs,
                    setting.ridge_alpha,
                    into.lengths,
                    into.features,
                    into.weights,
                    into.diagnostics,
                )
                into.diagnostics[:, 3:] = masses
                into.largest_outputs[:] = largest


def _select(setting: LimeOptions, scatter: Floats, points: Floats, chosen: Ints, lengths: Ints) -> None:
    lengths[:] = chosen.shape[1]
    if setting.selection == "lasso_path":
        _select_on_lasso_path(setting, scatter, chosen, lengths)
    elif chosen.shape[1] == points.shape[1]:
        chosen[:] = np.arange(chosen.shape[1])
    elif setting.selection == "forward_selection":
        ridge.select_forward(scatter, chosen)
    else:
        ridge.select_highest_weights(scatter, points, chosen)


def _select_on_lasso_path(setting: LimeOptions, scatter: Floats, chosen: Ints, lengths: Ints) -> None:
    """The last point on the path with few enough features; all of them if the path never starts."""
    from sklearn.linear_model import lars_path_gram  # slow to import, and rarely needed

    with quietly():  # degenerate paths, which lime follows just the same
        for row, gram in enumerate(scatter):
            path = lars_path_gram.__wrapped__(
                gram[:-1, -1].copy(), gram[:-1, :-1].copy(), n_samples=setting.num_samples, method="lasso"
            )[2]
            active = path.T[1:] != 0
            short_enough = np.flatnonzero(active.sum(axis=1) <= setting.num_features)
            step = short_enough[-1] if len(short_enough) else 0
            features = np.flatnonzero(active[step]) if len(active) else np.arange(len(gram) - 1)
            chosen[row, : len(features)], lengths[row] = features, len(features)
