"""Stock lime's explainers for one data set. They learn their own statistics, and so check ours."""

import copy
from functools import cached_property, partial
from typing import Any

import numpy as np
from lime import discretize
from lime.lime_tabular import LimeTabularExplainer

from limesweep.methods.conditions import missing_condition
from limesweep.methods.lime.setting import LimeSetting
from limesweep.methods.statistics import LimeStatistics
from limesweep.records import Floats, Ints
from limesweep.settings import Discretizer

_DISCRETIZERS = {
    "quartile": discretize.QuartileDiscretizer,
    "decile": discretize.DecileDiscretizer,
    "entropy": discretize.EntropyDiscretizer,
}


class StockExplainers:
    """Fits one explainer for each discretizer, when it is first needed, and hands out copies.

    Args:
        statistics: Holds the training data, which is all that is read from it.
    """

    def __init__(self, statistics: LimeStatistics) -> None:
        self.statistics = statistics
        self._fitted: dict[tuple[Discretizer, bool], LimeTabularExplainer] = {}

    def explainer(self, setting: LimeSetting, *, row_has_gaps: bool) -> LimeTabularExplainer:
        """An explainer with a random state of its own. The slow fitting is shared.

        Args:
            setting: The options that it takes.
            row_has_gaps: Whether a row to explain may have a missing cell, which needs a bin.
        """
        explainer = copy.copy(self._fit(setting.discretizer, row_has_gaps))
        explainer.feature_selection = setting.feature_selection
        explainer.sample_around_instance = setting.sample_around_instance
        explainer.base, explainer.discretizer = copy.copy(explainer.base), copy.copy(explainer.discretizer)
        explainer.base.kernel_fn = partial(explainer.base.kernel_fn, kernel_width=setting.kernel_width)
        random_state = np.random.RandomState()
        explainer.random_state = explainer.base.random_state = random_state
        if explainer.discretizer is not None:
            explainer.discretizer.random_state = random_state
        return explainer

    def first_state(self, discretizer: Discretizer, seed: int) -> Any:
        """The random state of a new explainer with this `discretizer` and `seed`.

        Only the entropy discretizer draws from it while fitting.
        """
        data, random_state = self.statistics, np.random.RandomState(seed)
        if discretizer == "entropy":
            # How much it draws depends on the columns alone, so two rows tell.
            stand_in = np.nan_to_num(data.train[:2])
            classes = np.arange(len(stand_in))
            _DISCRETIZERS[discretizer](stand_in, data.categorical, data.names, classes, random_state)
        return random_state.get_state()

    @cached_property
    def _train_has_gaps(self) -> bool:
        return bool(np.isnan(self.statistics.train).any())

    def _fit(self, discretizer: Discretizer, row_has_gaps: bool) -> LimeTabularExplainer:
        data = self.statistics
        gaps = discretizer != "none" and (row_has_gaps or self._train_has_gaps)
        if (discretizer, gaps) not in self._fitted:
            random_state = np.random.RandomState(0)  # each job sets its state
            bins: Any = discretizer
            if gaps:
                bins = _MissingAwareDiscretizer(
                    _DISCRETIZERS[discretizer],
                    data.train,
                    data.numeric,
                    data.names,
                    data.classes,
                    random_state,
                )
            self._fitted[discretizer, gaps] = LimeTabularExplainer(
                data.train,
                mode=data.task,
                training_labels=data.classes,
                feature_names=data.names,
                categorical_features=data.categorical,
                discretize_continuous=discretizer != "none",
                discretizer=bins,
                random_state=random_state,
            )
        return self._fitted[discretizer, gaps]


class _MissingAwareDiscretizer(discretize.BaseDiscretizer):
    """Lime's own bins for the values that are present, and one more bin, drawn as NaN, for the rest."""

    def __init__(
        self,
        kind: type[discretize.BaseDiscretizer],
        train: Floats,
        numeric: list[int],
        names: list[str],
        classes: Ints | None,
        random_state: np.random.RandomState,
    ) -> None:
        self.random_state = random_state
        self.names, self.lambdas = {}, {}
        self.means, self.stds, self.mins, self.maxs = {}, {}, {}, {}
        for feature in numeric:
            present = ~np.isnan(train[:, feature])
            labels = None if classes is None else classes[present]
            column = kind(train[present, feature, None], [], [names[feature]], labels, random_state)
            self.means[feature], self.stds[feature] = column.means[0], column.stds[0]
            self.mins[feature], self.maxs[feature] = column.mins[0], column.maxs[0]
            self.names[feature] = [*column.names[0], missing_condition(names[feature])]
            self.lambdas[feature] = lambda values, column=column: np.where(
                np.isnan(values), len(column.means[0]), column.lambdas[0](values)
            )

    def get_undiscretize_values(self, feature: int, values: Ints) -> Floats:
        """Draw a value of `feature` from each of the bins in `values`."""
        drawn = np.full(len(values), np.nan)
        present = values < len(self.means[feature])
        drawn[present] = super().get_undiscretize_values(feature, values[present])
        return drawn
