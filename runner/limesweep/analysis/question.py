"""Checks on what is asked of a sweep, and the sample of rows that answers it where all would be too many."""

import random
from collections.abc import Sequence
from numbers import Integral, Real

from limesweep.errors import InputError
from limesweep.store.measures import MEASURES
from limesweep.store.queries.summary import SweepSummary
from limesweep.store.sweeps import StoredSweep

_USUAL_K = 3


def choose_k(summary: SweepSummary, k: int | None) -> int:
    """Check `k` against the lists of the sweep in `summary`. It is 3 by default, or less for short lists."""
    sweep = summary.sweep
    lengths = [sweep.longest_list]
    for setting in summary.settings.values():
        if setting.direction != "any":  # a direction cuts lists short, so they count at their full length
            lengths.append(setting.usual_length(sweep.n_features))
    deepest = max(lengths) or sweep.n_features
    if k is None:
        return min(_USUAL_K, deepest)
    if not isinstance(k, Integral) or not 1 <= int(k) <= deepest:
        raise InputError(
            f"k is {k!r}, but must be from 1 to {deepest}, the length of the sweep's longest list"
        )
    return int(k)


def is_trivial(sweep: StoredSweep, k: int) -> bool:
    """Whether the top `k` can hold every feature of `sweep`, so that all seeds must agree."""
    return k >= sweep.n_features


def triviality(k: int) -> str:
    """The sentence that tells users why agreement at this `k` is trivial."""
    remedy = ". Choose a smaller k" if k > 1 else ""
    return f"At k = {k} a list can hold all of the features, so agreement is trivial{remedy}"


def refuse_trivial(sweep: StoredSweep, k: int) -> None:
    """Raise an InputError if the top `k` can hold every feature of `sweep`."""
    if is_trivial(sweep, k):
        raise InputError(triviality(k))


def check_target(target: float, name: str = "Jaccard") -> None:
    """Raise an InputError unless `target`, for the figure called `name`, is above 0 and at most 1."""
    if not isinstance(target, Real) or not 0 < float(target) <= 1:
        raise InputError(f"the {name} target must be above 0 and at most 1, not {target!r}")


def check_measure(name: str | None) -> None:
    """Raise an InputError unless `name` is a measure's, or None."""
    if name not in (None, *MEASURES):
        raise InputError(f"there is no measure {name!r}. Choose from {', '.join(MEASURES)}")


def check_misled(limit: float) -> None:
    """Raise an InputError unless `limit` is a share of rows."""
    if not isinstance(limit, Real) or not 0 <= float(limit) <= 1:
        raise InputError(f"the share of rows that may be misled must be from 0 to 1, not {limit!r}")


def at_most(items: Sequence[int], count: int) -> list[int]:
    """All of `items` or, if there are more than `count`, always the same sample of them."""
    if len(items) <= count:
        return sorted(items)
    return sorted(random.Random(0).sample(items, max(count, 1)))
