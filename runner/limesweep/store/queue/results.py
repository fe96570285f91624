"""Writing explanations as rows of ls_results, and reading them back."""

from collections import defaultdict
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa

from limesweep.records import DIAGNOSTICS, Bools, Explanations, Floats, Ints, Outcome
from limesweep.settings import ORACLE_ENGINE
from limesweep.store import tables as t
from limesweep.store.db.bulk import insert_columns


def write_results(connection: sa.Connection, series: list[tuple[int, int]], outcome: Outcome) -> int:
    """Store explanations, and return their number.

    Args:
        series: The series id and the number of attempts, for each of the outcome's settings.
        outcome: What a worker computed.
    """
    postgres = connection.dialect.name == "postgresql"
    by_stock_lime = int(outcome.engine == ORACLE_ENGINE)
    # Explanations that have the same columns are inserted together.
    alike: dict[tuple[str, ...], dict[str, list[Any]]] = {}
    for (series_id, attempts), lists in zip(series, outcome.explanations, strict=True):
        n_rows = len(lists.positions)
        if not n_rows:
            continue
        columns = {
            "series_id": [series_id] * n_rows,
            "attempts": [attempts] * n_rows,
            "by_stock_lime": [by_stock_lime] * n_rows,
            **_columns(lists, postgres),
        }
        gathered = alike.setdefault(tuple(columns), defaultdict(list))
        for name, values in columns.items():
            gathered[name] += values
    for gathered in alike.values():
        insert_columns(connection, t.results, gathered)
    return sum(len(lists.positions) for lists in outcome.explanations)


def _columns(lists: Explanations, postgres: bool) -> dict[str, list[Any]]:
    """The columns of ls_results for one series' lists, without those that only other methods have."""
    used = np.arange(lists.features.shape[1]) < lists.lengths[:, None]
    columns: dict[str, list[Any]] = {
        "position": lists.positions.tolist(),
        "quality": lists.quality.tolist(),
        "features": _texts(lists.features + t.FIRST_FEATURE_CHARACTER, used),
        "weights": _arrays(lists.weights, used, postgres),
    }
    missing = np.isnan(lists.diagnostics)
    diagnostics = np.where(missing, np.array(None), lists.diagnostics) if missing.any() else lists.diagnostics
    columns |= zip(DIAGNOSTICS, diagnostics.T.tolist(), strict=True)
    if lists.std_errors is not None:
        columns["std_errors"] = _arrays(lists.std_errors, used, postgres)
    if lists.settled is not None:
        columns["settled"] = _texts(lists.settled + ord("0"), used)
    if lists.samples_used is not None:
        columns["samples_used"] = lists.samples_used.tolist()
    if lists.ran_out is not None:
        columns["ran_out"] = lists.ran_out.tolist()
    return columns


def _texts(code_points: Ints, used: Bools) -> list[str]:
    """A text for each row, made of its code points that are `used`."""
    if not used.size:
        return [""] * len(used)
    # numpy reads code points as text, and drops the zeros at the end of a shorter list.
    characters = np.ascontiguousarray(np.where(used, code_points, 0), np.uint32)
    return characters.view(f"U{used.shape[1]}").ravel().tolist()


def _arrays(numbers: Floats, used: Bools, postgres: bool) -> list[str]:
    """Each row's numbers that are `used`, written as a Postgres array or as JSON."""
    rows: Any = np.ascontiguousarray(numbers, float)
    if not used.all():
        rows = [row[:length] for row, length in zip(rows, used.sum(axis=1), strict=True)]
    # orjson writes the shortest text that reads back as the same double, far faster than repr.
    text = np.frombuffer(orjson.dumps(rows, option=orjson.OPT_SERIALIZE_NUMPY), np.uint8)[1:].copy()
    # That is `[1,2],[3,4]]`. It is cut between the rows as bytes, which is quicker than as text.
    ends = np.flatnonzero(text[:-1] == ord("]"))
    text[ends + 1] = ord(" ")
    if postgres:
        starts = np.append(0, ends[:-1] + 2)
        text[starts] = ord("{")
        text[ends] = ord("}")
    return str(text[:-1].data, "ascii").split(" ")


def stored_numbers(stored: str | list[float]) -> list[Any]:
    """The weights or standard errors in `stored`, which SQLite gives as JSON. There, infinity is None."""
    return list(orjson.loads(stored)) if isinstance(stored, str) else stored


def read_result(connection: sa.Connection, series_id: int, index: int) -> Explanations:
    """The stored explanation number `index`, in order of position, of the series with `series_id`."""
    query = sa.select(t.results).where(t.results.c.series_id == series_id).order_by(t.results.c.position)
    return _explanation(connection.execute(query.offset(index).limit(1)).one())


def read_results(connection: sa.Connection, series_id: int, positions: range) -> list[Explanations]:
    """Each explanation that the series with `series_id` has among `positions`, in their order."""
    position = t.results.c.position
    among = (t.results.c.series_id == series_id, position >= positions.start, position < positions.stop)
    return [
        _explanation(row) for row in connection.execute(sa.select(t.results).where(*among).order_by(position))
    ]


def _explanation(row: sa.Row) -> Explanations:
    def numbers(stored: str | list[float]) -> Floats:
        return np.array([stored_numbers(stored)], float)

    return Explanations(
        positions=np.array([row.position]),
        lengths=np.array([len(row.features)]),
        features=np.array([list(map(ord, row.features))], np.int64) - t.FIRST_FEATURE_CHARACTER,
        weights=numbers(row.weights),
        diagnostics=numbers([getattr(row, name) for name in DIAGNOSTICS]),
        quality=np.array([row.quality]),
        std_errors=None if row.std_errors is None else numbers(row.std_errors),
        settled=None if row.settled is None else np.array([[flag == "1" for flag in row.settled]], bool),
        samples_used=None if row.samples_used is None else np.array([row.samples_used]),
    )
