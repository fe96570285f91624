"""What the steps of a Pipeline do to one feature. A worker applies that without the steps' libraries."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from limesweep.records import Floats, Ints

# On numbers, an operation must never turn the order of two round. It may do anything with NaN.
Operation = Callable[[Floats], Floats]


class Origin(NamedTuple):
    """The feature behind a column. A number passes through `operations`; a category's value is looked up.

    Attributes:
        feature: Its place in the samples.
        operations: What the steps so far have done to a number, in order.
    """

    feature: int
    operations: tuple[Operation, ...] = ()

    def then(self, *operations: Operation) -> "Origin":
        """Return the origin of this column after further `operations`."""
        return Origin(self.feature, self.operations + operations)

    def __call__(self, values: Floats) -> Floats:
        for operation in self.operations:
            values = operation(values)
        return values

    def largest_within(self, limits: Floats) -> Floats:
        """For each of the column's `limits`, return the feature's largest value within it, or -inf.

        A sample can lie exactly on a threshold, so inverting the arithmetic would not do. This bisects
        all 2**64 floats instead.
        """
        if not self.operations:
            return limits
        limits, places = np.unique(limits, return_inverse=True)
        low = _in_order(np.full(len(limits), -np.inf).view(np.int64))
        high = _in_order(np.full(len(limits), np.inf).view(np.int64)) + 1
        for _ in range(64):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)  # the mean, without overflow
            within = self(_in_order(middle).view(np.float64)) <= limits
            low, high = np.where(within, middle, low), np.where(within, high, middle)
        return _in_order(low).view(np.float64)[places]


def filled(fill: float, values: Floats) -> Floats:
    """Return `values` with `fill` in place of NaN."""
    return np.where(np.isnan(values), fill, values)


def is_missing(values: Floats) -> Floats:
    """Return 1 for each of `values` that is NaN, and else 0."""
    return np.isnan(values).astype(np.float64)


def divided(divisor: float, values: Floats) -> Floats:
    """Return `values` over the `divisor`."""
    return values / divisor


def _in_order(bits: Ints) -> Ints:
    """From the bits of floats to integers that sort as the floats do, and back."""
    return bits ^ ((bits >> 63) & np.iinfo(np.int64).max)
