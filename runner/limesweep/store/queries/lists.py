"""Reading ranked lists in bulk, as arrays."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np
import orjson
import sqlalchemy as sa
from numpy.typing import NDArray

from limesweep.records import Bools, Floats, Ints, Quality
from limesweep.store import tables as t
from limesweep.store.db.connection import Database
from limesweep.store.db.interrupts import QueryThreads

T = TypeVar("T")

NO_FEATURE = -1
NOT_DONE = -1  # in place of a quality
_THREADS = 4
_QUERY_RESULTS, _QUERY_SERIES = 50_000, 2_000  # small settings share a query, up to these sizes
_NO_TOTALS = (0, 0, 0, 0)
_results = t.results.c


@dataclass(frozen=True)
class Lists:
    """The first entries of some series' lists for some rows. A series is one setting and seed."""

    features: NDArray[np.int16]  # (ranks, series, rows) column numbers, and NO_FEATURE past a list's end
    quality: NDArray[np.int8]  # (series, rows) a Quality, or NOT_DONE
    weights: Floats | None = None  # like `features`, and 0 past a list's end
    settled: Bools | None = None  # likewise: the entry surely outweighs the next. Read with the weights

    @cached_property
    def lengths(self) -> NDArray[np.int16]:
        return np.sum(self.features != NO_FEATURE, axis=0, dtype=np.int16)

    @cached_property
    def usable(self) -> Bools:
        """Done, and not empty: the order of weights that are all zero means nothing."""
        return (self.quality != NOT_DONE) & (self.quality != Quality.EMPTY)

    def settled_at(self, k: int) -> Bools:
        """(series, rows): the last entry of the top k surely outweighs the next candidate."""
        assert self.settled is not None
        last = np.clip(self.lengths, 1, k) - 1
        return np.take_along_axis(self.settled, last[None], axis=0)[0]

    def part(self, series: Ints | slice = slice(None), rows: Ints | slice = slice(None)) -> "Lists":
        """Only one of the two may be an array."""
        return Lists(
            self.features[:, series, rows],
            self.quality[series, rows],
            None if self.weights is None else self.weights[:, series, rows],
            None if self.settled is None else self.settled[:, series, rows],
        )

    def then(self, other: "Lists") -> "Lists":
        """With the series of `other` after its own, and no weights."""
        return Lists(np.hstack([self.features, other.features]), np.vstack([self.quality, other.quality]))


class Fits(NamedTuple):
    """How well a setting's local models fit. A method without local models has neither figure."""

    r2_mean: float | None
    neighbour_mass_mean: float | None


def read_lists(
    database: Database,
    series: Sequence[Sequence[int]],
    positions: Sequence[int],
    depth: int,
    *,
    weights: bool = False,
) -> Iterator[Lists]:
    """For each setting's `series` in turn, so that only a few are in memory. `positions` are ascending."""
    return _by_setting(database, series, positions, partial(_lists, depth=depth, with_weights=weights))


def read_fits(
    database: Database, series: Sequence[Sequence[int]], positions: Sequence[int], groups: Sequence[Ints] = ()
) -> Iterator[list[Fits]]:
    """For each setting: on all of the rows, and then on each of `groups`, which are places in `positions`."""
    for totals in _by_setting(database, series, positions, _totals_by_row if groups else _totals_by_series):
        sums = (
            np.nansum(part, axis=0).reshape(2, 2) for part in (totals, *(totals[rows] for rows in groups))
        )
        yield [Fits(*(total / n if n else None for total, n in each.tolist())) for each in sums]


def read_masses(connection: sa.Connection, series: Sequence[int], positions: Sequence[int]) -> list[float]:
    mass = _results.neighbour_mass
    return list(connection.scalars(sa.select(mass).where(_among([series], positions), mass.is_not(None))))


def joined_numbers(number: sa.ColumnElement[int]) -> sa.ColumnElement[str]:
    """One text for `split_numbers`. Python takes several times as long to fetch as many rows."""
    return sa.func.aggregate_strings(sa.cast(number, sa.Text), ",")


def split_numbers(text: str | None) -> Ints:
    return np.fromstring(text or "", np.int64, sep=",")


def _by_setting(
    database: Database,
    series: Sequence[Sequence[int]],
    positions: Sequence[int],
    query: Callable[[sa.Connection, Sequence[Sequence[int]], Sequence[int]], list[T]],
) -> Iterator[T]:
    threads = QueryThreads(_THREADS)

    def read(connection: sa.Connection, part: Sequence[Sequence[int]]) -> list[T]:
        if database.is_postgres:
            # Statistics taken early in a run would have it read the whole table for each setting.
            connection.exec_driver_sql("SET LOCAL enable_seqscan = off")
        with threads.watching(connection.connection.driver_connection):
            return query(connection, part, positions)

    n_seeds = max(map(len, series), default=1)
    step = max(min(_QUERY_RESULTS // len(positions), _QUERY_SERIES) // n_seeds, 1)
    reads = [partial(database.read, read, series[at : at + step]) for at in range(0, len(series), step)]
    for start in range(0, len(reads), _THREADS):
        yield from chain.from_iterable(threads.run(reads[start : start + _THREADS]))


def _among(series: Sequence[Sequence[int]], positions: Sequence[int]) -> sa.TextClause:
    # Spelled out, since a slice can have more rows than a statement can have parameters.
    rows = f"BETWEEN {positions[0]:d} AND {positions[-1]:d}"
    if positions[-1] - positions[0] >= len(positions):
        rows = f"IN ({','.join(map(str, positions))})"
    return sa.text(f"series_id IN ({','.join(map(str, chain.from_iterable(series)))}) AND position {rows}")


def _lists(
    connection: sa.Connection,
    series: Sequence[Sequence[int]],
    positions: Sequence[int],
    depth: int,
    with_weights: bool,
) -> list[Lists]:
    def first(text: sa.ColumnElement[str], padding: str) -> sa.ColumnElement[str]:
        return sa.func.aggregate_strings(sa.func.substr(text + padding * depth, 1, depth), "")

    def code_points(texts: Sequence[str]) -> Ints:
        return np.frombuffer("".join(texts).encode("utf-32-le"), "<i4").reshape(-1, depth).T

    # A query's aggregates all see its rows in one order, whichever that is.
    columns: list[Any] = [
        _results.series_id,
        sa.func.count(),
        joined_numbers(_results.position * len(Quality) + _results.quality),
        first(_results.features, chr(t.FIRST_FEATURE_CHARACTER + NO_FEATURE)),
    ]
    if with_weights:
        postgres = connection.dialect.name == "postgresql"
        as_json = sa.func.to_json(_results.weights) if postgres else _results.weights
        columns.append(sa.func.aggregate_strings(sa.cast(as_json, sa.Text), ","))
        columns.append(first(sa.func.coalesce(_results.settled, ""), "0"))
    query = sa.select(*columns).where(_among(series, positions)).group_by(_results.series_id)
    found = connection.execute(query).all()

    places = {series_id: place for place, series_id in enumerate(chain.from_iterable(series))}
    shape = (depth, len(places), len(positions))
    features, quality = np.full(shape, NO_FEATURE, np.int16), np.full(shape[1:], NOT_DONE, np.int8)
    weights, settled = (np.zeros(shape), np.zeros(shape, bool)) if with_weights else (None, None)
    if found:
        ids, counts, numbers, characters, *texts = zip(*found, strict=True)
        stored_positions, qualities = np.divmod(split_numbers(",".join(numbers)), len(Quality))
        down = np.repeat([places[series_id] for series_id in ids], counts)
        across = np.searchsorted(positions, stored_positions)
        features[:, down, across] = code_points(characters) - t.FIRST_FEATURE_CHARACTER
        quality[down, across] = qualities
        if weights is not None and settled is not None:
            settled[:, down, across] = code_points(texts[1]) == ord("1")
            zeros = [0.0] * depth
            padded = ((each + zeros)[:depth] for text in texts[0] for each in orjson.loads(f"[{text}]"))
            weights[:, down, across] = np.fromiter(chain.from_iterable(padded), float).reshape(-1, depth).T
    lists, ends = Lists(features, quality, weights, settled), np.cumsum([len(each) for each in series])
    return [lists.part(slice(end - len(each), end)) for each, end in zip(series, ends, strict=True)]


def _totals_by_series(
    connection: sa.Connection, series: Sequence[Sequence[int]], positions: Sequence[int]
) -> list[Floats]:
    """The quicker way, since results are stored in this order."""
    found = _fit_totals(connection, series, positions, _results.series_id)
    return [np.array([found.get(series_id, _NO_TOTALS) for series_id in each], float) for each in series]


def _totals_by_row(
    connection: sa.Connection, series: Sequence[Sequence[int]], positions: Sequence[int]
) -> list[Floats]:
    settings = (_fit_totals(connection, [each], positions, _results.position) for each in series)
    return [np.array([found.get(at, _NO_TOTALS) for at in positions], float) for found in settings]


def _fit_totals(
    connection: sa.Connection,
    series: Sequence[Sequence[int]],
    positions: Sequence[int],
    key: sa.ColumnElement[int],
) -> dict[int, Sequence[float | None]]:
    """The sum and the count of each figure of `Fits`."""
    figures = (_results.r2, _results.neighbour_mass)
    totals = [total for figure in figures for total in (sa.func.sum(figure), sa.func.count(figure))]
    query = sa.select(key, *totals).where(_among(series, positions)).group_by(key)
    return {row[0]: row[1:] for row in connection.execute(query)}
