"""The explained rows: finding one, and reading its features across seeds."""

from collections import defaultdict
from collections.abc import Sequence
from math import hypot, inf, nan, sqrt
from typing import NamedTuple

import sqlalchemy as sa

from limesweep.errors import InputError
from limesweep.store import tables as t
from limesweep.store.queue.results import stored_numbers
from limesweep.store.sweeps import StoredSweep

_LARGEST_ROW_ID = 2**31 - 1


class Row(NamedTuple):
    """An explained row.

    Attributes:
        position: Its place in the order in which the sweep explains rows.
        row_id: Its place among its file's data rows.
        row_key: The user's own name for it.
        label: The class that is explained.
        prediction: The model's output for that class, or None if the model failed on the row.
        margin: The best probability minus the second best.
    """

    position: int
    row_id: int
    row_key: str | None
    label: str | None
    prediction: float | None
    margin: float | None


class FeatureSpread(NamedTuple):
    """One feature of one row across a setting's seeds, as in the feature_stability view.

    Attributes:
        feature: Its name.
        inclusion_rate: The share of the seeds that put it in the top k.
        weight_mean: Its mean weight in the lists that have it.
        weight_variance: The variance of those weights, or None if there is only one.
        sign_agreement: The share of them that have the commonest sign.
    """

    feature: str
    inclusion_rate: float
    weight_mean: float
    weight_variance: float | None
    sign_agreement: float

    @property
    def weight_sd(self) -> float | None:
        """The standard deviation of its weights, or None if there is only one."""
        return None if self.weight_variance is None else sqrt(self.weight_variance)


class Boundary(NamedTuple):
    """Where one list's top k ends, as a method that knows its own error saw it.

    Attributes:
        settled: Whether the last entry of the top k surely outweighs the next candidate.
        samples_used: How many samples the list took.
        features: That entry's column number, and the next one's if the list has it.
        lead: The lead of the one weight over the other, as a share of the largest. NaN without the other.
        error: The standard error of that lead.
        ran_out: Whether the list stopped for lack of samples, or None if its release did not store that.
    """

    settled: bool
    samples_used: int
    features: tuple[int, ...]
    lead: float
    error: float
    ran_out: bool | None = None


def read_rows(connection: sa.Connection, sweep: StoredSweep) -> list[Row]:
    """The explained rows of `sweep`, in order of position."""
    return [Row(*row) for row in connection.execute(_rows_of(sweep).order_by(t.rows.c.position))]


def find_row(connection: sa.Connection, sweep: StoredSweep, name: str) -> Row:
    """The row of `sweep` whose row_id is `name`, or else whose row_key is."""
    rows = t.rows.c
    in_sweep = _rows_of(sweep).order_by(rows.row_id).limit(5)
    is_number = name.isascii() and name.isdigit() and len(name) <= 10 and int(name) <= _LARGEST_ROW_ID
    conditions = [rows.row_key == name]
    if is_number:
        conditions.insert(0, rows.row_id == int(name))
    for condition in conditions:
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
    """A row's features by setting id, with those that most seeds put in the top k first.

    Args:
        setting_ids: The settings to read.
        row: The row.
        k: How many of each list's features count as its top.
    """
    view = sa.table(
        "feature_stability", *map(sa.column, ("setting_id", "k", "row_id", *FeatureSpread._fields))
    ).c
    query = sa.select(view.setting_id, *(view[name] for name in FeatureSpread._fields))
    query = query.where(view.k == k, view.row_id == row.row_id, view.setting_id.in_(setting_ids))
    spreads = defaultdict(list)
    for setting_id, *figures in connection.execute(query):
        spreads[setting_id].append(FeatureSpread(*figures))

    def order(spread: FeatureSpread) -> tuple[float, float, str]:
        return -spread.inclusion_rate, -abs(spread.weight_mean), spread.feature

    return {setting_id: sorted(spreads[setting_id], key=order) for setting_id in setting_ids}


def read_conditions(connection: sa.Connection, setting_id: int, row: Row) -> dict[str, str]:
    """How the setting with `setting_id` words each feature of `row`, as in "age <= 33.00"."""
    view = sa.table("rankings", *map(sa.column, ("setting_id", "row_id", "feature", "condition"))).c
    query = sa.select(view.feature, view.condition).distinct()
    query = query.where(view.setting_id == setting_id, view.row_id == row.row_id)
    return {entry.feature: entry.condition for entry in connection.execute(query)}


def read_boundaries(connection: sa.Connection, series: Sequence[int], row: Row, k: int) -> list[Boundary]:
    """Where the top k ends, in each of a row's lists that has standard errors.

    Args:
        series: The ids of the series to read.
        row: The row.
        k: How many of each list's features count as its top.
    """
    results = t.results.c
    query = sa.select(*results["features", "weights", "std_errors", "settled", "samples_used", "ran_out"])
    query = query.where(
        results.series_id.in_(series), results.position == row.position, results.settled != ""
    )
    return [_boundary(result, k) for result in connection.execute(query)]


def _boundary(result: sa.Row, k: int) -> Boundary:
    weights = stored_numbers(result.weights)
    largest = abs(weights[0]) or 1
    last = min(k, len(result.features)) - 1
    sides = slice(last, k + 1)  # the last entry of the top k, and the next if there is one
    features = tuple(ord(character) - t.FIRST_FEATURE_CHARACTER for character in result.features[sides])
    lead = abs(weights[last]) - abs(weights[k]) if len(features) == 2 else nan
    errors = [inf if error is None else error for error in stored_numbers(result.std_errors)[sides]]
    settled = result.settled[last] == "1"
    return Boundary(
        settled, result.samples_used, features, lead / largest, hypot(*errors) / largest, result.ran_out
    )


def _rows_of(sweep: StoredSweep) -> sa.Select:
    return sa.select(*(t.rows.c[name] for name in Row._fields)).where(t.rows.c.sweep_id == sweep.id)
