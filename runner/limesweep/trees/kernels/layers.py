"""Kernels: one layer of a network. Unlike BLAS, it adds in one order however many rows there are."""

from limesweep.compiling import kernel
from limesweep.records import Floats
from limesweep.vectors import LANES, load, multiply_add, repeat, store

# The sums that are kept in registers together.
TILE_UNITS, TILE_ROWS = 4, 2 * LANES


@kernel(nogil=True)
def apply_layer(weights: Floats, biases: Floats, inputs: Floats, count: int, sums: Floats) -> None:
    """Compute `weights @ inputs + biases`, in whole tiles. Nothing checks bounds.

    Args:
        weights: (tiles, inputs, TILE_UNITS)
        biases: (units,)
        inputs: (inputs or more, rows)
        count: How many of the rows are wanted.
        sums: (units, rows) Gets the result.
    """
    for left in range(0, count, TILE_ROWS):
        right = left + LANES
        for tile in range(len(weights)):
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = repeat(0.0)
            for line in range(weights.shape[1]):
                a, b = load(inputs, line, left), load(inputs, line, right)
                w0, w1 = repeat(weights[tile, line, 0]), repeat(weights[tile, line, 1])
                w2, w3 = repeat(weights[tile, line, 2]), repeat(weights[tile, line, 3])
                a0, b0 = multiply_add(w0, a, a0), multiply_add(w0, b, b0)
                a1, b1 = multiply_add(w1, a, a1), multiply_add(w1, b, b1)
                a2, b2 = multiply_add(w2, a, a2), multiply_add(w2, b, b2)
                a3, b3 = multiply_add(w3, a, a3), multiply_add(w3, b, b3)
            unit = tile * TILE_UNITS
            for a, b in ((a0, b0), (a1, b1), (a2, b2), (a3, b3)):
                store(sums, unit, left, a + repeat(biases[unit]))
                store(sums, unit, right, b + repeat(biases[unit]))
                unit += 1


@kernel(nogil=True)
def rectify(sums: Floats, count: int) -> None:
    """Set the negative `sums` (units, rows) of the first `count` rows to 0. NaN stays."""
    for unit in range(len(sums)):
        for row in range(count):
            sums[unit, row] = 0.0 if sums[unit, row] < 0 else sums[unit, row]
