"""Find out, by trying samples, how the columns that the trees read follow from the encoded features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from limesweep.records import Floats, Ints
from limesweep.trees.convert.ensemble import UnsupportedModelError
from limesweep.trees.forest import Bools

Route = Callable[[Floats], Floats]  # encoded samples to the trees' columns

# How far a scaler's rounding may take it from a line, as a share of the terms' sizes.
SCALING_SLACK = 2e-15

_CHECK_ROWS = 64
_PROBE_CELLS = 1 << 22
_FAR = 2.0**100  # so large that a scaler's offset is lost beside it


@dataclass(frozen=True)
class Column:
    """One of the trees' columns, as a function of one feature: by default the feature itself."""

    feature: int
    missing: float = np.nan  # what NaN becomes
    by_code: Floats | None = None
    line: tuple[float, float] | None = None  # a scaler's slope and offset, to within its rounding

    @property
    def is_constant(self) -> bool:
        return self.by_code is not None and bool(_same(self.by_code, self.by_code[:1]).all())

    def seen(self, values: Floats) -> Floats:
        missing = np.isnan(values)
        if self.by_code is not None:
            codes = np.clip(np.where(missing, 0, values), 0, len(self.by_code) - 1)
            values = self.by_code[codes.astype(np.int64)]
        elif self.line:
            values = self.line[0] * values + self.line[1]
        return np.where(missing, self.missing, values)

    def explains(self, values: Floats, seen: Floats) -> bool:
        expected = self.seen(values)
        slack = SCALING_SLACK * (np.abs(seen) + abs(self.line[1])) if self.line else 0
        rises = not self.line or self.line[0] > 0
        return rises and bool((_same(expected, seen) | (np.abs(expected - seen) <= slack)).all())


def trace_columns(route: Route, category_counts: Sequence[int], wanted: Ints) -> dict[int, Column]:
    """Describe each wanted column. Raises if one mixes features or bends a number."""
    counts = np.asarray(category_counts, dtype=np.int64)
    samples = _varied_samples(counts)
    seen = route(samples)
    block_rows = max(1, _PROBE_CELLS // max(len(counts), seen.shape[1]))
    seen = seen[:, wanted]
    at_zero, far, missing = route(np.where(counts > 0, 0, np.array([[0], [_FAR], [np.nan]])))[:, wanted]

    # From the first sample, change one feature at a time: to each of its codes, or to another number.
    changed = np.repeat(np.arange(len(counts)), np.maximum(counts, 1))
    new_values = np.concatenate([np.arange(n) if n else samples[1:2, j] for j, n in enumerate(counts)])
    blocks = []
    for start in range(0, len(changed), block_rows):
        block = slice(start, start + block_rows)
        probes = np.tile(samples[0], (len(changed[block]), 1))
        probes[np.arange(len(probes)), changed[block]] = new_values[block]
        blocks.append(route(probes)[:, wanted])
    answers = np.concatenate(blocks)
    moved = ~_same(answers, seen[0])

    columns = {}
    for place, index in enumerate(wanted.tolist()):
        feature = int(changed[moved[:, place].argmax()])  # a constant column passes as one of feature 0
        if counts[feature] or not moved[:, place].any():
            column = Column(feature, missing[place], by_code=answers[changed == feature, place])
        else:
            line = ((far[place] - at_zero[place]) / _FAR, at_zero[place])
            column = Column(feature, missing[place], line=None if line == (1, 0) else line)
        if not column.explains(samples[:, feature], seen[:, place]):
            raise UnsupportedModelError(f"column {index} is not one feature, recoded or scaled")
        columns[index] = column
    return columns


def _varied_samples(counts: Ints) -> Floats:
    """Numbers of both signs and many sizes show up rounding and clipping; NaN, imputing from others."""
    rng = np.random.default_rng(0)
    shape = (_CHECK_ROWS, len(counts))
    numbers = rng.normal(size=shape) * 10.0 ** rng.integers(-3, 9, shape)
    numbers[:2] *= 1e9 / np.abs(numbers[:2]) * [[1], [2]]  # far enough apart to survive any offset
    numbers[2:][rng.random(shape)[2:] < 0.25] = np.nan
    return np.where(counts > 0, rng.integers(0, np.maximum(counts, 1), shape), numbers)


def _same(first: Floats, second: Floats) -> Bools:
    return (first == second) | (np.isnan(first) & np.isnan(second))
