"""The kinds of table that users hold their data in, to and from a DataFrame."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from limesweep.data.categories import schema_from_text, schema_to_text
from limesweep.errors import InputError
from limesweep.records import Floats, Ints

_ROWS_TRIED, _CATEGORIES_TRIED = 200, 1000
_SPARSE = {
    f"{layout}_{kind}" for layout in ("csr", "csc", "coo", "lil", "dok") for kind in ("matrix", "array")
}


@dataclass(frozen=True)
class TableKind:
    """A kind of table other than a DataFrame or a plain array. It is stored as JSON.

    Attributes:
        name: "polars", "arrow", "records", "columns", "structured", or the class of a sparse matrix.
        schema: The types of a Polars or Arrow table's columns.
        with_nan: Those of its columns whose gaps are NaN, and not null.
        omits_gaps: Whether a record leaves out the key of a missing value.
    """

    name: str
    schema: str = ""
    with_nan: list[str] = field(default_factory=list)
    omits_gaps: bool = False

    @staticmethod
    def of(data: Any) -> "TableKind | None":
        """Return the kind of the user's `data`, or None if it is none of these."""
        if is_sparse(data):
            return TableKind(type(data).__name__ if type(data).__name__ in _SPARSE else "csr_matrix")
        if _is_polars(data) or isinstance(data, pa.Table):
            table = data.to_arrow() if _is_polars(data) else data
            with_nan = [
                name
                for name, column in zip(table.column_names, table.columns, strict=True)
                if pa.types.is_floating(column.type) and not column.null_count and np.isnan(column).any()
            ]
            schema = schema_to_text(table.schema.remove_metadata())
            return TableKind("polars" if _is_polars(data) else "arrow", schema, with_nan)
        if isinstance(data, np.ndarray):
            return TableKind("structured") if data.dtype.names else None
        if isinstance(data, Mapping):
            return TableKind("columns")
        if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
            return TableKind("records", omits_gaps=any(row.keys() != data[0].keys() for row in data))
        return None

    @property
    def is_sparse(self) -> bool:
        """Whether it is one of scipy's sparse matrices."""
        return self.name in _SPARSE

    def make(self, table: Any) -> Any:
        """Return a `table` as one of this kind. It is a DataFrame or, for a sparse matrix, an array."""
        if self.is_sparse:
            import scipy.sparse

            return getattr(scipy.sparse, self.name)(table)
        if self.name == "records":
            records = table.to_dict("records")
            if self.omits_gaps:
                return [{key: value for key, value in row.items() if not pd.isna(value)} for row in records]
            return records
        if self.name == "columns":
            return {label: column.to_numpy() for label, column in table.items()}
        if self.name == "structured":
            return table.to_records(index=False)
        own = schema_from_text(self.schema)
        columns = [self._arrow_column(column, own.field(name).type) for name, column in table.items()]
        fields = [own.field(name).with_type(each.type) for name, each in zip(table, columns, strict=True)]
        arrow = pa.Table.from_arrays(columns, schema=pa.schema(fields))
        if self.name == "arrow":
            return arrow
        import polars

        return polars.from_arrow(arrow)

    def _arrow_column(self, column: pd.Series, own: pa.DataType) -> pa.Array:
        array = pa.array(column, from_pandas=column.name not in self.with_nan)
        if array.null_count == len(array):
            return pa.nulls(len(array), own)
        if column.dtype == np.float64:  # lime draws fractions
            return array
        return array.cast(own, safe=not pa.types.is_temporal(own))


class GivenRows(NamedTuple):
    """Some training rows as the user gave them, on which a model shows what it should answer.

    Attributes:
        table: The rows, in the user's own kind of table.
        encoded: The same rows as numbers and codes.
        kind: The table's kind, unless it is a DataFrame or a plain array.
    """

    table: Any
    encoded: Floats
    kind: TableKind | None


class UsersTable(NamedTuple):
    """A table as it came from Python or from a file with types.

    Attributes:
        table: The user's own object.
        features: The position in it of each of the training data's feature columns.
    """

    table: Any
    features: list[int]

    def some_rows(self, encoded: Floats, categorical: list[int]) -> GivenRows:
        """Return rows from all over the table, and the first with each category and with each gap.

        Args:
            encoded: All of its rows as numbers and codes.
            categorical: The places of the columns of `encoded` that hold codes.
        """
        firsts = [np.isnan(encoded).argmax(axis=0)]
        firsts += [pd.Series(encoded[:, j]).drop_duplicates().index[:_CATEGORIES_TRIED] for j in categorical]
        spread = np.linspace(0, len(encoded) - 1, _ROWS_TRIED).astype(np.int64)
        rows = np.union1d(spread, pd.unique(np.concatenate(firsts))[:_CATEGORIES_TRIED])
        return GivenRows(take(self.table, rows, self.features), encoded[rows], TableKind.of(self.table))

    def dtypes(self) -> list[Any]:
        """Return the dtype of each of `features`, as pandas would hold it."""
        table = with_names(self.table)
        own = table.dtypes.tolist() if isinstance(table, pd.DataFrame) else [table.dtype] * table.shape[1]
        return [own[j] for j in self.features]


def is_sparse(data: Any) -> bool:
    """Return whether `data` is one of scipy's sparse matrices, without importing scipy."""
    return hasattr(type(data), "toarray")


def as_own_table(data: Any) -> Any:
    """Return rows to explain as the user would give them to a model, or None if `data` doesn't show how."""
    if isinstance(data, pd.Series | np.ndarray) and data.ndim == 1 and data.dtype.kind == "f":
        return np.asarray(data)[None]
    if isinstance(data, list | tuple):
        return data if data and all(isinstance(row, Mapping) for row in data) else None
    is_table = isinstance(data, pd.DataFrame | pa.Table) or _is_polars(data) or is_sparse(data)
    if isinstance(data, np.ndarray):
        is_table = data.ndim == (1 if data.dtype.names else 2)
    return data if is_table else None


def with_names(data: Any) -> Any:
    """Return `data` as a DataFrame if it is any table that names its columns, and else as it is."""
    if hasattr(type(data), "to_pandas"):
        return data.to_pandas()
    if isinstance(data, np.ndarray | np.void) and data.dtype.names:
        return pd.DataFrame(np.atleast_1d(data))
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping | pd.Series) for row in data):
        return pd.DataFrame(list(data))
    if isinstance(data, Mapping) and data and all(map(pd.api.types.is_list_like, data.values())):
        is_split = data.keys() - {"index"} == {"columns", "data"}  # as from to_dict("split")
        try:
            return pd.DataFrame(**data) if is_split else pd.DataFrame(data)
        except ValueError as error:
            raise InputError(
                f"A dictionary should hold one row, or a list for each column: {error}"
            ) from None
    return data


def count_rows(table: Any) -> int:
    """Return the number of rows of any kind of `table`."""
    if isinstance(table, Mapping):
        return len(next(iter(table.values())))
    return table.shape[0] if is_sparse(table) else len(table)


def take(table: Any, rows: Ints, columns: list[int]) -> Any:
    """Return a part of any kind of table, as one of its kind that a model is free to change.

    Args:
        table: The user's table.
        rows: The positions of the rows to keep.
        columns: The positions of the columns to keep, in their new order.
    """
    if isinstance(table, pd.DataFrame):
        return table.iloc[rows, columns].copy()
    if isinstance(table, pa.Table):
        return table.select(columns).take(rows)
    if _is_polars(table):
        return table[rows][:, columns]
    if is_sparse(table):
        return type(table)(table.tocsr()[rows][:, columns])
    if isinstance(table, np.ndarray) and not table.dtype.names:
        return table[rows][:, columns]
    named = with_names(table)
    frame = named if isinstance(named, pd.DataFrame) else _as_array(table)
    kind = TableKind.of(table)
    if kind and kind.name == "records":  # which may lack keys, where a frame has NaN
        others = frame.columns[~np.isin(np.arange(frame.shape[1]), columns)]
        return [{key: value for key, value in table[row].items() if key not in others} for row in rows]
    part = take(frame, rows, columns)
    return kind.make(part) if kind else part


def _as_array(rows: Any) -> Any:
    """A list of rows, with numbers as numbers."""
    return pd.DataFrame(np.array(rows, dtype=object)).infer_objects().to_numpy()


def _is_polars(data: Any) -> bool:
    return type(data).__module__.partition(".")[0] == "polars" and hasattr(data, "get_columns")
