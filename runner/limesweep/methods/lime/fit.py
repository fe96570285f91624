"""Fitting the surrogates of many rows and settings to one set of samples."""

from collections import defaultdict
from collections.abc import Sequence
from typing import get_args

import numpy as np

from limesweep.methods.collect import Collector
from limesweep.methods.distribution import SamplingDistribution
from limesweep.methods.kernel_setting import Metric
from limesweep.methods.lime.kernels import lasso, mismatches, moments, ridge
from limesweep.methods.lime.sample import Neighbourhood
from limesweep.methods.lime.setting import LimeSetting
from limesweep.methods.protocol import Rows
from limesweep.records import Floats, Ints

_CACHED_VALUES = 2**18  # of the Gram matrices of the rows that are fitted together
_MOST_VALUES = 2**23  # of one row's, for the widths that share a pass over the samples


class Fitter:
    """Computes one Gram matrix for all the settings that have the same metric and width.

    Args:
        settings: Settings that share their samples.
        distribution: What the samples are drawn from.
        rows: The rows to explain.
        collectors: Get the lists, one for each setting.
    """

    def __init__(
        self,
        settings: Sequence[LimeSetting],
        distribution: SamplingDistribution,
        rows: Rows,
        collectors: list[Collector],
    ) -> None:
        self.settings, self.collectors = settings, collectors
        self.distribution, self.rows = distribution, rows
        self.gram_values = (len(distribution.indicator) + 1) ** 2
        # The settings' numbers, by the number of their metric and then by their width.
        self.kernels: dict[int, dict[float, list[int]]] = defaultdict(lambda: defaultdict(list))
        for number, setting in enumerate(settings):
            metric = get_args(Metric).index(setting.distance_metric)
            self.kernels[metric][setting.kernel_width].append(number)

    def fit(self, neighbourhood: Neighbourhood, positions: range) -> None:
        """Fit each setting to `neighbourhood` for the rows at `positions`, in blocks that stay in cache."""
        widths_at_once = max(1, _MOST_VALUES // self.gram_values)
        for metric, by_width in self.kernels.items():
            for first in range(0, len(by_width), widths_at_once):
                widths = list(by_width)[first : first + widths_at_once]
                step = max(1, _CACHED_VALUES // (self.gram_values * len(widths)))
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
        codes = self.distribution.codes(self.rows.values[block])
        outputs, labels = self.rows.outputs[block], self.rows.labels[block]
        indicator, all_widths = self.distribution.indicator, np.array(widths)
        points = np.where(indicator, 1.0, codes)
        origins = np.where(indicator | self.settings[0].around_row, points, 0.0)
        from_origins = points - origins
        if indicator.all():
            weights = moments.weights_by_mismatches(len(indicator), metric, all_widths)
            sums = mismatches.counted_sums(
                neighbourhood.digits, neighbourhood.outputs, codes, outputs, labels, weights
            )
        else:
            samples = neighbourhood.codes, neighbourhood.outputs
            sums = moments.weighted_sums(
                *samples, indicator, codes, origins, from_origins, outputs, labels, metric, all_widths
            )
        moments.centre(sums, origins, from_origins, metric, all_widths)
        largest = np.maximum(neighbourhood.largest_outputs[labels], np.abs(outputs))
        for width, scatter in zip(widths, sums, strict=True):
            for number in self.kernels[metric][width]:
                setting, into = self.settings[number], self.collectors[number].slots(positions)
                _select(setting, scatter, points, into.features, into.lengths)
                filled = into.lengths, into.features, into.weights, into.diagnostics
                ridge.fit_ridge(scatter, points, outputs, setting.ridge_alpha, *filled)
                into.largest_outputs[:] = largest


def _select(setting: LimeSetting, scatter: Floats, points: Floats, chosen: Ints, lengths: Ints) -> None:
    """Fill `chosen` and `lengths` by the setting's feature selection."""
    lengths[:] = chosen.shape[1]
    if setting.selection == "lasso_path":
        lasso.select_on_lasso_path(scatter, setting.num_samples, setting.num_features, chosen, lengths)
    elif chosen.shape[1] == points.shape[1]:
        chosen[:] = np.arange(chosen.shape[1])
    elif setting.selection == "forward_selection":
        ridge.select_forward(scatter, points.shape[1], chosen)
    else:
        ridge.select_highest_weights(scatter, points, chosen)
