"""LIME's limit in closed form, from stock lime's own statistics, for models that are sums of products.

If f is a sum of terms and each term a product of one factor for each feature, then under independent
features a feature's weight is the sum over terms of its factor's weight times the other factors' means.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from lime.lime_tabular import LimeTabularExplainer
from scipy.stats import norm, truncnorm
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from limesweep.methods.converged import Converged
from limesweep.methods.converged.setting import ConvergedSetting
from limesweep.methods.lime.explainers import StockExplainers
from limesweep.methods.protocol import Rows
from limesweep.methods.statistics import LimeStatistics
from limesweep.problem.request import request_from_objects
from limesweep.records import Batch
from limesweep.trees.convert.conversion import to_forest
from limesweep.trees.scorer import TreeScorer


class Polynomial:
    """A sum of products of distinct features: {(0,): 2.0, (1, 3): -1.0} is 2 x0 - x1 x3."""

    def __init__(self, terms):
        self.terms, self.coefficients = list(terms), np.array(list(terms.values()))

    def predict(self, samples):
        outputs = np.zeros(len(samples))
        for term, coefficient in zip(self.terms, self.coefficients, strict=True):
            outputs += coefficient * samples[:, term].prod(axis=1)
        return outputs[:, None]

    def factor_means(self, feature, law):
        return np.where([feature in term for term in self.terms], law.mean(), 1.0)

    def factor_slopes(self, feature, law):
        return np.where([feature in term for term in self.terms], law.std(), 0.0)


class Leaves:
    """One output of a scikit-learn forest, as a sum over its leaves."""

    def __init__(self, forest, label=0):
        leaves, size = [], forest.n_features_in_
        for tree in (estimator.tree_ for estimator in forest.estimators_):
            waiting = [(0, np.array([[-np.inf] * size, [np.inf] * size, [1.0] * size]))]
            while waiting:
                node, box = waiting.pop()
                if tree.children_left[node] < 0:
                    leaves.append((tree.value[node, 0, label] / len(forest.estimators_), box))
                    continue
                left, right, feature = box.copy(), box.copy(), tree.feature[node]
                left[1, feature] = min(left[1, feature], tree.threshold[node])
                right[0, feature] = max(right[0, feature], tree.threshold[node])
                (right if tree.missing_go_to_left[node] else left)[2, feature] = 0
                waiting += [(tree.children_left[node], left), (tree.children_right[node], right)]
        self.coefficients = np.array([value for value, _ in leaves])
        self.lows, self.highs, self.takes_missing = np.stack([box for _, box in leaves], axis=2)
        self.highs = np.maximum(self.lows, self.highs)  # a leaf may be for missing values alone

    def factor_means(self, feature, law):
        low, high = self.lows[feature], self.highs[feature]
        if isinstance(law, Point):
            value = np.float32(law.value)
            return self.takes_missing[feature] if np.isnan(value) else 1.0 * ((low < value) & (value <= high))
        ends, where = np.unique([low, high], return_inverse=True)
        return np.diff(law.cdf(ends)[where], axis=0)[0]

    def factor_slopes(self, feature, law):
        """The covariance with the standard normal behind `law`."""
        return (law.pdf(self.lows[feature]) - law.pdf(self.highs[feature])) * law.std()


class Point(NamedTuple):
    value: float

    def mean(self):
        return self.value


class Limit(NamedTuple):
    weights: np.ndarray
    inputs: np.ndarray  # the surrogate's, at the row
    variances: np.ndarray  # of the surrogate's inputs

    def scores(self, selection):
        """What the selection method takes the largest of."""
        factors = {"highest_weights": self.inputs, "forward_selection": self.variances**0.5, "none": 1}
        return np.abs(self.weights * factors.get(selection, self.variances))


class Oracle:
    def __init__(self, model, lime: LimeTabularExplainer):
        self.model, self.lime = model, lime
        self.by_level = {
            feature: np.array([model.factor_means(feature, self._law(feature, code)) for code in codes])
            for feature, codes in lime.feature_values.items()
        }

    def _law(self, feature, code):
        bins = self.lime.discretizer
        if bins is None or feature not in bins.means:
            return Point(code)
        if code == len(bins.means[feature]):
            return Point(np.nan)
        low, high, mean, std = (
            each[feature][int(code)] for each in (bins.mins, bins.maxs, bins.means, bins.stds)
        )
        if low == high or std < 2e-11:
            return Point(mean)
        return truncnorm((low - mean) / std, (high - mean) / std, mean, std)

    def limit(self, row, width, around_row):
        lime, model = self.lime, self.model
        codes = lime.discretizer.discretize(row) if lime.discretizer else row
        means, slopes, inputs, variances = [], [], np.ones(len(row)), np.zeros(len(row))
        for feature, code in enumerate(codes):
            if feature in self.by_level:
                own, shares = (
                    np.array(lime.feature_values[feature]) == code,
                    lime.feature_frequencies[feature],
                )
                levels, others = self.by_level[feature], shares * ~own
                like = levels[own][0] if own.any() else model.factor_means(feature, Point(row[feature]))
                unlike = others @ levels / others.sum() if others.any() else like
                masses = np.array([shares[own].sum(), others.sum() * np.exp(-0.5 / width**2)])
                masses /= masses.sum()
                means.append(masses[0] * like + masses[1] * unlike)
                slopes.append(like - unlike)
                variances[feature] = masses.prod()
            else:
                mean, scale = lime.scaler.mean_[feature], lime.scaler.scale_[feature]
                z = inputs[feature] = np.nan_to_num((code - mean) / scale)
                variance = variances[feature] = width**2 / (1 + width**2)
                law = norm(mean + scale * (z if around_row else z / (1 + width**2)), scale * variance**0.5)
                means.append(model.factor_means(feature, law))
                slopes.append(model.factor_slopes(feature, law) / variance**0.5)
        ones = [np.ones_like(means[0])]
        before, after = np.cumprod(ones + means[:-1], axis=0), np.cumprod(ones + means[:0:-1], axis=0)[::-1]
        return Limit((before * after * slopes) @ model.coefficients, inputs, variances)


def converged_setting(n_features, multiplier=1.0, **keys):
    return ConvergedSetting(kernel_multiplier=multiplier, **keys).completed(n_features)


@dataclass
class Case:
    """Training data, a model, and the output of it that is explained."""

    train: np.ndarray
    predict: object
    exact: object = None  # the same output as a Polynomial or as Leaves
    label: int = 0
    categorical: list = field(default_factory=list)

    def __post_init__(self):
        outputs = self.predict(self.train)
        task = "classification" if outputs.shape[1] > 1 else "regression"
        classes = (outputs[:, self.label] > np.median(outputs[:, self.label])).astype(int)
        names = [f"x{number}" for number in range(self.train.shape[1])]
        self.statistics = LimeStatistics(task, names, self.categorical, self.train, classes)

    def setting(self, multiplier=1.0, **keys):
        return converged_setting(self.train.shape[1], multiplier, **keys)

    def rows(self, values):
        labels = np.full(len(values), self.label)
        return Rows("per_row", values, labels, self.predict(values)[:, self.label], {})

    def outcome(self, setting, values, seed=1, prepared=None):
        prepared = prepared or Converged().prepare(self, [setting])
        return prepared.explain(Batch((setting,), seed, range(len(values))), self.rows(values), self.predict)

    def explain(self, setting, values, seed=1, prepared=None):
        outcome = self.outcome(setting, values, seed, prepared)
        assert outcome.errors == [{}]
        return outcome.explanations[0]

    def limits(self, setting, values):
        gaps = bool(np.isnan(values).any())
        oracle = Oracle(self.exact, StockExplainers(self.statistics).explainer(setting, row_has_gaps=gaps))
        return [oracle.limit(row, setting.kernel_width, setting.around_row) for row in values]


@dataclass
class Tally:
    """Listed entries against their limits."""

    entries: list = field(default_factory=list)  # error, standard error, settled, in the wrong order

    def add(self, lists, limits, setting):
        for row, limit in enumerate(limits):
            listed, scores = lists.features[row, : lists.lengths[row]], limit.scores(setting.selection)
            truth, largest = limit.weights[listed], np.abs(limit.weights).max()
            wrong = np.abs(truth) <= np.abs(np.append(truth[1:], -0.0))
            wrong[-1] = scores[listed[-1]] <= np.delete(scores, listed).max(initial=0)
            errors = np.abs(lists.weights[row, : len(listed)] - truth) / largest
            self.entries += zip(
                errors, lists.std_errors[row] / largest, lists.settled[row], wrong, strict=False
            )
        return self

    def shares(self):
        errors, std_errors, settled, wrong = np.array(self.entries).T
        noisy = std_errors > 1e-9  # the others are exact, up to rounding
        return Shares(
            within_2_percent=np.mean(errors <= 0.02),
            within_3_errors=np.mean(errors <= 3 * std_errors + 1e-9),
            within_1_error=np.mean(errors[noisy] <= std_errors[noisy]) if noisy.any() else np.nan,
            settled=settled.mean(),
            wrongly_settled=(settled * wrong).sum() / max(settled.sum(), 1),
        )


class Shares(NamedTuple):
    within_2_percent: float  # of the largest weight
    within_3_errors: float
    within_1_error: float  # two thirds if the standard errors are neither too small nor padded
    settled: float
    wrongly_settled: float  # of the settled


CATEGORICAL = [6, 7, 8]


def awkward_table(n_rows=1500):
    """Skewed, tied, flat and constant numbers, and categories that are rare or nearly constant."""
    rng = np.random.default_rng(5)
    return np.column_stack(
        [
            rng.normal(size=(n_rows, 2)),
            rng.lognormal(sigma=0.6, size=n_rows),
            rng.integers(0, 6, n_rows),
            np.maximum(rng.normal(size=n_rows), 0.5),  # its lowest bin has equal ends
            rng.uniform(-2, 2, n_rows),
            rng.choice(4, n_rows, p=[0.5, 0.3, 0.19, 0.01]),
            rng.random(n_rows) < 0.02,
            rng.integers(0, 2, n_rows),
            np.full(n_rows, 3.0),
        ]
    )


POLYNOMIAL = Polynomial(
    {
        (0,): 1.0,
        (1,): -0.6,
        (2,): 0.5,
        (3,): 0.2,
        (4,): 0.9,
        (6,): 0.4,
        (7,): -1.2,
        (0, 1): 0.7,
        (2, 8): -0.5,
        (3, 5, 6): 0.15,
    }
)


def polynomial_case():
    return Case(awkward_table(), POLYNOMIAL.predict, POLYNOMIAL, categorical=CATEGORICAL)


def forest_case(classes, trees=5, depth=6, gaps=False):
    """A regressor if `classes` is 0."""
    train = awkward_table()
    target = POLYNOMIAL.predict(train)[:, 0]
    if gaps:
        train[:, :3][np.random.default_rng(6).random((len(train), 3)) < (0.1, 0.002, 0)] = np.nan
    if classes:
        target = np.digitize(target, np.quantile(target, np.arange(1, classes) / classes))
    kind = RandomForestClassifier if classes else RandomForestRegressor
    forest = kind(trees, max_depth=depth, max_features=0.5, random_state=0).fit(train, target)
    label = max(classes - 1, 0)
    return Case(train, tree_kernel(forest, train), Leaves(forest, label), label, CATEGORICAL)


def tree_kernel(estimator, train):
    return TreeScorer(to_forest(request_from_objects(estimator, train, train[:1], name="test").build_model()))
