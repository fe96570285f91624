"""Which rows are measured with the model, and which of those may speak for a slice.

All rows stand in one random order, in which a row keeps its place among the others as the sweep grows. A
measurement takes the first rows of its slice. So the measured rows are a fair sample of another slice just
as far as they are its first rows too, whatever was measured before and however the sweep has grown.
"""

from collections.abc import Sequence

import numpy as np

from limesweep.records import Ints

MOST_ROWS = 1000
STEP = 50  # a sample grows by so many, so that a few rows which were measured by chance don't count


def fair_sample(positions: Sequence[int], most: int = MOST_ROWS) -> list[int]:
    """All of `positions` in the random order or, of more than `most`, the first few steps of them."""
    if isinstance(positions, range):  # which numpy would read one by one
        numbers = np.arange(positions.start, positions.stop)
    else:
        numbers = np.array(positions, np.int64)
    places = _scrambled(numbers)
    if len(numbers) > most:
        count = most // STEP * STEP
        first = np.argpartition(places, count)[:count]
        numbers, places = numbers[first], places[first]
    sample: list[int] = numbers[np.argsort(places)].tolist()
    return sample


class FairSamples:
    """The samples that may speak for a slice: its own, and its part of the whole sweep's.

    Args:
        n_rows: How many rows the sweep has now.
        positions: The slice's rows, or None for all.
    """

    def __init__(self, n_rows: int, positions: Sequence[int] | None) -> None:
        self._whole = fair_sample(range(n_rows))
        self._own = self._whole if positions is None else fair_sample(positions)
        inside = self._whole if positions is None else np.intersect1d(self._whole, positions)
        self.candidates: Ints = np.union1d(self._own, inside)

    def among(self, measured: Ints) -> Ints:
        """The largest fair sample of the slice among the `measured` positions, ascending. It may be empty."""
        of_whole = np.intersect1d(_measured_start(measured, self._whole), self.candidates)
        return max(_measured_start(measured, self._own), of_whole, key=len)


def _measured_start(measured: Ints, sample: Sequence[int]) -> Ints:
    """The first steps of `sample`, as far as every row was measured."""
    lacking = np.flatnonzero(~np.isin(sample, measured))
    count = lacking[0] // STEP * STEP if len(lacking) else len(sample)
    return np.sort(np.array(sample[:count], np.int64))


def _scrambled(numbers: Ints) -> Ints:
    """SplitMix64's hash of each number. No two get the same, and it is the same in every release."""
    bits = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits.view(np.int64)
