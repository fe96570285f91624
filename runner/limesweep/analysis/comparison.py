"""Two sweeps side by side, such as a model's and its challenger's: whose reasons changed?"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from limesweep.analysis.changes import can_tell, changed_rows, commonest_lists
from limesweep.analysis.question import choose_k
from limesweep.analysis.scoring import by_pair, by_row
from limesweep.errors import InputError
from limesweep.methods import GRID_KEYS, method_of
from limesweep.records import Floats, Ints
from limesweep.settings import WIDTH_KEYS, Setting
from limesweep.store.db.connection import Database
from limesweep.store.queries.lists import NO_FEATURE, NOT_DONE, Lists, read_lists
from limesweep.store.queries.rows import Row, read_rows
from limesweep.store.queries.slices import choose_slice
from limesweep.store.queries.summary import SweepSummary, read_summary

MOST_SEEDS = 50  # of each sweep are read


class ChangedRow(NamedTuple):
    """A row whose top k changed by more than seeds explain, with each sweep's commonest list."""

    a: Row
    b: Row
    features_a: tuple[str, ...]
    features_b: tuple[str, ...]
    jaccard_between: float


class _Changes(NamedTuple):
    places: Ints  # in the matched rows
    features_a: Ints  # (rows, k)
    features_b: Ints
    jaccards: Floats


@dataclass(frozen=True)
class SettingComparison:
    """One setting of both sweeps, on the rows that both have explained under every seed."""

    setting_id_a: int
    setting_id_b: int
    setting: Setting  # as sweep A has it
    k: int
    n_rows: int
    jaccard_between: float | None
    jaccard_within_a: float | None
    jaccard_within_b: float | None
    changed_share: float | None  # None if there are too few seeds to tell
    complete: bool
    changes: _Changes = field(repr=False, compare=False)


class Comparison:
    """Sweeps A and B, which may be in different databases. `where` chooses among A's settings and rows."""

    def __init__(
        self,
        a: tuple[Database, str],
        b: tuple[Database, str],
        k: int | None = None,
        where: Sequence[str] = (),
    ) -> None:
        self.databases, self.where = (a[0], b[0]), where
        self.a, self.b = (database.read(read_summary, name) for database, name in (a, b))
        self.k = min(choose_k(self.a, k), choose_k(self.b, k))
        names_a, names_b = ([each.name for each in summary.features] for summary in (self.a, self.b))
        self.feature_names = list(dict.fromkeys(names_a + names_b))
        chosen = a[0].read(choose_slice, self.a.sweep, where)
        rows_a, rows_b = a[0].read(read_rows, self.a.sweep), b[0].read(read_rows, self.b.sweep)
        rows_a = [rows_a[position] for position in chosen.positions or range(self.a.sweep.n_rows)]
        have_keys = all(any(row.row_key is not None for row in rows) for rows in (rows_a, rows_b))
        self.matched_by = "row_key" if have_keys else "row_id"
        self.rows = self._match_rows(rows_a, rows_b)
        self._setting_ids = _match_settings(chosen.settings, self.b.settings)
        found = {
            "setting": self._setting_ids,
            self.matched_by: self.rows,
            "feature's name": set(names_a) & set(names_b),
        }
        for what, shared in found.items():
            if not shared:
                raise InputError(f"sweeps {a[1]!r} and {b[1]!r} have no {what} in common")
        if len({*self.a.seeds, *self.b.seeds}) < 2:
            raise InputError("sweeps with the same single seed cannot be compared. Raise `seeds`")

    @cached_property
    def settings(self) -> list[SettingComparison]:
        both = zip(self._setting_ids, self._read_lists(0, self.a), self._read_lists(1, self.b), strict=True)
        return [self._compare(*ids, lists_a, lists_b) for ids, lists_a, lists_b in both]

    def changed_rows(self, line: SettingComparison) -> list[ChangedRow]:
        """The most changed first."""

        def names(numbers: list[int]) -> tuple[str, ...]:
            return tuple(self.feature_names[number] for number in numbers if number != NO_FEATURE)

        changes = zip(*(each.tolist() for each in line.changes), strict=True)
        found = [
            ChangedRow(self.rows[place][0], self.rows[place][1], names(a), names(b), mean)
            for place, a, b, mean in changes
        ]
        return sorted(found, key=lambda each: (round(each.jaccard_between, 9), each.a.row_id))

    def _match_rows(self, rows_a: list[Row], rows_b: list[Row]) -> list[tuple[Row, Row]]:
        names_a, names_b = ([getattr(row, self.matched_by) for row in rows] for rows in (rows_a, rows_b))
        shared = (set(names_a) & set(names_b)) - {None}
        for summary, names in ((self.a, names_a), (self.b, names_b)):
            if repeated := [name for name, count in Counter(names).items() if count > 1 and name in shared]:
                raise InputError(
                    f"several rows of sweep {summary.sweep.name!r} have the key {repeated[0]!r}, "
                    "so its rows cannot be matched. Give each row a key of its own"
                )
        in_b = dict(zip(names_b, rows_b, strict=True))
        return [(row, in_b[name]) for name, row in zip(names_a, rows_a, strict=True) if name in shared]

    def _read_lists(self, side: int, summary: SweepSummary) -> Iterator[Lists]:
        """In the order of the matched rows, with features numbered as in `feature_names`."""
        positions, order = np.unique([rows[side].position for rows in self.rows], return_inverse=True)
        shared_number = {name: number for number, name in enumerate(self.feature_names)}
        numbers = np.array([*(shared_number[each.name] for each in summary.features), NO_FEATURE], np.int16)
        series = [summary.series[ids[side]][:MOST_SEEDS] for ids in self._setting_ids]
        # Weights are slow to read, and which ranks are settled matters only when the seeds are too few.
        few = not can_tell(len(self.a.seeds), len(self.b.seeds))
        for lists in read_lists(self.databases[side], series, positions.tolist(), self.k, weights=few):
            yield replace(lists, features=numbers[lists.features]).part(rows=order)

    def _compare(self, id_a: int, id_b: int, a: Lists, b: Lists) -> SettingComparison:
        done = np.flatnonzero(np.all(a.quality != NOT_DONE, axis=0) & np.all(b.quality != NOT_DONE, axis=0))
        a, b, setting = a.part(rows=done), b.part(rows=done), self.a.settings[id_a]
        pairs_a, pairs_b = (each.pairs[each.pairs.max(axis=1) < MOST_SEEDS] for each in (self.a, self.b))
        seeds_a, seeds_b = self.a.seeds[:MOST_SEEDS], self.b.seeds[:MOST_SEEDS]
        # Equal seeds draw the same samples, and would agree better than seeds within a sweep can.
        between = np.argwhere(np.not_equal.outer(seeds_a, seeds_b))
        if seeds_a == seeds_b and len(pairs_a) and {*map(tuple, pairs_a)} == {*map(tuple, pairs_b)}:
            between = np.vstack([pairs_a, pairs_a[:, ::-1]])
        between[:, 1] += len(seeds_a)
        changed = np.flatnonzero(changed_rows(a, b))
        changed_a, changed_b = a.part(rows=changed), b.part(rows=changed)
        judged = len(done) and (can_tell(len(seeds_a), len(seeds_b)) or method_of(setting).has_std_errors)
        return SettingComparison(
            setting_id_a=id_a,
            setting_id_b=id_b,
            setting=setting,
            k=self.k,
            n_rows=len(done),
            jaccard_between=_mean(a.then(b), between),
            jaccard_within_a=_mean(a, pairs_a),
            jaccard_within_b=_mean(b, pairs_b),
            changed_share=len(changed) / len(done) if judged else None,
            complete=len(done) == len(self.rows),
            changes=_Changes(
                done[changed],
                commonest_lists(changed_a),
                commonest_lists(changed_b),
                np.nan_to_num(by_row(changed_a.then(changed_b), between).means()),
            ),
        )


def _match_settings(a: dict[int, Setting], b: dict[int, Setting]) -> list[tuple[int, int]]:
    """The default width grows with the features, so the same multiplier or the same width will do."""

    def identity(setting: Setting, key: str) -> tuple[object, ...]:
        others = [setting.get(other) for other in GRID_KEYS if other not in WIDTH_KEYS]
        return (*others, key, f"{setting.get(key) or 0:.12g}")

    in_b = {identity(setting, key): setting_id for setting_id, setting in b.items() for key in WIDTH_KEYS}
    matches = {
        setting_id: [in_b[each] for key in WIDTH_KEYS if (each := identity(setting, key)) in in_b]
        for setting_id, setting in a.items()
    }
    return [(setting_id, found[0]) for setting_id, found in matches.items() if found]


def _mean(lists: Lists, pairs: Ints) -> float | None:
    totals = by_pair(lists, pairs)
    return float(np.nanmean(totals.means())) if totals.counts.any() else None
