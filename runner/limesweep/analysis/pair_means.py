"""Intervals for figures that users take from the views themselves."""

from math import nan
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from limesweep.analysis.intervals import pairs_interval
from limesweep.analysis.measures import MEASURES
from limesweep.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_PAIR = ["seed_a", "seed_b"]


class Estimate(NamedTuple):
    """A mean and its 95% interval, whose ends are NaN with fewer than two pairs."""

    mean: float
    low: float
    high: float


def interval(
    pairs: "pd.DataFrame", measure: str = "jaccard", *, minus: "pd.DataFrame | None" = None
) -> Estimate:
    """The mean of a measure over pairs of seeds, or how far it exceeds its mean in `minus`.

    Each table is like `pair_agreement` for one setting and k: a row for each `seed_a` and `seed_b`, with
    `n_rows` and the measure, from 0 to 1. A difference is taken pair by pair.
    """
    scored = _by_pair(pairs, measure)
    shares = scored[measure]
    if minus is not None:  # the interval is for shares, so -1 to 1 is mapped onto 0 to 1 and back
        shares = ((1 + shares - _by_pair(minus, measure)[measure]) / 2).dropna()
    if shares.empty:
        return Estimate(nan, nan, nan)
    n_rows = None if measure in MEASURES and MEASURES[measure].is_continuous else int(scored.n_rows.min())
    seeds = np.unique(shares.index.tolist(), return_inverse=True)[1].reshape(-1, 2)
    ends = pairs_interval(seeds, shares.to_numpy(float), n_rows) or (nan, nan)
    figures = map(float, (shares.mean(), *ends))
    return Estimate(*(figures if minus is None else (2 * share - 1 for share in figures)))


def _by_pair(pairs: "pd.DataFrame", measure: str) -> "pd.DataFrame":
    if absent := [column for column in (*_PAIR, "n_rows", measure) if column not in pairs]:
        raise InputError(f"the table of pairs has no column {absent[0]!r}")
    if pairs.duplicated(_PAIR).any():
        raise InputError("a pair of seeds is in the table twice: select one setting and one k")
    scored = pairs.set_index(_PAIR).dropna(subset=measure)
    if not scored[measure].between(0, 1).all():
        raise InputError(f"{measure} must lie from 0 to 1")
    return scored
