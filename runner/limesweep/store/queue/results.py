"""Writing explanations as rows of ls_results, and reading them back."""

from collections.abc import Iterable
from itertools import chain, repeat
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa

from limesweep.records import DIAGNOSTICS, Bools, Explanations, Floats, Ints, Outcome
from limesweep.store import tables as t
from limesweep.store.db.bulk import insert_many


def write_results(connection: sa.Connection, series: list[tuple[int, int]], outcome: Outcome) -> int:
    """`series` has the id and the attempts for each of the outcome's settings. Returns the rows written."""
    postgres = connection.dialect.name == "postgresql"
    rows: dict[tuple[str, ...], list[Iterable[tuple[Any, ...]]]] = {}
    for (series_id, attempts), lists in zip(series, outcome.explanations, strict=True):
        if len(lists.positions):
            constants = {
                "series_id": series_id,
                "attempts": attempts,
                "by_stock_lime": int(outcome.engine == "lime"),
            }
            columns = {name: repeat(value) for name, value in constants.items()} | _columns(lists, postgres)
            rows.setdefault(tuple(columns), []).append(zip(*columns.values(), strict=False))
    for names, parts in rows.items():
        insert_many(connection, t.results, names, chain.from_iterable(parts))
    return sum(len(lists.positions) for lists in outcome.explanations)


def _columns(lists: Explanations, postgres: bool) -> dict[str, Iterable[Any]]:
    """Without those that are null throughout."""
    used = np.arange(lists.features.shape[1]) < lists.lengths[:, None]
    columns: dict[str, Iterable[Any]] = {
        "position": lists.positions.tolist(),
        "quality": lists.quality.tolist(),
        "features": _texts(lists.features + t.FIRST_FEATURE_CHARACTER, used),
        "weights": _arrays(lists.weights, used, postgres),
    }
    for name, values in zip(DIAGNOSTICS, lists.diagnostics.T, strict=True):
        if not (missing := np.isnan(values)).all():
            columns[name] = (np.where(missing, np.array(None), values) if missing.any() else values).tolist()
    if lists.std_errors is not None:
        columns["std_errors"] = _arrays(lists.std_errors, used, postgres)
    if lists.settled is not None:
        columns["settled"] = _texts(lists.settled + ord("0"), used)
    if lists.samples_used is not None:
        columns["samples_used"] = lists.samples_used.tolist()
    return columns


def _texts(code_points: Ints, used: Bools) -> list[str]:
    if not used.size:
        return [""] * len(used)
    # numpy reads code points as text, and drops the zeros at the end of a shorter list.
    characters = np.ascontiguousarray(np.where(used, code_points, 0), np.uint32)
    return characters.view(f"U{used.shape[1]}").ravel().tolist()


def _arrays(numbers: Floats, used: Bools, postgres: bool) -> list[str]:
    rows: Any = np.ascontiguousarray(numbers, float)
    if not used.all():
        rows = [row[:length] for row, length in zip(rows, used.sum(axis=1), strict=True)]
    # orjson writes the shortest text that reads back as the same double, far faster than repr.
    text = orjson.dumps(rows, option=orjson.OPT_SERIALIZE_NUMPY).decode()[1:-1].replace("],", "] ")
    return (text.replace("[", "{").replace("]", "}") if postgres else text).split(" ")


def read_result(connection: sa.Connection, series_id: int, index: int) -> Explanations:
    """The index-th stored explanation of a series."""
    query = sa.select(t.results).where(t.results.c.series_id == series_id).order_by(t.results.c.position)
    row = connection.execute(query.offset(index).limit(1)).one()

    def numbers(stored: str | list[float]) -> Floats:
        return np.array([orjson.loads(stored) if isinstance(stored, str) else stored], float)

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
