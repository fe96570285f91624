"""Two sweeps side by side, such as a model's and its challenger's: whose reasons changed?"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from limesweep.analysis.changes import can_tell, changed_rows, commonest_lists, with_signs
from limesweep.analysis.matched_values import differing_values
from limesweep.analysis.question import check_measure, choose_k
from limesweep.analysis.scoring import by_pair, by_row
from limesweep.errors import InputError
from limesweep.methods import GRID_KEYS, method_of
from limesweep.records import Bools, Floats, Ints
from limesweep.settings import WIDTH_KEYS, Setting
from limesweep.store.db.connection import Database
from limesweep.store.queries.lists import NO_FEATURE, NOT_DONE, Lists, read_lists
from limesweep.store.queries.rows import Row, read_rows
from limesweep.store.queries.slice_columns import read_explained_data
from limesweep.store.queries.slices import choose_slice
from limesweep.store.queries.summary import SweepSummary, read_summary

MOST_SEEDS = 50  # of each sweep are read


class ChangedRow(NamedTuple):
    """A row whose top k changed by more than seeds explain.

    Attributes:
        a: The row in sweep A.
        b: The same row in sweep B.
        features_a: Its commonest top k in A. A reason whose sign reverses is followed by its sign.
        features_b: Its commonest top k in B.
        jaccard_between: The mean Jaccard between its lists in A and in B.
        same_values: Whether it holds the same values in both.
        list_share_a: The share of A's seeds that gave `features_a`.
        list_share_b: The same for B.
    """

    a: Row
    b: Row
    features_a: tuple[str, ...]
    features_b: tuple[str, ...]
    jaccard_between: float
    same_values: bool
    list_share_a: float
    list_share_b: float


class _Changes(NamedTuple):
    places: Ints  # in the matched rows
    features_a: Ints  # (rows, k), numbered as by `with_signs`
    features_b: Ints
    jaccards: Floats
    shares_a: Floats  # of the seeds, that gave those features
    shares_b: Floats


@dataclass(frozen=True)
class SettingComparison:
    """One setting of both sweeps, on the rows that both have explained under every seed.

    Attributes:
        setting_id_a: The setting's id in sweep A.
        setting_id_b: Its id in sweep B.
        setting: The setting, as A has it.
        k: How many features of each list are compared.
        n_rows: How many rows are compared.
        jaccard_between: The mean Jaccard between a seed of A and another seed of B.
        jaccard_within_a: The mean Jaccard between A's own seeds.
        jaccard_within_b: The same for B.
        changed_share: The share of rows that changed, or None if there are too few seeds to tell.
        n_reversed: In how many of the changed rows a reason's sign reversed.
        measured: The three agreements by the further measure, if one was asked for, by their columns' names.
        complete: Whether all rows that the sweeps share are compared.
        changes: The changed rows, which `Comparison.changed_rows` spells out.
    """

    setting_id_a: int
    setting_id_b: int
    setting: Setting
    k: int
    n_rows: int
    jaccard_between: float | None
    jaccard_within_a: float | None
    jaccard_within_b: float | None
    changed_share: float | None
    n_reversed: int
    measured: dict[str, float | None]
    complete: bool
    changes: _Changes = field(repr=False, compare=False)


class Comparison:
    """Two sweeps, matched by setting, row and the names of their features.

    Args:
        a: The database and the name of sweep A.
        b: The same for sweep B, which may be in another database.
        k: How many features of each list are compared, or None for the default.
        where: Conditions that choose among A's settings and rows.
        measure: A measure of agreement to give besides the Jaccard.
    """

    def __init__(
        self,
        a: tuple[Database, str],
        b: tuple[Database, str],
        k: int | None = None,
        where: Sequence[str] = (),
        measure: str | None = None,
    ) -> None:
        check_measure(measure)
        self.measure = None if measure == "jaccard" else measure
        (database_a, name_a), (database_b, name_b) = a, b
        self.databases = (database_a, database_b)
        self.where = where
        self.a = database_a.read(read_summary, name_a)
        self.b = database_b.read(read_summary, name_b)
        self.k = min(choose_k(self.a, k), choose_k(self.b, k))
        features_a = [each.name for each in self.a.features]
        features_b = [each.name for each in self.b.features]
        self.feature_names = list(dict.fromkeys(features_a + features_b))

        chosen = database_a.read(choose_slice, self.a.sweep, where)
        rows_a = database_a.read(read_rows, self.a.sweep)
        rows_a = [rows_a[position] for position in chosen.positions or range(self.a.sweep.n_rows)]
        rows_b = database_b.read(read_rows, self.b.sweep)
        self.matched_by = "row_key" if _have_keys(rows_a) and _have_keys(rows_b) else "row_id"
        self.rows = self._match_rows(rows_a, rows_b)
        self._setting_ids = _match_settings(chosen.settings, self.b.settings)

        in_common = {
            "setting": self._setting_ids,
            self.matched_by: self.rows,
            "feature's name": set(features_a) & set(features_b),
        }
        for what, shared in in_common.items():
            if not shared:
                raise InputError(f"sweeps {name_a!r} and {name_b!r} have no {what} in common")
        if len({*self.a.seeds, *self.b.seeds}) < 2:
            raise InputError("sweeps with the same single seed cannot be compared. Raise `seeds`")

    @cached_property
    def settings(self) -> list[SettingComparison]:
        """A line for each setting that both sweeps have."""
        both = zip(self._setting_ids, self._read_lists(0, self.a), self._read_lists(1, self.b), strict=True)
        return [self._compare(*ids, lists_a, lists_b) for ids, lists_a, lists_b in both]

    @cached_property
    def differing_values(self) -> dict[str, Bools]:
        """For each column in which some matched rows hold other values in B than in A, whether each does."""
        a = self.databases[0].read(read_explained_data, self.a.sweep.id)
        b = self.databases[1].read(read_explained_data, self.b.sweep.id)
        return differing_values(a, b, np.array([(a.position, b.position) for a, b in self.rows]))

    @cached_property
    def same_values(self) -> Bools:
        """Whether each matched row holds the same values in all columns that both sweeps have."""
        same = np.ones(len(self.rows), bool)
        for differs in self.differing_values.values():
            same &= ~differs
        return same

    def changed_rows(self, line: SettingComparison) -> list[ChangedRow]:
        """The rows that changed under the setting of `line`, the most changed first."""

        def names(own: list[int], other: list[int]) -> tuple[str, ...]:
            found = []
            for number in own:
                if number != NO_FEATURE:
                    feature, is_negative = divmod(number, 2)
                    sign = " (-)" if is_negative else " (+)"
                    found.append(self.feature_names[feature] + (sign if _opposite(number) in other else ""))
            return tuple(found)

        changes = zip(*(each.tolist() for each in line.changes), strict=True)
        found = [
            ChangedRow(
                self.rows[place][0],
                self.rows[place][1],
                names(a, b),
                names(b, a),
                mean,
                bool(self.same_values[place]),
                share_a,
                share_b,
            )
            for place, a, b, mean, share_a, share_b in changes
        ]
        return sorted(found, key=lambda each: (round(each.jaccard_between, 9), each.a.row_id))

    def _match_rows(self, rows_a: list[Row], rows_b: list[Row]) -> list[tuple[Row, Row]]:
        names_a = [getattr(row, self.matched_by) for row in rows_a]
        names_b = [getattr(row, self.matched_by) for row in rows_b]
        shared = (set(names_a) & set(names_b)) - {None}
        for summary, names in ((self.a, names_a), (self.b, names_b)):
            repeated = [name for name, count in Counter(names).items() if count > 1 and name in shared]
            if repeated:
                raise InputError(
                    f"several rows of sweep {summary.sweep.name!r} have the key {repeated[0]!r}, "
                    "so its rows cannot be matched. Give each row a key of its own"
                )
        in_b = dict(zip(names_b, rows_b, strict=True))
        return [(row, in_b[name]) for name, row in zip(names_a, rows_a, strict=True) if name in shared]

    def _read_lists(self, side: int, summary: SweepSummary) -> Iterator[Lists]:
        """Each matched setting's lists for the matched rows, with features numbered as in `feature_names`."""
        positions, order = np.unique([rows[side].position for rows in self.rows], return_inverse=True)
        shared_number = {name: number for number, name in enumerate(self.feature_names)}
        numbers = np.array([*(shared_number[each.name] for each in summary.features), NO_FEATURE], np.int16)
        series = [summary.series[ids[side]][:MOST_SEEDS] for ids in self._setting_ids]
        for lists in read_lists(self.databases[side], series, positions.tolist(), self.k, weights=True):
            yield replace(lists, features=numbers[lists.features]).part(rows=order)

    def _compare(self, id_a: int, id_b: int, a: Lists, b: Lists) -> SettingComparison:
        done = np.flatnonzero(np.all(a.quality != NOT_DONE, axis=0) & np.all(b.quality != NOT_DONE, axis=0))
        a, b = a.part(rows=done), b.part(rows=done)
        setting = self.a.settings[id_a]
        between = _pairs_between(self.a, self.b)
        changed = np.flatnonzero(changed_rows(with_signs(a), with_signs(b)))
        changed_a, changed_b = a.part(rows=changed), b.part(rows=changed)
        tops_a, shares_a = commonest_lists(with_signs(changed_a))
        tops_b, shares_b = commonest_lists(with_signs(changed_b))
        is_reversed = (_opposite(tops_a)[:, :, None] == tops_b[:, None, :]).any(axis=(1, 2))
        is_judged = can_tell(len(self.a.seeds), len(self.b.seeds)) or method_of(setting).has_std_errors
        return SettingComparison(
            setting_id_a=id_a,
            setting_id_b=id_b,
            setting=setting,
            k=self.k,
            n_rows=len(done),
            **self._agreements(a, b, "jaccard"),
            changed_share=len(changed) / len(done) if is_judged and len(done) else None,
            n_reversed=int(is_reversed.sum()),
            measured=self._agreements(a, b, self.measure) if self.measure else {},
            complete=len(done) == len(self.rows),
            changes=_Changes(
                done[changed],
                tops_a,
                tops_b,
                np.nan_to_num(by_row(changed_a.then(changed_b), between).means()),
                shares_a,
                shares_b,
            ),
        )

    def _agreements(self, a: Lists, b: Lists, measure: str) -> dict[str, Any]:
        """The mean of a measure between the sweeps and within each, by the column's name."""
        assert a.weights is not None and b.weights is not None
        both = replace(a.then(b), weights=np.hstack([a.weights, b.weights]))
        compared = {
            "between": (both, _pairs_between(self.a, self.b)),
            "within_a": (a, _pairs_within(self.a)),
            "within_b": (b, _pairs_within(self.b)),
        }
        means: dict[str, float | None] = {}
        for name, (lists, pairs) in compared.items():
            totals = by_pair(lists, pairs, [measure])
            mean = float(np.nanmean(totals.means(measure))) if totals.counts.any() else None
            means[f"{measure}_{name}"] = mean
        return means


def _opposite(reason: Any) -> Any:
    """The same feature with the other sign, as `with_signs` numbers them. No list has that of NO_FEATURE."""
    return reason ^ 1


def _have_keys(rows: list[Row]) -> bool:
    return any(row.row_key is not None for row in rows)


def _match_settings(a: dict[int, Setting], b: dict[int, Setting]) -> list[tuple[int, int]]:
    """Pair the ids of equal settings. The same multiplier or the same absolute width will do."""

    def identity(setting: Setting, width_key: str) -> tuple[object, ...]:
        others = [setting.get(key) for key in GRID_KEYS if key not in WIDTH_KEYS]
        return (*others, width_key, f"{setting.get(width_key) or 0:.12g}")

    in_b = {identity(setting, key): id_b for id_b, setting in b.items() for key in WIDTH_KEYS}
    matches = []
    for id_a, setting in a.items():
        for key in WIDTH_KEYS:
            if identity(setting, key) in in_b:
                matches.append((id_a, in_b[identity(setting, key)]))
                break
    return matches


def _pairs_within(summary: SweepSummary) -> Ints:
    """A sweep's own pairs, among the seeds that are read."""
    pairs: Ints = summary.pairs[summary.pairs.max(axis=1) < MOST_SEEDS]
    return pairs


def _pairs_between(a: SweepSummary, b: SweepSummary) -> Ints:
    """Pairs of a seed of A and another seed of B, whose lists come after A's.

    Equal seeds draw the same samples, and would agree better than the seeds within a sweep can.
    """
    seeds_a, seeds_b = a.seeds[:MOST_SEEDS], b.seeds[:MOST_SEEDS]
    pairs_a, pairs_b = _pairs_within(a), _pairs_within(b)
    if seeds_a == seeds_b and len(pairs_a) and set(map(tuple, pairs_a)) == set(map(tuple, pairs_b)):
        between = np.vstack([pairs_a, pairs_a[:, ::-1]])
    else:
        between = np.argwhere(np.not_equal.outer(seeds_a, seeds_b))
    between[:, 1] += len(seeds_a)
    return between
