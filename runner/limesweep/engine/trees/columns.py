"""Find out, by trying samples, how the columns that the trees read follow from the encoded features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from limesweep.engine.trees.ensemble import UnsupportedModelError
from limesweep.records import Floats, Ints

Route = Callable[[Floats], Floats]  # encoded samples to the trees' columns

_CHECK_ROWS = 64
_PROBE_CELLS = 1 << 22


@dataclass(frozen=True)
class Column:
    """One of the trees' columns, as a function of one feature."""

    feature: int
    by_code: Floats | None = None  # None where the feature arrives unchanged
    missing: float = np.nan  # what NaN becomes

    def seen(self, values: Floats) -> Floats:
        missing = np.isnan(values)
        if self.by_code is not None:
            codes = np.clip(np.where(missing, 0, values), 0, len(self.by_code) - 1)
            values = self.by_code[codes.astype(np.int64)]
        return np.where(missing, self.missing, values)


def trace_columns(route: Route, category_counts: Sequence[int], wanted: Ints) -> dict[int, Column]:
    """Describe each wanted column. Raises if one mixes features or alters a number."""
    counts = np.asarray(category_counts, dtype=np.int64)
    rng = np.random.default_rng(0)
    shape = (_CHECK_ROWS, len(counts))
    # Numbers of both signs and many sizes show up rounding and clipping.
    numbers = rng.normal(size=shape) * 10.0 ** rng.integers(-3, 9, shape)
    samples = np.where(counts > 0, rng.integers(0, np.maximum(counts, 1), shape), numbers)
    seen = route(samples)
    block_rows = max(1, _PROBE_CELLS // max(len(counts), seen.shape[1]))
    seen = seen[:, wanted]

    # From the first sample, change one feature at a time: to each of its codes, or to another number.
    tries = np.maximum(counts, 1)
    changed = np.repeat(np.arange(len(counts)), tries)
    new_values = np.concatenate([np.arange(n) if n else samples[1:2, j] for j, n in enumerate(counts)])
    blocks = []
    for start in range(0, len(changed), block_rows):
        block = slice(start, start + block_rows)
        probes = np.tile(samples[0], (len(changed[block]), 1))
        probes[np.arange(len(probes)), changed[block]] = new_values[block]
        blocks.append(route(probes)[:, wanted])
    answers = np.concatenate(blocks)
    moved = ~_same(answers, seen[0])
    missing = route(np.where(counts > 0, samples[:1], np.nan))[0, wanted]

    columns = {}
    for place, index in enumerate(wanted.tolist()):
        feature = int(changed[moved[:, place].argmax()])  # a constant column passes as one of feature 0
        is_number = moved[:, place].any() and not counts[feature]
        column = Column(feature, None if is_number else answers[changed == feature, place], missing[place])
        if not _same(column.seen(samples[:, feature]), seen[:, place]).all():
            raise UnsupportedModelError(f"column {index} is not one feature passed through or recoded")
        columns[index] = column
    return columns


def _same(first: Floats, second: Floats) -> np.ndarray:
    return (first == second) | (np.isnan(first) & np.isnan(second))
