"""From typed tables to the numbers and codes that lime takes."""

import hashlib
import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from limesweep.data.categories import level_to_json, to_json
from limesweep.data.dataset import SECONDS_A_DAY, Column, Dataset, text_of
from limesweep.errors import InputError
from limesweep.records import Floats, Ints
from limesweep.settings import Task
from limesweep.spec import limits
from limesweep.text import listed

_MOST_INTEGER_CLASSES = 20
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")
_DATES = ("datetime64", "datetime", "date")
_DURATIONS = ("timedelta64", "timedelta")


@dataclass(frozen=True)
class Table:
    """Rows with their target and keys. The index is the row_id."""

    title: str  # in messages
    features: pd.DataFrame
    target: pd.Series | None = None
    keys: pd.Series | None = None

    def take(self, row_ids: Ints) -> "Table":
        target = None if self.target is None else self.target.iloc[row_ids]
        return Table(self.title, self.features.iloc[row_ids], target)


@dataclass(frozen=True)
class Target:
    """The target of the training rows."""

    name: str
    values: pd.Index  # distinct and sorted
    codes: Ints  # a missing target has the code after the last value's

    @property
    def is_numeric(self) -> bool:
        return self.values.inferred_type in _NUMBERS

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(map(text_of, self.values))

    @property
    def likely_task(self) -> Task:
        if not self.is_numeric or len(self.values) <= 2:
            return "classification"
        few = len(self.values) <= _MOST_INTEGER_CLASSES
        return "classification" if few and all(value % 1 == 0 for value in self.values) else "regression"

    @property
    def digest(self) -> str:
        content = (
            self.values.to_numpy(float).tobytes() if self.is_numeric else json.dumps(self.classes).encode()
        )
        return hashlib.sha256(content).hexdigest()


class EncodedData:
    """The training rows and every row that could be explained, under one set of category codes."""

    def __init__(self, train: Table, candidates: Table, categorical: Collection[str]) -> None:
        names = list(train.features.columns)
        _check_shapes(train, candidates)
        refuse_unstorable(names, "A column's name")
        self.train = np.empty(train.features.shape)
        self._rows = self.train if candidates is train else np.empty((len(candidates.features), len(names)))
        columns = []
        for j, name in enumerate(names):
            column, self.train[:, j], self._rows[:, j] = _encode(train, candidates, name, name in categorical)
            columns.append(column)
        self.columns = tuple(columns)
        self.target = None if train.target is None else _encode_target(train.target, train.title)
        self._candidates = Table(candidates.title, pd.DataFrame(), candidates.target, candidates.keys)

    @property
    def rows_have_gaps(self) -> bool:
        return bool(np.isnan(self._rows).any())

    def select(self, row_ids: Sequence[int]) -> Dataset:
        if outside := [row_id for row_id in row_ids if not 0 <= row_id < len(self._rows)]:
            raise InputError(
                f"repeat.rows: {self._candidates.title} has no row_id {listed(outside)}. "
                f"Its rows are 0 to {len(self._rows) - 1}."
            )
        positions = np.array(row_ids, dtype=np.int64)
        targets = _values_at(self._candidates.target, positions)
        numeric = self._candidates.target is not None and _kind(self._candidates.target) in _NUMBERS
        return Dataset(
            columns=self.columns,
            train=self.train,
            train_classes=None if self.target is None else self.target.codes,
            target_digest="" if self.target is None else self.target.digest,
            rows=self._rows[positions],
            row_ids=tuple(positions.tolist()),
            row_keys=_texts(_values_at(self._candidates.keys, positions), "A row's id"),
            targets=_texts(targets, "The target"),
            target_numbers=[float(value) if numeric and value is not None else None for value in targets],
        )


def refuse_unstorable(texts: Iterable[str | None], where: str) -> None:
    for text in texts:
        if text and ("\0" in text or text.encode(errors="replace").decode() != text):
            raise InputError(
                f"{where} holds {text!r:.60}. A database cannot store a NUL character or broken Unicode."
            )


def _check_shapes(train: Table, candidates: Table) -> None:
    n_rows, n_features = train.features.shape
    if n_features == 0:
        raise InputError(f"There are no feature columns in {train.title}.")
    if n_rows < 2:
        raise InputError(f"At least 2 training rows are needed, and {train.title} gives {n_rows}.")
    if len(candidates.features) == 0:
        raise InputError(f"There are no rows in {candidates.title}.")
    if absent := [name for name in train.features if name not in candidates.features]:
        raise InputError(
            f"Columns of the training data are missing from {candidates.title}: {listed(absent)}."
        )
    limits.check_table_size(n_rows, n_features, "data")


def _kind(series: pd.Series) -> str:
    return pd.api.types.infer_dtype(series, skipna=True)


def _encode(train: Table, candidates: Table, name: str, declared: bool) -> tuple[Column, Any, Any]:
    known, others = train.features[name], candidates.features[name]
    kind = _kind(known)
    if declared or kind not in (*_NUMBERS, *_DATES, *_DURATIONS) or known.isna().all():
        return _encode_categories(name, known, others)
    dtype = "float64"
    if kind in _DATES:
        dtype = str(known.dtype) if str(known.dtype).startswith("datetime64") else _date_dtype(known)
    elif kind in _DURATIONS:
        dtype = "timedelta64[us]"
    numbers = _numbers(known, dtype, train.title)
    rows = numbers if candidates is train else _numbers(others, dtype, candidates.title)
    return Column(name, dtype=dtype), numbers, rows


def _date_dtype(series: pd.Series) -> str:
    """For dates that are held as objects or by Arrow."""
    zone = getattr(series.dropna().iloc[0], "tzinfo", None) if series.dtype.kind == "M" else None
    return "datetime64[us]" if zone is None else str(pd.DatetimeTZDtype("us", zone))


def _numbers(series: pd.Series, dtype: str, title: str) -> Floats:
    where = f"Column {series.name!r} of {title}"
    day = pd.Timedelta(seconds=SECONDS_A_DAY)
    try:
        if dtype.startswith("datetime"):
            times = pd.to_datetime(series, utc=True).astype("datetime64[us, UTC]")
            series = (times - pd.Timestamp(0, tz="UTC").as_unit("us")) / day
        elif dtype.startswith("timedelta"):
            series = pd.to_timedelta(series) / day
        numbers = series.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{where} does not hold what the training data's does: {error}") from None
    # Squares must stay finite too, or lime's variance is infinite.
    if (huge := np.abs(numbers) > 1e150).any():
        raise InputError(
            f"{where} has an infinite or impossibly large value at row_id {series.index[huge.argmax()]}. "
            "Replace it, or leave the cell empty."
        )
    return numbers


def _distinct(series: pd.Series) -> tuple[Ints, list[Any]]:
    """Each row's place among the sorted values, where a missing value comes last, as None."""
    try:
        codes, found = pd.factorize(series)
    except TypeError:
        raise InputError(f"Column {series.name!r} holds lists or the like. Drop it, or flatten it.") from None
    values = list(found)
    try:
        order = sorted(range(len(values)), key=values.__getitem__)
    except TypeError:
        order = sorted(range(len(values)), key=lambda i: text_of(values[i]))
    places = np.append(np.argsort(order), len(values)).astype(np.int64)
    return places[codes], [values[i] for i in order] + [None] * bool((codes < 0).any())


def _encode_categories(name: str, known: pd.Series, others: pd.Series) -> tuple[Column, Ints, Ints]:
    code_of: dict[str | None, int] = {}
    values: list[Any] = []

    def encode(series: pd.Series) -> Ints:
        places, distinct = _distinct(series)
        texts = _texts(distinct, f"Column {name!r}")
        for text, value in zip(texts, distinct, strict=True):
            if code_of.setdefault(text, len(values)) == len(values):
                values.append(value)
        return np.array([code_of[text] for text in texts], dtype=np.int64)[places]

    train_codes = encode(known)
    n_known = len(values)
    row_codes = encode(others)
    dtype, levels, ordered = str(known.dtype), [], False
    if dtype == "category":
        levels, ordered = list(known.cat.categories.array), bool(known.cat.ordered)
        present = set(map(text_of, levels))
        levels += [value for value in values if value is not None and text_of(value) not in present]
    elif len(values) > n_known and others.dtype != known.dtype:
        dtype = str(pd.Series(values).dtype)
    as_json = tuple(map(to_json, values))
    column = Column(name, tuple(code_of), dtype, as_json, tuple(map(level_to_json, levels)), ordered)
    return column, train_codes, row_codes


def _encode_target(series: pd.Series, title: str) -> Target:
    if _kind(series) in _NUMBERS:
        _numbers(series, "float64", title)
    codes, values = _distinct(series)
    target = Target(str(series.name), pd.Index([value for value in values if value is not None]), codes)
    if not target.is_numeric:
        refuse_unstorable(target.classes, "The target")
    return target


def _values_at(series: pd.Series | None, positions: Ints) -> list[Any]:
    if series is None:
        return [None] * len(positions)
    chosen = series.iloc[positions]
    return [None if gap else value for value, gap in zip(chosen.tolist(), chosen.isna(), strict=True)]


def _texts(values: list[Any], where: str) -> list[str | None]:
    texts = [None if value is None else text_of(value) for value in values]
    refuse_unstorable(texts, where)
    return texts
