"""The normal distribution's quantiles, by Wichura's algorithm AS 241 (1988), which is good to 1e-16.

scipy's `ndtri` gives the same numbers one at a time, and would be half the cost of drawing from bins.
"""

import math

import numpy as np

from limesweep.compiling import inner, kernel
from limesweep.records import Floats

# Rational functions, each as its numerator's and its denominator's coefficients, highest power first.
_Rational = tuple[tuple[float, ...], tuple[float, ...]]
_CENTRE = (
    (
        2509.0809287301227,
        33430.57558358813,
        67265.7709270087,
        45921.95393154987,
        13731.69376550946,
        1971.5909503065513,
        133.14166789178438,
        3.3871328727963665,
    ),
    (
        5226.495278852854,
        28729.085735721943,
        39307.89580009271,
        21213.794301586597,
        5394.196021424751,
        687.1870074920579,
        42.31333070160091,
        1.0,
    ),
)
_TAIL = (
    (
        0.0007745450142783414,
        0.022723844989269184,
        0.2417807251774506,
        1.2704582524523684,
        3.6478483247632045,
        5.769497221460691,
        4.630337846156546,
        1.4234371107496835,
    ),
    (
        1.0507500716444169e-09,
        0.0005475938084995345,
        0.015198666563616457,
        0.14810397642748008,
        0.6897673349851,
        1.6763848301838038,
        2.053191626637759,
        1.0,
    ),
)
_FAR_TAIL = (
    (
        2.0103343992922881e-07,
        2.7115555687434876e-05,
        0.0012426609473880784,
        0.026532189526576124,
        0.29656057182850487,
        1.7848265399172913,
        5.463784911164114,
        6.657904643501103,
    ),
    (
        2.0442631033899397e-15,
        1.421511758316446e-07,
        1.8463183175100548e-05,
        0.0007868691311456133,
        0.014875361290850615,
        0.1369298809227358,
        0.599832206555888,
        1.0,
    ),
)
_CENTRE_REACH = 0.425  # on either side of a half


@kernel(nogil=True, error_model="numpy", fastmath={"contract"})
def normal_quantiles(shares: Floats) -> Floats:
    """The standard normal values below which these `shares` of the mass lie.

    All are first treated as central, in a loop that vectorises. The few in the tails are then redone.
    """
    quantiles = np.empty(len(shares))
    for i in range(len(shares)):
        offset = shares[i] - 0.5
        quantiles[i] = offset * _evaluate(_CENTRE, _CENTRE_REACH**2 - offset * offset)
    # Listed without a branch, which would often be mispredicted.
    in_tails, count = np.empty(len(shares) + 1, np.uint64), np.uint64(0)
    for i in range(len(shares)):
        in_tails[count] = i
        count += np.uint64(abs(shares[i] - 0.5) > _CENTRE_REACH)
    for index in in_tails[:count]:
        share = shares[index]
        depth = math.sqrt(-math.log(max(min(share, 1 - share), 1e-300)))
        size = _evaluate(_TAIL, depth - 1.6) if depth <= 5 else _evaluate(_FAR_TAIL, depth - 5)
        quantiles[index] = math.copysign(size, share - 0.5)
    return quantiles


@inner(forceinline=True)
def _evaluate(rational: _Rational, x: float) -> float:
    above = below = 0.0
    for power in range(8):
        above, below = above * x + rational[0][power], below * x + rational[1][power]
    return above / below
