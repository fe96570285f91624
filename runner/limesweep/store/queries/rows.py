"""The explained rows: finding one, and reading its features across seeds."""

from collections import defaultdict
from collections.abc import Sequence
from math import hypot, inf, nan, sqrt
from typing import NamedTuple

import orjson
import sqlalchemy as sa

from limesweep.errors import InputError
from limesweep.store import tables as t
from limesweep.store.sweeps import StoredSweep

_LARGEST_ROW_ID = 2**31 - 1


class Row(NamedTuple):
    position: int
    row_id: int
    row_key: str | None
    label: str | None  # the class that is explained
    prediction: float | None  # None if the model failed on the row
    margin: float | None


class FeatureSpread(NamedTuple):
    """One feature of one row across a setting's seeds, as in the feature_stability view."""

    feature: str
    inclusion_rate: float
    weight_mean: float
    weight_variance: float | None
    sign_agreement: float

    @property
    def weight_sd(self) -> float | None:
        return self.weight_variance and sqrt(self.weight_variance)


class Boundary(NamedTuple):
    """Where one list's top k ends, as a method that knows its own error saw it."""

    settled: bool  # the last entry of the top k surely outweighs the next candidate
    samples_used: int
    features: tuple[int, ...]  # that entry's column number, and the next one's if the list has it
    lead: float  # of the one weight over the other, as a share of the largest; NaN without the other
    error: float  # the standard error of that


def read_rows(connection: sa.Connection, sweep: StoredSweep) -> list[Row]:
    """In order of position."""
    return [Row(*row) for row in connection.execute(_rows_of(sweep).order_by(t.rows.c.position))]


def find_row(connection: sa.Connection, sweep: StoredSweep, name: str) -> Row:
    """The row with this row_id, else with this row_key."""
    rows = t.rows.c
    in_sweep = _rows_of(sweep).order_by(rows.row_id).limit(5)
    is_number = name.isascii() and name.isdigit() and len(name) <= 10 and int(name) <= _LARGEST_ROW_ID
    for condition in ([rows.row_id == int(name)] if is_number else []) + [rows.row_key == name]:
        found = connection.execute(in_sweep.where(condition)).all()
        if len(found) == 1:
            return Row(*found[0])
        if found:
            ids = ", ".join(str(row.row_id) for row in found)
            raise InputError(f"several rows have the key {name!r}, so give a row_id, such as {ids}")
    ids = ", ".join(str(row.row_id) for row in connection.execute(in_sweep))
    raise InputError(
        f"sweep {sweep.name!r} explains no row whose row_id or row_key is {name!r}. "
        f"Its lowest row_ids are {ids}, and the explained_rows view has them all"
    )


def read_feature_spreads(
    connection: sa.Connection, setting_ids: Sequence[int], row: Row, k: int
) -> dict[int, list[FeatureSpread]]:
    """By setting, with the features that most seeds put in the top k first."""
    view = sa.table(
        "feature_stability", *map(sa.column, ("setting_id", "k", "row_id", *FeatureSpread._fields))
    ).c
    query = sa.select(view.setting_id, *(view[name] for name in FeatureSpread._fields))
    query = query.where(view.k == k, view.row_id == row.row_id, view.setting_id.in_(setting_ids))
    spreads = defaultdict(list)
    for setting_id, *figures in connection.execute(query):
        spreads[setting_id].append(FeatureSpread(*figures))
    return {
        key: sorted(
            spreads[key], key=lambda each: (-each.inclusion_rate, -abs(each.weight_mean), each.feature)
        )
        for key in setting_ids
    }


def read_conditions(connection: sa.Connection, setting_id: int, row: Row) -> dict[str, str]:
    """How a setting's lists word the row's features, as in "age <= 33.00"."""
    view = sa.table("rankings", *map(sa.column, ("setting_id", "row_id", "feature", "condition"))).c
    query = sa.select(view.feature, view.condition).distinct()
    query = query.where(view.setting_id == setting_id, view.row_id == row.row_id)
    return {row.feature: row.condition for row in connection.execute(query)}


def read_boundaries(connection: sa.Connection, series: Sequence[int], row: Row, k: int) -> list[Boundary]:
    results = t.results.c
    query = sa.select(*results["features", "weights", "std_errors", "settled", "samples_used"])
    query = query.where(
        results.series_id.in_(series), results.position == row.position, results.settled != ""
    )
    boundaries = []
    for features, *arrays, settled, samples_used in connection.execute(query):
        weights, errors = (orjson.loads(each) if isinstance(each, str) else each for each in arrays)
        last, largest = min(k, len(features)) - 1, abs(weights[0]) or 1
        sides = tuple(ord(character) - t.FIRST_FEATURE_CHARACTER for character in features[last : k + 1])
        lead = abs(weights[last]) - abs(weights[k]) if len(sides) == 2 else nan
        error = hypot(*(inf if each is None else each for each in errors[last : k + 1]))  # JSON has no inf
        boundaries.append(
            Boundary(settled[last] == "1", samples_used, sides, lead / largest, error / largest)
        )
    return boundaries


def _rows_of(sweep: StoredSweep) -> sa.Select:
    return sa.select(*(t.rows.c[name] for name in Row._fields)).where(t.rows.c.sweep_id == sweep.id)
