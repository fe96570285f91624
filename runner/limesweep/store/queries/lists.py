"""Reading ranked lists in bulk, as arrays."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np
import orjson
import sqlalchemy as sa
from numpy.typing import NDArray

from limesweep.records import Bools, Floats, Ints, Quality
from limesweep.store import tables as t
from limesweep.store.db.bulk import among
from limesweep.store.db.connection import Database
from limesweep.store.db.interrupts import QueryThreads

T = TypeVar("T")

NO_FEATURE = -1
NOT_DONE = -1  # in place of a quality
_THREADS = 4
# Small settings share a query, up to these sizes.
_QUERY_RESULTS = 50_000
_QUERY_SERIES = 2_000
_LONGEST_WEIGHT = len("-1.2345678901234567e-308, ")
_NO_TOTALS = (0, 0, 0, 0)
_results = t.results.c


@dataclass(frozen=True)
class Lists:
    """The first entries of some series' lists for some rows. A series is one setting and seed.

    Attributes:
        features: Column numbers as (ranks, series, rows), and NO_FEATURE past a list's end.
        quality: A Quality or NOT_DONE, as (series, rows).
        weights: Like `features`, and 0 past a list's end. None unless they were asked for.
        settled: Whether each entry surely outweighs the next. It is read with the weights.
    """

    features: NDArray[np.int16]
    quality: NDArray[np.int8]
    weights: Floats | None = None
    settled: Bools | None = None

    @cached_property
    def lengths(self) -> NDArray[np.int16]:
        """How many entries each list has here, as (series, rows)."""
        return np.sum(self.features != NO_FEATURE, axis=0, dtype=np.int16)

    @cached_property
    def usable(self) -> Bools:
        """Whether each list is done and not empty. The order of weights that are all zero means nothing."""
        return (self.quality != NOT_DONE) & (self.quality != Quality.EMPTY)

    def settled_at(self, k: int) -> Bools:
        """Whether the last entry of the top `k` surely outweighs the next candidate, as (series, rows)."""
        assert self.settled is not None
        last = np.clip(self.lengths, 1, k) - 1
        return np.take_along_axis(self.settled, last[None], axis=0)[0]

    def part(self, series: Ints | slice = slice(None), rows: Ints | slice = slice(None)) -> "Lists":
        """The lists at some places among `series` and `rows`. Only one of the two may be an array."""
        return Lists(
            self.features[:, series, rows],
            self.quality[series, rows],
            None if self.weights is None else self.weights[:, series, rows],
            None if self.settled is None else self.settled[:, series, rows],
        )

    def top(self, k: int) -> "Lists":
        """The first `k` entries of these lists."""
        return Lists(
            self.features[:k],
            self.quality,
            None if self.weights is None else self.weights[:k],
            None if self.settled is None else self.settled[:k],
        )

    def then(self, other: "Lists") -> "Lists":
        """These lists followed by the series of `other`, without weights."""
        return Lists(np.hstack([self.features, other.features]), np.vstack([self.quality, other.quality]))


class Fits(NamedTuple):
    """How well a setting's local models fit. A method without local models has neither figure.

    Attributes:
        r2_mean: The mean R² of the fits.
        neighbour_mass_mean: The mean of the sums of their samples' kernel weights.
    """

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
    """The lists of each setting in turn, so that only a few settings are in memory.

    Args:
        database: The database to read.
        series: For each setting, the ids of its series.
        positions: The rows' positions, ascending.
        depth: How many entries of each list to read.
        weights: Whether to read the weights too, and which entries are settled.
    """
    return _by_setting(database, series, positions, partial(_lists, depth=depth, with_weights=weights))


def read_fits(
    database: Database, series: Sequence[Sequence[int]], positions: Sequence[int], groups: Sequence[Ints] = ()
) -> Iterator[list[Fits]]:
    """For each setting in turn, its fits on all of the rows and then on each group.

    Args:
        database: The database to read.
        series: For each setting, the ids of its series.
        positions: The rows' positions, ascending.
        groups: For each group, the places of its rows in `positions`.
    """
    query = _totals_by_row if groups else _totals_by_series
    for totals in _by_setting(database, series, positions, query):
        yield [_mean_fits(totals), *(_mean_fits(totals[rows]) for rows in groups)]


def _mean_fits(totals: Floats) -> Fits:
    r2, n_r2, mass, n_mass = np.nansum(totals, axis=0).tolist()
    return Fits(r2 / n_r2 if n_r2 else None, mass / n_mass if n_mass else None)


def read_masses(connection: sa.Connection, series: Sequence[int], positions: Sequence[int]) -> list[float]:
    """The neighbour mass of each result that has one, for the ids `series` and the ascending `positions`."""
    mass = _results.neighbour_mass
    return list(connection.scalars(sa.select(mass).where(_among([series], positions), mass.is_not(None))))


def exact_settings(connection: sa.Connection, setting_ids: Sequence[int]) -> set[int]:
    """Those of `setting_ids` with no result that rests on samples. Only an exact one says it used none."""
    series = t.series.c
    sampled = (_results.series_id == series.id, sa.func.coalesce(_results.samples_used, 1) > 0)
    first = sa.select(_results.position).where(*sampled).limit(1).scalar_subquery()
    query = sa.select(series.setting_id).where(among(series.setting_id, setting_ids), first.is_not(None))
    return set(setting_ids) - set(connection.scalars(query))


def joined_numbers(number: sa.ColumnElement[int]) -> sa.ColumnElement[str]:
    """An aggregate of `number` as one text, for `split_numbers`. Rows take several times as long to fetch."""
    return sa.func.aggregate_strings(sa.cast(number, sa.Text), ",")


def split_numbers(text: str | None) -> Ints:
    """The numbers in a `text` that `joined_numbers` gave."""
    return np.fromstring(text or "", np.int64, sep=",")


def _by_setting(
    database: Database,
    series: Sequence[Sequence[int]],
    positions: Sequence[int],
    query: Callable[[sa.Connection, Sequence[Sequence[int]], Sequence[int]], list[T]],
) -> Iterator[T]:
    """What `query` gives for each setting. It is called for a few settings at a time, on several threads."""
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
    """The lists of each of a few settings, from one query."""
    query = _lists_query(depth, with_weights, postgres=connection.dialect.name == "postgresql")
    found = connection.execute(query.where(_among(series, positions))).all()
    lists = _as_arrays(found, list(chain.from_iterable(series)), positions, depth, with_weights)
    ends = np.cumsum([len(each) for each in series])
    return [lists.part(slice(end - len(each), end)) for each, end in zip(series, ends, strict=True)]


def _lists_query(depth: int, with_weights: bool, *, postgres: bool) -> sa.Select:
    """A query for one row a series, in which each column joins all of its results into one text.

    A query's aggregates all see its rows in one order, whichever that is.
    """

    def joined_starts(text: sa.ColumnElement[str], padding: str) -> sa.ColumnElement[str]:
        return sa.func.aggregate_strings(sa.func.substr(text + padding * depth, 1, depth), "")

    query: sa.Select = sa.select(
        _results.series_id,
        sa.func.count().label("n_results"),
        joined_numbers(_results.position * len(Quality) + _results.quality).label("positions_and_qualities"),
        joined_starts(_results.features, chr(t.FIRST_FEATURE_CHARACTER + NO_FEATURE)).label("top_features"),
    )
    if with_weights:
        query = query.add_columns(
            sa.func.aggregate_strings(_leading_weights(depth, postgres=postgres), ",").label("all_weights"),
            joined_starts(sa.func.coalesce(_results.settled, ""), "0").label("top_settled"),
        )
    return query.group_by(_results.series_id)


def _leading_weights(depth: int, *, postgres: bool) -> sa.ColumnElement[str]:
    """A JSON list with at least the first `depth` of a result's weights. The rest would be slow to parse."""
    if postgres:
        return sa.cast(sa.func.to_json(sa.literal_column(f"weights[1:{depth:d}]")), sa.Text)
    start = sa.func.substr(_results.weights, 1, 1 + depth * _LONGEST_WEIGHT)
    whole_numbers = sa.func.rtrim(start, "0123456789.eE+-")  # the cut may have fallen inside a number
    return sa.func.rtrim(whole_numbers, ", ]", type_=sa.Text) + "]"


def _as_arrays(
    found: Sequence[sa.Row], series: list[int], positions: Sequence[int], depth: int, with_weights: bool
) -> Lists:
    """Take apart the texts that `_lists_query` has found."""
    shape = (depth, len(series), len(positions))
    lists = Lists(
        features=np.full(shape, NO_FEATURE, np.int16),
        quality=np.full(shape[1:], NOT_DONE, np.int8),
        weights=np.zeros(shape) if with_weights else None,
        settled=np.zeros(shape, bool) if with_weights else None,
    )
    if not found:
        return lists
    numbers = split_numbers(",".join(row.positions_and_qualities for row in found))
    stored_positions, qualities = np.divmod(numbers, len(Quality))
    places = {series_id: place for place, series_id in enumerate(series)}
    in_series = np.repeat([places[row.series_id] for row in found], [row.n_results for row in found])
    in_rows = np.searchsorted(positions, stored_positions)

    lists.quality[in_series, in_rows] = qualities
    features = _code_points([row.top_features for row in found], depth)
    lists.features[:, in_series, in_rows] = features - t.FIRST_FEATURE_CHARACTER
    if lists.weights is not None and lists.settled is not None:
        lists.weights[:, in_series, in_rows] = _top_weights([row.all_weights for row in found], depth)
        settled = _code_points([row.top_settled for row in found], depth)
        lists.settled[:, in_series, in_rows] = settled == ord("1")
    return lists


def _code_points(texts: list[str], depth: int) -> Ints:
    """The characters of texts that hold `depth` of them for each result, as (ranks, results)."""
    return np.frombuffer("".join(texts).encode("utf-32-le"), "<i4").reshape(-1, depth).T


def _top_weights(texts: list[str], depth: int) -> Floats:
    """The first weights of JSON lists that are joined by commas, padded with 0, as (ranks, results)."""
    # They are parsed as one list, in half the time. The commas before a bracket tell where its list starts.
    joined = ",".join(texts).replace("[]", "[0]").encode()
    characters = np.frombuffer(joined, np.uint8)
    starts = np.searchsorted(np.flatnonzero(characters == ord(",")), np.flatnonzero(characters == ord("[")))
    numbers = orjson.loads(b"[%b]" % joined.translate(None, b"[]"))
    places, stops = starts + np.arange(depth)[:, None], np.append(starts[1:], len(numbers))
    return np.where(places < stops, np.fromiter(numbers, float, len(numbers)).take(places, mode="clip"), 0)


def _totals_by_series(
    connection: sa.Connection, series: Sequence[Sequence[int]], positions: Sequence[int]
) -> list[Floats]:
    """Each setting's totals, a row for each series. This is quick, since results are stored in that order."""
    found = _fit_totals(connection, series, positions, _results.series_id)
    return [np.array([found.get(series_id, _NO_TOTALS) for series_id in each], float) for each in series]


def _totals_by_row(
    connection: sa.Connection, series: Sequence[Sequence[int]], positions: Sequence[int]
) -> list[Floats]:
    """Each setting's totals, a row for each position."""
    settings = (_fit_totals(connection, [each], positions, _results.position) for each in series)
    return [np.array([found.get(at, _NO_TOTALS) for at in positions], float) for found in settings]


def _fit_totals(
    connection: sa.Connection,
    series: Sequence[Sequence[int]],
    positions: Sequence[int],
    key: sa.ColumnElement[int],
) -> dict[int, Sequence[float | None]]:
    """The sum and the count of each figure of `Fits`, for each value of `key`."""
    figures = (_results.r2, _results.neighbour_mass)
    totals = [total for figure in figures for total in (sa.func.sum(figure), sa.func.count(figure))]
    query = sa.select(key, *totals).where(_among(series, positions)).group_by(key)
    return {row[0]: row[1:] for row in connection.execute(query)}
