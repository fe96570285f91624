"""Whether the stored explanations are stock lime's. Written apart from `verify`, so as to check it too."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import limesweep

Ranking = Sequence[tuple[str, float]]


class Result(NamedTuple):
    options: dict[str, Any]
    seed: int
    row_id: int
    ranking: Ranking


def check_all_done(db: str, jobs: int) -> None:
    with limesweep.connect(db) as results:
        stored = results.sql("SELECT count(*) AS n FROM explanations").n[0]
    if stored != jobs:
        raise SystemExit(f"{stored:,} explanations are stored, and the ratio is for {jobs:,}")


def check_same(db: str, expected: list[Result], output_tolerance: float) -> str:
    with limesweep.connect(db) as results:
        same = [is_same(_stored(results, each), each.ranking, output_tolerance) for each in expected]
    if not all(same):
        raise SystemExit(f"{same.count(False)} of {len(same)} explanations differ from stock lime's")
    return f"{len(same):,} of {len(same):,}"


def is_same(ours: Ranking, theirs: Ranking, output_tolerance: float) -> bool:
    """Features may change places only where their weights are equal to within the tolerance."""
    tolerance = 1e-9 * abs(theirs[0][1]) + output_tolerance
    if ours and all(abs(weight) <= tolerance for _, weight in (*ours, *theirs)):
        return True  # both are empty, so even their lengths are only rounding
    if len(ours) != len(theirs):
        return False
    our_weights, their_weights = dict(ours), dict(theirs)
    by_rank = [abs(our) - abs(their) for (_, our), (_, their) in zip(ours, theirs, strict=True)]
    by_name = [our_weights.get(name, 0) - their_weights.get(name, 0) for name in our_weights | their_weights]
    return all(abs(gap) <= tolerance for gap in by_rank + by_name)


def _stored(results: limesweep.Results, result: Result) -> Ranking:
    keys = {**result.options, "seed": result.seed, "row_id": result.row_id}
    job = " AND ".join(f"{key} = {value!r}" for key, value in keys.items())
    stored = results.sql(f"SELECT feature, weight FROM rankings WHERE {job} ORDER BY rank")
    return list(zip(stored.feature, stored.weight, strict=True))
