"""What lime learns from the training data, computed without lime and equal to its own to the bit."""

import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
from joblib import cpu_count
from scipy.special import ndtr

from limesweep.methods.bins import SPLIT, FeatureBins, fit_bins
from limesweep.methods.conditions import conditions, missing_condition
from limesweep.methods.distribution import SamplingDistribution
from limesweep.records import Bin, Floats, Ints
from limesweep.settings import Discretizer, Setting, Task


@dataclass
class LimeStatistics:
    """The training data, and what lime learns from it under each discretizer. No row to explain is needed.

    Where lime leaves a dominant value in one bin with all lower ones, the *split* bins have a cut between.

    Attributes:
        task: The model's task.
        names: The features' names.
        categorical: The numbers of the features that are categories.
        train: (rows, features) The encoded training data.
        classes: (rows,) Its classes, for the entropy discretizer.
        dtypes: pandas' names for the features' types, by which dates are worded. Without, all are numbers.
    """

    task: Task
    names: list[str]
    categorical: list[int]
    train: Floats
    classes: Ints | None
    dtypes: Sequence[str] = ()
    _bins: dict[Discretizer, dict[int, FeatureBins]] = field(default_factory=dict)
    _distributions: dict[tuple[Discretizer, bool], SamplingDistribution] = field(default_factory=dict)

    @property
    def numeric(self) -> list[int]:
        """The numbers of the features that are no categories."""
        return sorted(set(range(len(self.names))) - set(self.categorical))

    def distribution(self, discretizer: Discretizer, *, split: bool = False) -> SamplingDistribution:
        """What lime draws from under `discretizer`, with its own bins or `split` ones, computed once."""
        split_bins = self._split(discretizer) if split else {}
        key = (discretizer, bool(split_bins))
        if key not in self._distributions:
            self._distributions[key] = self._new_distribution(discretizer, split_bins)
        return self._distributions[key]

    def bins(self, discretizer: Discretizer, *, split: bool = False) -> list[Bin]:
        """Every numeric feature's conditions under `discretizer`, for lime's bins or for `split` ones."""
        binned = self._bins_by_feature(discretizer) | (self._split(discretizer) if split else {})
        return list(self._worded(discretizer, binned))

    def split_bins(self, discretizer: Discretizer) -> list[Bin]:
        """The conditions of only those features whose bins under `discretizer` need a split."""
        return list(self._worded(discretizer + SPLIT, self._split(discretizer)))

    def bins_to_store(self, settings: Iterable[Setting]) -> list[Bin]:
        """Lime's bins and the split ones, for every discretizer of these `settings`."""
        discretizers = sorted({setting.get("discretizer") for setting in settings} - {None})
        return [each for name in discretizers for each in (*self.bins(name), *self.split_bins(name))]

    def _worded(self, name: str, binned: dict[int, FeatureBins]) -> Iterator[Bin]:
        """A record for each stretch that has one condition, and last the one for missing cells."""
        for feature, bins in binned.items():
            ends, dtype = bins.ends.tolist(), self.dtypes[feature] if self.dtypes else "float64"
            stretches = list(conditions(self.names[feature], dtype, ends))
            for number, (own, low, high, condition) in enumerate(stretches):
                as_zero = ends[own] == ends[own + 1] != 0 and bool(bins.counts[own])
                open_low, open_high = (None if math.isinf(end) else end for end in (low, high))
                yield Bin(name, feature, number, open_low, open_high, condition, as_zero)
            yield Bin(
                name, feature, len(stretches), None, None, missing_condition(self.names[feature]), False
            )

    def _split(self, discretizer: Discretizer) -> dict[int, FeatureBins]:
        single = {at: bins for at, bins in self._bins_by_feature(discretizer).items() if len(bins.ends) == 3}
        return {at: split for at, bins in single.items() if (split := bins.split(self._column(at)))}

    def _column(self, feature: int) -> Floats:
        return np.ascontiguousarray(self.train[:, feature])

    def _bins_by_feature(self, discretizer: Discretizer) -> dict[int, FeatureBins]:
        if discretizer not in self._bins:
            features = self.numeric if discretizer != "none" else []
            with ThreadPoolExecutor(cpu_count()) as pool:
                fitted = pool.map(lambda at: fit_bins(discretizer, self._column(at), self.classes), features)
                self._bins[discretizer] = dict(zip(features, fitted, strict=True))
        return self._bins[discretizer]

    def _new_distribution(
        self, discretizer: Discretizer, split: dict[int, FeatureBins]
    ) -> SamplingDistribution:
        binned, n_features = self._bins_by_feature(discretizer) | split, len(self.names)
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
        for feature, bins in split.items():  # the dominant value is drawn exactly, as a flag has to be
            _, _, _, mended, spread, _, _ = levels[feature]
            mended[1], spread[1] = bins.ends[2], 0.0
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
