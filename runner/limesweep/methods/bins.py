"""The bins that lime's discretizers make of a numeric feature, to the bit, without lime."""

from dataclasses import dataclass

import numpy as np

from limesweep.records import Floats, Ints
from limesweep.settings import Discretizer

SPLIT = " split"  # after a discretizer's name, it names the bins that `FeatureBins.split` makes

_PERCENTILES = {"quartile": range(25, 100, 25), "decile": range(10, 100, 10)}
_ENTROPY_DEPTH = 3
_STD_FLOOR = 1e-11  # lime adds it to each bin's


@dataclass(frozen=True)
class FeatureBins:
    """Bin `b` holds the values with `ends[b] < value <= ends[b + 1]`; the first holds its lower end too.

    Attributes:
        ends: (bins + 1,) From the least training value to the greatest.
        counts: (bins + 1,) The training rows in each bin, and then those where the value is missing.
    """

    ends: Floats
    counts: Ints

    def split(self, column: Floats) -> "FeatureBins | None":
        """These bins with a cut below the dominant value of the training `column`, or None if none is needed.

        If all of lime's cuts fall on one value, it cannot tell that value from any below it.
        """
        if len(self.ends) > 3 or self.ends[0] == self.ends[1]:
            return None
        lower = column[column < self.ends[1]]
        dominant = self.counts[0] - len(lower)
        if 2 * dominant <= self.counts[:-1].sum():
            return None
        return FeatureBins(
            np.insert(self.ends, 1, lower.max()), np.array([len(lower), dominant, *self.counts[1:]])
        )

    def means_and_stds(self, column: Floats) -> Floats:
        """Each bin's two statistics of the training `column`, as (2, bins + 1). NaN if it has no value."""
        numbers = np.zeros(len(column), np.uint8)  # numpy sorts bytes fastest
        numbers[np.isnan(column)] = len(self.ends) - 1
        for cut in self.ends[1:-1]:
            numbers += column > cut
        # Each bin's values keep their order, which decides how their sums round.
        groups = np.split(column[np.argsort(numbers, kind="stable")], np.cumsum(self.counts[:-1]))
        nothing = (np.nan, np.nan)
        return np.array(
            [(each.mean(), each.std() + _STD_FLOOR) if len(each) else nothing for each in groups]
        ).T


def fit_bins(discretizer: Discretizer, column: Floats, classes: Ints | None) -> FeatureBins:
    """The bins of one numeric feature.

    Args:
        discretizer: How to cut it. Not "none".
        column: Its training values, with NaN where one is missing.
        classes: The training rows' classes, which only "entropy" needs.
    """
    present = ~np.isnan(column)
    values = column if present.all() else column[present]
    if discretizer == "entropy":
        assert classes is not None
        cuts = np.unique(_entropy_cuts(values, classes[present]))
    else:
        cuts = np.unique(_percentiles(values, _PERCENTILES[discretizer]))
    up_to = [0, *(int(np.count_nonzero(values <= cut)) for cut in cuts), len(values), len(column)]
    return FeatureBins(np.array([values.min(), *cuts, values.max()]), np.diff(up_to))


def _percentiles(values: Floats, percents: range) -> Floats:
    """numpy sorts faster than it partitions. But sorting can change a zero's sign, which conditions show."""
    cuts: Floats = np.percentile(np.sort(values), percents, overwrite_input=True)
    return cuts if cuts.all() else np.percentile(values, percents)


def _entropy_cuts(values: Floats, classes: Ints) -> Floats:
    from sklearn.tree import DecisionTreeClassifier  # slow to import

    # With one feature to choose from, the seed changes nothing.
    tree = DecisionTreeClassifier(criterion="entropy", max_depth=_ENTROPY_DEPTH, random_state=0)
    nodes = tree.fit(values[:, None], classes).tree_
    cuts: Floats = nodes.threshold[nodes.children_left >= 0]
    return cuts if len(cuts) else np.median(values, keepdims=True)
