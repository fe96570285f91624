"""Stock lime's explainers for one data set, and the statistics and bins that they hold."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from lime import discretize
from lime.lime_tabular import LimeTabularExplainer
from scipy.special import ndtr

from limesweep.methods.distribution import SamplingDistribution
from limesweep.methods.missing import MissingAwareDiscretizer, missing_condition
from limesweep.records import Bin, Floats, Ints
from limesweep.settings import Discretizer, Setting, Task

_DISCRETIZERS = {
    "quartile": discretize.QuartileDiscretizer,
    "decile": discretize.DecileDiscretizer,
    "entropy": discretize.EntropyDiscretizer,
}


@dataclass
class LimeStatistics:
    """The training data, and what lime learns from it under each discretizer. No row to explain is needed."""

    task: Task
    names: list[str]
    categorical: list[int]
    train: Floats
    classes: Ints | None  # of the training rows, for the entropy discretizer
    _fitted: dict[tuple[Discretizer, bool], LimeTabularExplainer] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_fitted": {}}  # lime's explainers cannot be pickled

    def explainer(self, setting: Setting, *, row_has_gaps: bool) -> LimeTabularExplainer:
        """An explainer with this setting and a random state of its own. The slow fitting is shared."""
        assert setting.discretizer
        explainer = copy.copy(self._fit(setting.discretizer, row_has_gaps))
        explainer.feature_selection = setting.feature_selection
        explainer.sample_around_instance = setting.sample_around_instance
        explainer.base, explainer.discretizer = copy.copy(explainer.base), copy.copy(explainer.discretizer)
        explainer.base.kernel_fn = partial(explainer.base.kernel_fn, kernel_width=setting.kernel_width)
        random_state = np.random.RandomState()
        for part in filter(None, (explainer, explainer.base, explainer.discretizer)):
            part.random_state = random_state
        return explainer

    def first_state(self, discretizer: Discretizer, seed: int) -> Any:
        """The random state of a new explainer. Only the entropy discretizer draws from it while fitting."""
        random_state = np.random.RandomState(seed)
        if discretizer == "entropy":
            # How much it draws depends on the columns alone, so two rows tell.
            stand_in = np.nan_to_num(self.train[:2])
            classes = np.arange(len(stand_in))
            _DISCRETIZERS[discretizer](stand_in, self.categorical, self.names, classes, random_state)
        return random_state.get_state()

    def distribution(self, discretizer: Discretizer) -> SamplingDistribution:
        fitted = self._fit(discretizer)
        mean, scale = fitted.scaler.mean_, fitted.scaler.scale_
        features = range(len(self.names))
        levels = [_levels(fitted, feature) for feature in features]
        share, code, value, mended, spread, below, within = np.ascontiguousarray(np.hstack(levels))
        ends = fitted.discretizer.maxs if fitted.discretizer else {}
        counts = np.array([len(ends.get(feature, ())) for feature in features])
        tops = np.full((len(features), max(counts.max() - 1, 0)), np.inf)
        for feature, highs in ends.items():
            tops[feature, : len(highs) - 1] = highs[:-1]
        return SamplingDistribution(
            discretized=discretizer != "none",
            seeds_taken=len(self._numeric) if discretizer == "entropy" else 0,
            indicator=np.isin(features, fitted.categorical_features),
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

    def bins(self, discretizer: Discretizer) -> Iterator[Bin]:
        """Every numeric feature's bins, with the one for missing cells last."""
        fitted = self._fit(discretizer)
        for feature in self._numeric if fitted.discretizer else ():
            lows, highs = fitted.discretizer.mins[feature], fitted.discretizer.maxs[feature]
            conditions = [
                *fitted.discretizer.names[feature][: len(lows)],
                missing_condition(self.names[feature]),
            ]
            ends = zip([None, *lows[1:], None], [*highs[:-1], None, None], strict=True)
            flat = [
                b
                for b in fitted.feature_values[feature]
                if b < len(lows) and lows[int(b)] == highs[int(b)] != 0
            ]
            for number, (low, high) in enumerate(ends):
                yield Bin(discretizer, feature, number, low, high, conditions[number], number in flat)

    @cached_property
    def _train_has_gaps(self) -> bool:
        return bool(np.isnan(self.train).any())

    @property
    def _numeric(self) -> list[int]:
        return sorted(set(range(len(self.names))) - set(self.categorical))

    def _fit(self, discretizer: Discretizer, row_has_gaps: bool = False) -> LimeTabularExplainer:
        gaps = discretizer != "none" and (row_has_gaps or self._train_has_gaps)
        if (discretizer, gaps) not in self._fitted:
            random_state = np.random.RandomState(0)  # each job sets its state
            bins: Any = discretizer
            if gaps:
                bins = MissingAwareDiscretizer(
                    _DISCRETIZERS[discretizer],
                    self.train,
                    self._numeric,
                    self.names,
                    self.classes,
                    random_state,
                )
            self._fitted[discretizer, gaps] = LimeTabularExplainer(
                self.train,
                mode=self.task,
                training_labels=self.classes,
                feature_names=self.names,
                categorical_features=self.categorical,
                discretize_continuous=discretizer != "none",
                discretizer=bins,
                random_state=random_state,
            )
        return self._fitted[discretizer, gaps]


def _levels(fitted: LimeTabularExplainer, feature: int) -> Floats:
    """One feature's part of a SamplingDistribution's level arrays, as (7, levels)."""
    if feature not in fitted.feature_values:
        return np.empty((7, 0))
    codes = np.array(fitted.feature_values[feature])
    share = np.cumsum(fitted.feature_frequencies[feature])
    value = mended = codes
    spread = below = within = np.zeros_like(codes)
    if (bins := fitted.discretizer) and feature in bins.means:
        mean, std, lowest, highest = (
            np.append(statistic[feature], np.nan)[codes.astype(int)]  # NaN is the missing bin's
            for statistic in (bins.means, bins.stds, bins.mins, bins.maxs)
        )
        low, high = (lowest - mean) / std, (highest - mean) / std
        # For a bin whose ends are equal, lime hands the model the standardised end, not the value.
        value, spread = np.where(low < high, mean, low), np.where(low < high, std, 0.0)
        mended = np.where(low < high, mean, lowest)
        below, within = ndtr(low), ndtr(high) - ndtr(low)
    return np.array([share / share[-1], codes, value, mended, spread, below, within])
