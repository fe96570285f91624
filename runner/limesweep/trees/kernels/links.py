"""Kernel: from sums of leaves to outputs, in the precision of the sums."""

import math

import numpy as np

from limesweep.compiling import kernel
from limesweep.trees.forest import Link, Reals


@kernel(nogil=True, error_model="numpy")
def apply_link(sums: Reals, link: int, scale: float, divisor: float, outputs: Reals) -> None:
    """Compute `link(scale * sums / divisor)`.

    Args:
        sums: (sums, rows or more) The sums of leaves. They are overwritten.
        link: The value of a Link.
        scale: Multiplies each sum.
        divisor: Then divides it.
        outputs: (rows, sums) Gets the result. With two columns for one sum, it gets [1 - p, p].
    """
    real = sums.dtype.type
    one = real(1)
    rows, width = outputs.shape
    for index in range(len(sums)):
        values = sums[index]
        for row in range(rows):
            values[row] = real(scale) * values[row] / real(divisor)
        if link == Link.SIGMOID.value:
            for row in range(rows):
                values[row] = one / (one + math.exp(-values[row]))
        elif link == Link.EXP.value:
            for row in range(rows):
                values[row] = math.exp(values[row])
        elif link == Link.SOFTPLUS.value:
            for row in range(rows):
                values[row] = math.log1p(math.exp(values[row]))
        elif link == Link.SIGNED_SQUARE.value:
            for row in range(rows):
                values[row] *= abs(values[row])

    if link == Link.SOFTMAX.value:
        for row in range(rows):
            largest, total = real(-np.inf), 0.0  # XGBoost too keeps the total in float64
            for index in range(width):
                largest = max(largest, sums[index, row])
            for index in range(width):
                sums[index, row] = math.exp(sums[index, row] - largest)
                total += sums[index, row]
            for index in range(width):
                outputs[row, index] = sums[index, row] / real(total)
    elif width > len(sums):
        for row in range(rows):
            outputs[row, 0], outputs[row, 1] = one - sums[0, row], sums[0, row]
    else:
        for row in range(rows):
            for index in range(width):
                outputs[row, index] = sums[index, row]
