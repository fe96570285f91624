"""Writing explanations as rows of ls_results, and reading them back."""

from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa

from limesweep.records import DIAGNOSTICS, Explanations, Outcome
from limesweep.store import tables as t
from limesweep.store.db.bulk import insert_many

_COLUMNS = (
    "series_id",
    "attempts",
    "by_stock_lime",
    "position",
    "quality",
    "features",
    "weights",
    *DIAGNOSTICS,
)


def write_results(connection: sa.Connection, series: list[tuple[int, int]], outcome: Outcome) -> int:
    """`series` has the id and the attempts for each of the outcome's settings. Returns the rows written."""
    brackets = "{}" if connection.dialect.name == "postgresql" else "[]"
    rows = (
        _rows(lists, (series_id, attempts, int(outcome.engine == "lime")), brackets)
        for (series_id, attempts), lists in zip(series, outcome.explanations, strict=True)
        if len(lists.positions)
    )
    insert_many(connection, t.results, _COLUMNS, chain.from_iterable(rows))
    return sum(len(lists.positions) for lists in outcome.explanations)


def _rows(lists: Explanations, constants: tuple[int, ...], brackets: str) -> Iterator[tuple[Any, ...]]:
    longest = lists.features.shape[1]
    used = np.arange(longest) < lists.lengths[:, None]
    # numpy reads code points as text, and drops the zeros at the end of a shorter list.
    characters = np.where(used, lists.features + t.FIRST_FEATURE_CHARACTER, 0).astype(np.uint32)
    weights: Any = np.ascontiguousarray(lists.weights)
    if not used.all():
        weights = [row[:length] for row, length in zip(weights, lists.lengths, strict=True)]
    # orjson writes the shortest text that reads back as the same double, far faster than repr.
    text = orjson.dumps(weights, option=orjson.OPT_SERIALIZE_NUMPY).decode()[1:-1]
    arrays = text.translate(str.maketrans("[]", brackets)).replace(f"{brackets[1]},", f"{brackets[1]} ")
    return zip(
        *map(repeat, constants),
        lists.positions.tolist(),
        lists.quality.tolist(),
        characters.view(f"U{longest}").ravel().tolist(),
        arrays.split(" "),
        *lists.diagnostics.T.tolist(),
        strict=False,
    )


def read_result(connection: sa.Connection, series_id: int, index: int) -> Explanations:
    """The index-th stored explanation of a series."""
    query = sa.select(t.results).where(t.results.c.series_id == series_id).order_by(t.results.c.position)
    row = connection.execute(query.offset(index).limit(1)).one()
    weights = orjson.loads(row.weights) if isinstance(row.weights, str) else row.weights
    return Explanations(
        positions=np.array([row.position]),
        lengths=np.array([len(row.features)]),
        features=np.array([[ord(character) - t.FIRST_FEATURE_CHARACTER for character in row.features]]),
        weights=np.array([weights], dtype=float),
        diagnostics=np.array([[getattr(row, name) for name in DIAGNOSTICS]]),
        quality=np.array([row.quality]),
    )
