"""The trial of the fast engine against a method's oracle, before its results are stored or served."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

from limesweep.errors import warn
from limesweep.methods import method_named, method_of, shared_by
from limesweep.methods.comparing import Mismatch
from limesweep.problem.problem import Problem
from limesweep.records import Batch, Explanations, Outcome
from limesweep.settings import Setting

_CHECK_ALL_UP_TO = 32

Mismatches = list[dict[int, Mismatch]]  # for each of a batch's settings, by position


def settings_for_oracle(
    problem: Problem,
    settings: Iterable[Setting],
    seed: int,
    explain: Callable[[Batch], Outcome | None],
    audit: Callable[[Batch, list[Explanations]], Mismatches],
) -> set[Setting]:
    """The settings whose first rows the fast engine gets otherwise than their oracle. Each gets a warning.

    Args:
        problem: Has the rows.
        settings: The settings to try. Those of a method with no oracle pass.
        seed: The seed to try them under.
        explain: Computes a batch with the fast engine. It returns None if no engine could compute it.
        audit: Has the oracle judge a batch's explanations.
    """

    def mismatches_among(tried: list[Setting]) -> dict[Setting, Mismatch]:
        found: dict[Setting, Mismatch] = {}
        for stream in _streams(tried):
            batch = Batch(stream, seed, problem.rows.first_positions())
            if outcome := explain(batch):
                for setting, by_position in zip(stream, audit(batch, outcome.explanations), strict=True):
                    if by_position:
                        found[setting] = by_position[min(by_position)]
        return found

    # An oracle judges whole lists, so settings that differ only in their direction are tried as one.
    whole = {setting: replace(setting, direction="any") for setting in settings if method_of(setting).oracle}
    distinct = list(dict.fromkeys(whole.values()))
    sample = distinct if len(distinct) <= _CHECK_ALL_UP_TO else _representatives(distinct)
    mismatches = mismatches_among(sample)
    if mismatches and len(sample) < len(distinct):
        mismatches = mismatches_among(distinct)
    for setting, mismatch in mismatches.items():
        oracle = method_of(setting).oracle
        warn(f"{setting}: the fast engine differs from {oracle} ({mismatch}), so {oracle} computes it")
    return {setting for setting in whole if whole[setting] in mismatches}


def _representatives(settings: list[Setting]) -> list[Setting]:
    chosen = []
    for name in dict.fromkeys(setting.method for setting in settings):
        chosen += method_named(name).representatives([each for each in settings if each.method == name])
    return chosen


def _streams(settings: list[Setting]) -> list[tuple[Setting, ...]]:
    """The settings, in groups that can share a batch."""
    streams: dict[Hashable, list[Setting]] = defaultdict(list)
    for setting in settings:
        streams[shared_by(setting)].append(setting)
    return [tuple(stream) for stream in streams.values()]
