"""A lime discretizer for numbers with missing cells."""

import numpy as np
from lime.discretize import BaseDiscretizer

from limesweep.records import Floats, Ints

_STATISTICS = ("means", "stds", "mins", "maxs")


def missing_condition(name: str) -> str:
    return f"{name} is missing"


class MissingAwareDiscretizer(BaseDiscretizer):
    """Lime's own bins for the values that are present, and one more bin, drawn as NaN, for the rest."""

    def __init__(
        self,
        kind: type[BaseDiscretizer],
        train: Floats,
        numeric: list[int],
        names: list[str],
        classes: Ints | None,
        random_state: np.random.RandomState,
    ) -> None:
        self.random_state = random_state
        self.__dict__.update({name: {} for name in ("names", "lambdas", *_STATISTICS)})
        for feature in numeric:
            present = ~np.isnan(train[:, feature])
            labels = None if classes is None else classes[present]
            column = kind(train[present, feature, None], [], [names[feature]], labels, random_state)
            for statistic in _STATISTICS:
                getattr(self, statistic)[feature] = getattr(column, statistic)[0]
            self.names[feature] = [*column.names[0], missing_condition(names[feature])]
            self.lambdas[feature] = lambda values, column=column: np.where(
                np.isnan(values), len(column.means[0]), column.lambdas[0](values)
            )

    def get_undiscretize_values(self, feature: int, values: Ints) -> Floats:
        drawn = np.full(len(values), np.nan)
        present = values < len(self.means[feature])
        drawn[present] = super().get_undiscretize_values(feature, values[present])
        return drawn
