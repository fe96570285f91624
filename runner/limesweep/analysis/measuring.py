"""The stability table with its intervals, and the checks on what is asked of it."""

from collections.abc import Sequence
from numbers import Integral, Real

from limesweep.analysis.intervals import pairs_interval, reference_interval
from limesweep.errors import InputError
from limesweep.records import Record
from limesweep.settings import LIME_KEYS
from limesweep.store.db.connection import Database
from limesweep.store.queries.stability import stability_table
from limesweep.store.sweeps import StoredSweep

USUAL_K = 3
COLUMNS = (
    *("sweep", "setting_id", *LIME_KEYS, "k", "n_pairs", "n_rows_min"),
    *("jaccard_mean", "jaccard_low", "jaccard_high", "jaccard_min"),
    *("top1_mean", "top1_low", "top1_high", "top1_min"),
    *("reference_jaccard", "reference_jaccard_low", "reference_jaccard_high"),
    *("reference_top1", "reference_top1_low", "reference_top1_high"),
    *("r2_mean", "neighbour_mass_mean", "starved_share", "empty_share", "complete"),
)


def measure(
    database: Database, sweep: StoredSweep, k: int, where: Sequence[str] = (), by: str | None = None
) -> list[Record]:
    """Rows of `setting_stability`, with an interval for each mean of agreement."""

    def with_intervals(record: Record) -> Record:
        leads, reference_rows = record.pop("leads"), record.pop("reference_rows_min")
        for name, depth in (("jaccard", k), ("top1", 1)):
            lead = None if is_trivial(sweep, depth) else leads.get(depth)
            pairs = pairs_interval(record.pop(f"pair_{name}s"), record["n_rows_min"], depth, lead)
            reference = reference_interval(record.pop(f"reference_{name}s"), reference_rows, depth, lead)
            for prefix, interval in ((name, pairs), (f"reference_{name}", reference)):
                record[f"{prefix}_low"], record[f"{prefix}_high"] = interval or (None, None)
        return record

    return stability_table(database, sweep.name, k, where, by, with_intervals)


def columns_of(records: list[Record]) -> list[str]:
    return [*COLUMNS, *(["group"] if records and "group" in records[0] else [])]


def choose_k(sweep: StoredSweep, k: int | None) -> int:
    """By default 3, or less if the lists are shorter."""
    deepest = sweep.longest_list or sweep.n_features
    if k is None:
        return min(USUAL_K, deepest)
    if not isinstance(k, Integral) or not 1 <= int(k) <= deepest:
        raise InputError(
            f"k is {k!r}, but must be from 1 to {deepest}, the length of the sweep's longest list"
        )
    return int(k)


def is_trivial(sweep: StoredSweep, k: int) -> bool:
    return k >= sweep.n_features


def triviality(k: int) -> str:
    remedy = ". Choose a smaller k" if k > 1 else ""
    return f"At k = {k} a list can hold all of the features, so agreement is trivial{remedy}"


def refuse_trivial(sweep: StoredSweep, k: int) -> None:
    if is_trivial(sweep, k):
        raise InputError(triviality(k))


def check_target(jaccard: float) -> None:
    if not isinstance(jaccard, Real) or not 0 < float(jaccard) <= 1:
        raise InputError(f"the Jaccard target must be above 0 and at most 1, not {jaccard!r}")
