"""The tables that a spec's [data] names."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from limesweep.data.encode import EncodedData, Table
from limesweep.errors import InputError, describe, warn
from limesweep.spec.schema import DataSpec
from limesweep.text import listed, nearest

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_PARQUET = (".parquet", ".pq")


class TypedSource:
    """Columns that already have their types."""

    def __init__(self, title: str, columns: dict[str, Any]) -> None:
        self.title = title
        self.columns = columns

    def typed(self, name: str, categorical: bool = False) -> pd.Series:
        return self.columns[name]

    def verbatim(self, name: str) -> pd.Series:
        return self.columns[name]

    def spelling(self, name: str) -> str:
        """The column's own name, if `name` differs only in letter case from just one."""
        if name in self.columns:
            return name
        matches = [column for column in self.columns if column.casefold() == name.casefold()]
        return matches[0] if len(matches) == 1 else name

    def respell(self, names: Collection[str]) -> None:
        """Take on another file's letter case."""
        theirs = {own: name for name in names if (own := self.spelling(name)) not in names}
        self.columns = {theirs.get(own, own): values for own, values in self.columns.items()}

    def require(self, key: str, name: str) -> None:
        if name in self.columns:
            return
        hint = f" Did you mean {close!r}?" if (close := nearest(name, self.columns)) else ""
        if any(column.lstrip("-").replace(".", "").isdigit() for column in self.columns):
            hint += " If the file has no header, set data.header = false (init --no-header)."
        raise InputError(
            f"{key}: {self.title} has no column {name!r}.{hint} It has {listed(self.columns, 30)}."
        )


class TextSource(TypedSource):
    """Columns of text, each parsed only when it is asked for: a dropped column may hold anything."""

    def __init__(self, title: str, columns: dict[str, Any], data: DataSpec) -> None:
        super().__init__(title, columns)
        self._day_first = data.day_first
        self._decimal = data.decimal

    @cached_property
    def _marks(self) -> Any:
        from limesweep.data.files.parsing import decimal_marks

        return {self._decimal} if self._decimal else decimal_marks(self.columns.values())

    def typed(self, name: str, categorical: bool = False) -> pd.Series:
        from limesweep.data.files.parsing import as_typed

        where = f"Column {name!r} of {self.title}"
        texts = self.columns[name]
        return as_typed(texts, where, categorical=categorical, marks=self._marks, day_first=self._day_first)

    def verbatim(self, name: str) -> pd.Series:
        from limesweep.data.files.parsing import as_text

        return as_text(self.columns[name])


def open_file(path: Path, data: DataSpec) -> TypedSource:
    if not path.exists():  # Spark writes a Parquet table as a folder
        raise InputError(f"There is no data file at {path}.")
    suffix = path.suffix.lower()
    try:
        if suffix in _PARQUET:
            return _from_frame(path.name, pd.read_parquet(path), data.id)
        from limesweep.data.files import sheets

        workbook = suffix in _WORKBOOKS
        lines = sheets.workbook_lines(path, data.sheet) if workbook else sheets.delimited_lines(path)
        columns = sheets.text_columns(lines, path.name, data.header)
        return TextSource(path.name, columns, data)
    except InputError:
        raise
    except Exception as error:  # each reader has errors of its own for a damaged file
        raise InputError(f"Cannot read {path}: {describe(error)}") from error


def encode_files(data: DataSpec, folder: Path, *, for_training: bool) -> EncodedData:
    """The data of a spec in `folder`. `for_training` says that a model will be trained on it."""
    table, explain, categorical = read_tables(data, folder)
    if for_training:
        _require_targets(table)
    split = for_training and explain is None
    if not split and "test_size" in data.model_fields_set:
        warn("data.test_size has no effect: with a ready model or data.explain, the data is not split.")
    return EncodedData(
        table,
        explain,
        categorical,
        labels=list(table.features.columns),
        test_size=data.test_size if split else None,
        seed=data.split_seed,
    )


def _require_targets(table: Table) -> None:
    assert table.target is not None
    if (gaps := table.target.isna()).any():
        raise InputError(
            f"The target {table.target.name!r} is missing in {gaps.sum():,} rows of {table.title}, "
            f"first at row_id {gaps.idxmax()}. Fill in or remove them, or move them to a data.explain file."
        )


def read_tables(data: DataSpec, folder: Path) -> tuple[Table, Table | None, list[str]]:
    """All of `path` or `builtin`, all of `explain`, and `categorical` as the files spell it."""
    if data.path is not None:
        source, target = open_file(folder / Path(data.path).expanduser(), data), data.target
    else:
        source, own_target = _builtin(str(data.builtin), data.features)
        target = data.target or own_target
    explain = None if data.explain is None else open_file(folder / Path(data.explain).expanduser(), data)
    if explain is not None:
        explain.respell(source.columns)
    data = _as_spelt_in(TypedSource("", (explain.columns if explain else {}) | source.columns), data)
    if target is not None:
        source.require("data.target", target := source.spelling(target))
    if data.id is not None:
        (explain or source).require("data.id", data.id)
    for key, names in (("data.drop", data.drop), ("data.categorical", data.categorical)):
        for name in names:
            if explain is None or name not in explain.columns:
                source.require(key, name)
    features = [name for name in source.columns if name not in {target, data.id, *data.drop}]
    table = _table(source, features, target, data, ())
    if explain is None:
        return table, None, data.categorical
    # "1" stays text in the rows to explain if the training data also has "3+".
    parsed = [*table.features.items(), *([] if table.target is None else [(str(target), table.target)])]
    text = [
        name for name, series in parsed if pd.api.types.infer_dtype(series) == "string" and series.count()
    ]
    return table, _table(explain, features, target, data, text), data.categorical


def _as_spelt_in(source: TypedSource, data: DataSpec) -> DataSpec:
    lists = {key: list(map(source.spelling, getattr(data, key))) for key in ("drop", "categorical")}
    return data.model_copy(update={**lists, "id": data.id and source.spelling(data.id)})


def _table(
    source: TypedSource, features: list[str], target: str | None, data: DataSpec, text: Collection[str]
) -> Table:
    def read(name: str) -> pd.Series:
        series = source.verbatim(name) if name in text else source.typed(name, name in data.categorical)
        return series.rename(name)

    present = source.columns
    return Table(
        source.title,
        pd.DataFrame({name: read(name) for name in features if name in present}, copy=False),
        read(target) if target in present else None,
        source.verbatim(data.id) if data.id in present else None,
    )


def _from_frame(title: str, frame: pd.DataFrame, id_column: str | None = None) -> TypedSource:
    frame = frame.reset_index(drop=id_column is None or id_column not in frame.index.names)
    return TypedSource(title, {str(name): series for name, series in frame.items()})


def _builtin(name: str, n_features: int | None) -> tuple[TypedSource, str]:
    title = f"the {name} data"
    if name != "synthetic":
        from sklearn import datasets

        return _from_frame(title, getattr(datasets, f"load_{name}")(as_frame=True).frame), "target"
    random = np.random.default_rng(0)
    x = random.standard_normal((5000, 10))
    logit = 1.6 * x[:, 0] + 1.1 * x[:, 1] - 0.9 * x[:, 2] + 0.6 * x[:, 3] + 0.8 * x[:, 0] * x[:, 1]
    target = random.binomial(1, 1 / (1 + np.exp(-logit)))
    if n_features is not None:  # drawn last and column by column, so that more features change no other
        x = np.hstack([x, random.standard_normal((n_features - x.shape[1], len(x))).T])
    return _from_frame(title, pd.DataFrame(x).add_prefix("x").assign(y=target)), "y"
