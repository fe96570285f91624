"""Wording a number's bins, so that each row's condition is true of it and can be read.

Lime rounds a cut to two decimals. That wording stays for the values of which it is true. The other values of
the bin get one whose ends are finer, and are rounded outwards.
"""

import math
from collections.abc import Callable, Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from limesweep.data.dataset import SECONDS_A_DAY

_LONGEST_PLAIN = 1e15  # a larger number is too long to read with all its digits
_EXACT = Context(prec=700)  # holds any float


class _Cut(NamedTuple):
    """A cut between two bins, in words."""

    usual: str | None  # None where it would not be readable
    usual_value: float
    below: str  # finer, and no greater than the cut
    above: str


def missing_condition(name: str) -> str:
    """The condition of a row in which the feature `name` is missing."""
    return f"{name} is missing"


def conditions(name: str, dtype: str, ends: list[float]) -> Iterator[tuple[int, float, float, str]]:
    """The stretches (low, high] that have one condition each, in rising order, as (bin, low, high, text).

    Args:
        name: The feature's name.
        dtype: pandas' name for its type, which tells dates and durations from numbers.
        ends: The bins' ends, from the least training value to the greatest.
    """
    word: Callable[[float], _Cut] = partial(_number, ends=ends)
    if dtype.startswith(("datetime", "timedelta")):
        word = partial(_time, ends=ends, dtype=dtype)
    bounds = [-math.inf, *ends[1:-1], math.inf]
    cuts = [_Cut("", -math.inf, "", ""), *map(word, ends[1:-1]), _Cut("", math.inf, "", "")]
    for number, ((low, high), (lower, upper)) in enumerate(
        zip(pairwise(bounds), pairwise(cuts), strict=True)
    ):
        finer = _between(name, lower.below, upper.above)
        start, stop = max(low, lower.usual_value), min(high, upper.usual_value)
        if lower.usual is None or upper.usual is None or start >= stop:
            yield number, low, high, finer
            continue
        if low < start:
            yield number, low, start, finer
        yield number, start, stop, _between(name, lower.usual, upper.usual)
        if stop < high:
            yield number, stop, high, finer


def _between(name: str, low: str, high: str) -> str:
    if not high:
        return f"{name} > {low}"
    return f"{low} < {name} <= {high}" if low else f"{name} <= {high}"


def _number(cut: float, ends: list[float]) -> _Cut:
    usual, others = f"{cut:.2f}", [end for end in ends if end != cut]
    is_readable = abs(cut) < _LONGEST_PLAIN and all(float(f"{end:.2f}") != float(usual) for end in others)
    gap = min((abs(end - cut) for end in others), default=1.0)
    place = math.floor(math.log10(gap)) - 2
    step = Decimal(10) ** (min(place, -3) if abs(cut) < _LONGEST_PLAIN else place)
    below, above = (
        repr(float(Decimal(repr(cut)).quantize(step, way, _EXACT))) for way in (ROUND_FLOOR, ROUND_CEILING)
    )
    return _Cut(usual if is_readable else None, float(usual), below, above)


def _time(cut: float, ends: list[float], dtype: str) -> _Cut:
    """A date or a duration, held as days. It is shown as a day where that is enough, and else to a second."""
    import pandas as pd  # slow to import

    zone = getattr(pd.api.types.pandas_dtype(dtype), "tz", None)

    def text(seconds: int) -> str:
        kind = pd.Timestamp if dtype.startswith("datetime") else pd.Timedelta
        time = kind(seconds, unit="s")
        return str(time.tz_localize("UTC").tz_convert(zone) if zone else time).removesuffix(" 00:00:00")

    day, seconds = math.floor(cut), round(cut * SECONDS_A_DAY, 6)
    is_enough = zone is None and all(math.floor(end) != day for end in ends if end != cut)
    usual = text(day * SECONDS_A_DAY) if is_enough else None
    return _Cut(usual, day, text(math.floor(seconds)), text(math.ceil(seconds)))
