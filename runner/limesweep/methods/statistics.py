"""What lime learns from the training data, computed without lime and equal to its own to the bit."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
from joblib import cpu_count
from scipy.special import ndtr

from limesweep.methods.bins import FeatureBins, fit_bins
from limesweep.methods.distribution import SamplingDistribution
from limesweep.records import Bin, Floats, Ints
from limesweep.settings import Discretizer, Task


@dataclass
class LimeStatistics:
    """The training data, and what lime learns from it under each discretizer. No row to explain is needed."""

    task: Task
    names: list[str]
    categorical: list[int]
    train: Floats
    classes: Ints | None  # of the training rows, for the entropy discretizer
    _bins: dict[Discretizer, dict[int, FeatureBins]] = field(default_factory=dict)
    _distributions: dict[Discretizer, SamplingDistribution] = field(default_factory=dict)

    @property
    def numeric(self) -> list[int]:
        return sorted(set(range(len(self.names))) - set(self.categorical))

    def distribution(self, discretizer: Discretizer) -> SamplingDistribution:
        if discretizer not in self._distributions:
            self._distributions[discretizer] = self._new_distribution(discretizer)
        return self._distributions[discretizer]

    def bins(self, discretizer: Discretizer) -> Iterator[Bin]:
        """Every numeric feature's bins, with the one for missing cells last."""
        for feature, bins in self._bins_by_feature(discretizer).items():
            cuts, lows, highs = bins.ends[1:-1].tolist(), bins.ends[:-1], bins.ends[1:]
            as_zero = (lows == highs) & (lows != 0) & (bins.counts[:-1] > 0)
            described = [None, *cuts, None], [*cuts, None, None], bins.conditions(self.names[feature])
            for number, fields in enumerate(zip(*described, [*as_zero.tolist(), False], strict=True)):
                yield Bin(discretizer, feature, number, *fields)

    def _column(self, feature: int) -> Floats:
        return np.ascontiguousarray(self.train[:, feature])

    def _bins_by_feature(self, discretizer: Discretizer) -> dict[int, FeatureBins]:
        if discretizer not in self._bins:
            features = self.numeric if discretizer != "none" else []
            with ThreadPoolExecutor(cpu_count()) as pool:
                fitted = pool.map(lambda at: fit_bins(discretizer, self._column(at), self.classes), features)
                self._bins[discretizer] = dict(zip(features, fitted, strict=True))
        return self._bins[discretizer]

    def _new_distribution(self, discretizer: Discretizer) -> SamplingDistribution:
        binned, n_features = self._bins_by_feature(discretizer), len(self.names)
        indicator = np.isin(range(n_features), [*self.categorical, *binned])
        mean, scale = np.zeros(n_features), np.ones(n_features)
        if not indicator.all():
            from sklearn.preprocessing import StandardScaler  # slow to import

            scaler = StandardScaler().fit(self.train)
            mean, scale = np.where(indicator, mean, scaler.mean_), np.where(indicator, scale, scaler.scale_)
        levels = [
            _levels(self._column(feature), binned.get(feature)) if indicator[feature] else np.empty((7, 0))
            for feature in range(n_features)
        ]
        share, code, value, mended, spread, below, within = np.ascontiguousarray(np.hstack(levels))
        counts = np.array([len(binned[f].ends) - 1 if f in binned else 0 for f in range(n_features)])
        tops = np.full((n_features, max(counts.max() - 1, 0)), np.inf)
        for feature, bins in binned.items():
            tops[feature, : counts[feature] - 1] = bins.ends[1:-1]
        return SamplingDistribution(
            discretized=discretizer != "none",
            seeds_taken=len(binned) if discretizer == "entropy" else 0,
            indicator=indicator,
            mean=mean,
            scale=scale,
            bin_counts=counts,
            bin_tops=tops,
            first_level=np.cumsum([0, *(level.shape[1] for level in levels)]),
            cumulative_share=share,
            code=code,
            value=value,
            mended_value=mended,
            spread=spread,
            mass_below=below,
            mass_within=within,
        )


def _levels(column: Floats, bins: FeatureBins | None) -> Floats:
    """A category's or a binned number's part of a SamplingDistribution's level arrays, as (7, levels)."""
    if bins is None:
        codes, counts = np.unique(column, return_counts=True)
        value = mended = codes
        spread = below = within = np.zeros_like(codes)
    else:
        seen = np.flatnonzero(bins.counts)
        codes = seen.astype(float)
        counts, (mean, std) = bins.counts[seen], bins.means_and_stds(column)[:, seen]
        lowest, highest = bins.ends[seen], np.append(bins.ends, np.nan)[seen + 1]
        low, high = (lowest - mean) / std, (highest - mean) / std  # NaN for the bin of missing cells
        # For a bin whose ends are equal, lime hands the model the standardised end, not the value.
        value, spread = np.where(low < high, mean, low), np.where(low < high, std, 0.0)
        mended = np.where(low == high, lowest, mean)
        below, within = ndtr(low), ndtr(high) - ndtr(low)
    share = np.cumsum(counts / len(column))
    return np.array([share / share[-1], codes, value, mended, spread, below, within])
