"""Exact Shapley values of a linear model: what a feature adds to the score, minus the mean of that."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from limesweep.records import Floats, Ints
from limesweep.trees.forest import Linear, Link
from limesweep.trees.margins import margin_matrix


@dataclass(frozen=True, eq=False)
class LinearShapley:
    """Explains rows against a background, of which it keeps only means. Threads may share it.

    Attributes:
        model: The linear model.
        matrix: (scores, outputs) What each of its scores adds to each output.
        of_column: The feature of each column.
        means: (terms, scores) The background's mean of each of the model's terms.
        baselines: (outputs,) The background's mean for each output.
    """

    model: Linear
    matrix: Floats
    of_column: Ints
    means: Floats
    baselines: Floats

    def values(self, rows: Floats, labels: Ints) -> Floats:
        """Return the Shapley values (rows, features). A row's result does not depend on the other rows.

        Args:
            rows: Encoded rows, with no category but those for which the model was converted.
            labels: The output to explain for each.
        """
        values, factors = np.zeros((len(rows), self.of_column.max() + 1)), self.matrix[:, labels]
        for (column, term), mean in zip(_terms(self.model, rows), self.means, strict=True):
            values[:, self.of_column[column]] += sum(factors * (term - mean[:, None]))
        return values


def linear_shapley(model: Linear, scale: str, background: Floats, of_column: Ints) -> LinearShapley | None:
    """Average a background, or return None if the model is not linear on this scale.

    Args:
        model: The model.
        scale: "margin" or "output".
        background: The encoded rows with which a row is compared.
        of_column: The feature of each column. Columns of one feature are swapped together.
    """
    if model.link == Link.IDENTITY:
        matrix = np.eye(len(model.intercepts))
    elif scale == "margin" and model.link in (Link.SIGMOID, Link.SOFTMAX):
        matrix = margin_matrix(len(model.intercepts), binary=model.link == Link.SIGMOID)
    else:
        return None
    # Clipping keeps rounding from giving a weight to a constant column.
    terms = (term for _, term in _terms(model, background))
    means = np.array([term.mean(axis=1).clip(term.min(axis=1), term.max(axis=1)) for term in terms])
    baselines = (model.intercepts + means.sum(axis=0)) @ matrix
    return LinearShapley(model, matrix, np.asarray(of_column), means, baselines)


def _terms(model: Linear, rows: Floats) -> Iterator[tuple[int, Floats]]:
    """Each term's column, and what it adds to the scores of `rows`, as (scores, rows)."""
    for column, by_code in model.categories.items():
        yield column, by_code[:, rows[:, column].astype(np.intp)]
    for origin, coefficients in model.numbers:
        yield origin.feature, coefficients[:, None] * origin(rows[:, origin.feature])
