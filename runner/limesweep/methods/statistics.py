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
    """The training data, and what lime learns from it under each discretizer. No row to explain is needed.

    Attributes:
        task: The model's task.
        names: The features' names.
        categorical: The numbers of the features that are categories.
        train: (rows, features) The encoded training data.
        classes: (rows,) Its classes, for the entropy discretizer.
    """

    task: Task
    names: list[str]
    categorical: list[int]
    train: Floats
    classes: Ints | None
    _bins: dict[Discretizer, dict[int, FeatureBins]] = field(default_factory=dict)
    _distributions: dict[Discretizer, SamplingDistribution] = field(default_factory=dict)

    @property
    def numeric(self) -> list[int]:
        """The numbers of the features that are no categories."""
        return sorted(set(range(len(self.names))) - set(self.categorical))

    def distribution(self, discretizer: Discretizer) -> SamplingDistribution:
        """What lime draws from under `discretizer`. It is computed once."""
        if discretizer not in self._distributions:
            self._distributions[discretizer] = self._new_distribution(discretizer)
        return self._distributions[discretizer]

    def bins(self, discretizer: Discretizer) -> Iterator[Bin]:
        """Every numeric feature's bins under `discretizer`, with the one for missing cells last."""
        for feature, bins in self._bins_by_feature(discretizer).items():
            *conditions, when_missing = bins.conditions(self.names[feature])
            ends = bins.ends.tolist()
            open_ends = [None, *ends[1:-1], None]
            for number, condition in enumerate(conditions):
                has_one_value = ends[number] == ends[number + 1] and bool(bins.counts[number])
                as_zero = has_one_value and ends[number] != 0
                low, high = open_ends[number], open_ends[number + 1]
                yield Bin(discretizer, feature, number, low, high, condition, as_zero)
            yield Bin(discretizer, feature, len(conditions), None, None, when_missing, False)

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
        counts = np.zeros(n_features, np.int64)
        for feature, bins in binned.items():
            counts[feature] = len(bins.ends) - 1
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
