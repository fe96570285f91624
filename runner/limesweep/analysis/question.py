"""Checks on what is asked of a sweep, and the sample of rows that answers it where all would be too many."""

import random
from collections.abc import Sequence
from numbers import Integral, Real

from limesweep.errors import InputError
from limesweep.settings import Setting
from limesweep.store.queries.summary import SweepSummary
from limesweep.store.sweeps import StoredSweep

USUAL_K = 3


def choose_k(summary: SweepSummary, k: int | None) -> int:
    """By default 3, or less if the lists are shorter. A direction's lists count at their full length."""
    sweep = summary.sweep
    directed = [each for each in summary.settings.values() if each.direction != "any"]
    deepest = max([sweep.longest_list, *(longest_list(sweep, each) for each in directed)]) or sweep.n_features
    if k is None:
        return min(USUAL_K, deepest)
    if not isinstance(k, Integral) or not 1 <= int(k) <= deepest:
        raise InputError(
            f"k is {k!r}, but must be from 1 to {deepest}, the length of the sweep's longest list"
        )
    return int(k)


def longest_list(sweep: StoredSweep, setting: Setting) -> int:
    return setting.usual_length(sweep.n_features)


def is_trivial(sweep: StoredSweep, k: int) -> bool:
    return k >= sweep.n_features


def triviality(k: int) -> str:
    remedy = ". Choose a smaller k" if k > 1 else ""
    return f"At k = {k} a list can hold all of the features, so agreement is trivial{remedy}"


def refuse_trivial(sweep: StoredSweep, k: int) -> None:
    if is_trivial(sweep, k):
        raise InputError(triviality(k))


def check_target(target: float, name: str = "Jaccard") -> None:
    if not isinstance(target, Real) or not 0 < float(target) <= 1:
        raise InputError(f"the {name} target must be above 0 and at most 1, not {target!r}")


def at_most(items: Sequence[int], count: int) -> list[int]:
    """All of `items` or, if there are more than `count`, always the same sample of them."""
    return sorted(random.Random(0).sample(items, max(count, 1)) if len(items) > count else items)
