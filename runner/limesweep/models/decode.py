"""From lime's numbers and codes back to the table that a model was trained on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from limesweep.data.categories import from_json
from limesweep.data.dataset import SECONDS_A_DAY, Column, as_read, input_columns, input_samples, text_of, tidy
from limesweep.records import Floats, Ints


@dataclass(frozen=True)
class InputForm:
    """The form in which a model takes its input. It is stored as JSON."""

    container: Literal["codes", "array", "frame"]  # "codes": the samples as they are
    order: list[int]  # for each of the model's columns, its place among the data's `input_columns`
    labels: list[str | int] = field(default_factory=list)  # a frame's column labels
    levels: list[list[Any] | None] = field(default_factory=list)  # the `category` dtypes that the model knows
    spellings: dict[str, list[Any]] = field(default_factory=dict)  # the texts and fractions that it records
    as_written: list[str] = field(default_factory=list)  # the columns that it takes as a file's own text
    numeric: bool = False  # it takes only numbers and `category` columns


class Decoder:
    """Builds a model's input. The result never shares memory with the samples."""

    def __init__(self, form: InputForm, columns: tuple[Column, ...]) -> None:
        self._form, self._features = form, columns
        columns = input_columns(columns)
        levels = form.levels or [None] * len(form.order)
        decoded = () if form.container == "codes" else zip(form.order, levels, strict=True)
        self._lookups = [_lookup(columns[j], known, form) for j, known in decoded]
        self._labels = pd.Index(form.labels)
        self._as_is = not any(self._lookups)
        self._reordered = form.order != list(range(len(columns)))
        self._narrow = {j: own.narrow[1] for j, own in enumerate(self._features) if own.narrow}

    def groups(self, samples: Floats) -> list[Ints]:
        """The rows that go together, if not all do: a new gap among integers makes floats of them all."""
        if not self._narrow or not (wide := samples[:, list(self._narrow)] >= [*self._narrow.values()]).any():
            return []
        kinds, kind = np.unique(wide, axis=0, return_inverse=True)
        return [np.flatnonzero(kind == each) for each in range(len(kinds))] if len(kinds) > 1 else []

    def __call__(self, samples: Floats) -> Any:
        form, samples = self._form, input_samples(self._features, samples)
        if self._as_is:
            numbers = samples[:, form.order] if self._reordered else samples.copy(order="K")
            return (
                pd.DataFrame(numbers, columns=self._labels, copy=False)
                if form.container == "frame"
                else numbers
            )
        parts = [
            lookup(samples[:, j]) if lookup else samples[:, j].copy()
            for j, lookup in zip(form.order, self._lookups, strict=True)
        ]
        if form.container == "frame":
            frame = pd.DataFrame(dict(enumerate(parts)), copy=False)
            frame.columns = self._labels
            return frame
        arrays = [np.asarray(part) for part in parts]
        numeric = all(array.dtype.kind in "biuf" for array in arrays)
        return np.column_stack([array.astype(np.float64 if numeric else object) for array in arrays])


def _lookup(
    column: Column, known_levels: list[Any] | None, form: InputForm
) -> Callable[[Floats], Any] | None:
    """Decodes one column. None if its numbers are already what the model takes."""
    if column.categories is not None and column.narrow:
        (dtype, count), whole = column.narrow, replace(column, narrow=None)
        trained = replace(
            whole, dtype=dtype, categories=column.categories[:count], values=column.values[:count]
        )
        narrow, wide = (_category_lookup(each, known_levels, form) for each in (trained, whole))
        return lambda codes: (narrow if codes.max(initial=0) < count else wide)(codes)
    if column.categories is not None:
        return _category_lookup(column, known_levels, form)
    return None if column.dtype == "float64" else lambda days: _times(days, column)


def _category_lookup(
    column: Column, known_levels: list[Any] | None, form: InputForm
) -> Callable[[Floats], Any]:
    values = _category_values(column, known_levels, form)
    if values.dtype.name == "object":  # a Series keeps this dtype, which a DataFrame would infer away
        return lambda codes: pd.Series(values.take(codes.astype(np.intp)), dtype=object, copy=False)
    return lambda codes: values.take(codes.astype(np.intp))


def is_fraction(value: Any) -> bool:
    return isinstance(value, float | np.floating) and bool(value % 1 > 0)


def places_among(known: list[Any], column: Column) -> list[int]:
    """Where each of the column's categories is among a model's, or -1.

    A file's reader makes "Private" of " Private", and the number 1234 of the code "01234".
    """
    texts = [None if value is None else text_of(value) for value in known]
    read = tidy if column.holds_text else as_read
    place = {text and read(text): i for i, text in enumerate(texts)} | {
        text: i for i, text in enumerate(texts)
    }
    # A CSV has the float32 code 0.9 as 0.9, which is another float64.
    narrow = {i: np.float32(value) for i, value in enumerate(known) if is_fraction(value)}
    place = {str(value): i for i, value in narrow.items() if float(value) == known[i]} | place
    return [place.get(text, -1) for text in column.categories or ()]


def _category_values(column: Column, known_levels: list[Any] | None, form: InputForm) -> Any:
    values = [None if value is None and column.gap_is_none else from_json(value) for value in column.values]
    levels = list(map(from_json, column.levels if known_levels is None else known_levels))
    dtype = "float64" if form.numeric else column.dtype
    own = form.spellings.get(column.name)
    if column.name in form.as_written:
        written: dict[str | None, str] = dict(reversed(column.spellings))
        values = [np.nan if text is None else written.get(text, text) for text in column.categories or ()]
        dtype = dtype if column.holds_text else "object"
    elif own:
        places = places_among(own, column)
        values = [value if place < 0 else own[place] for value, place in zip(values, places, strict=True)]
        if None in own or not (column.holds_text or all(map(is_fraction, own))):
            dtype = "object"
    if own or column.name in form.as_written:
        changes = dict(zip(column.categories or (), values, strict=True))
        levels = [changes.get(text_of(level), level) for level in levels]
    if known_levels is None and (form.numeric or column.dtype != "category"):
        return pd.Series(values, dtype=dtype).array
    codes = places_among(levels, column)
    return pd.Categorical.from_codes(codes, categories=pd.Index(levels), ordered=column.ordered)


def _times(days: Floats, column: Column) -> pd.Series:
    micros = np.rint(days * SECONDS_A_DAY * 1e6)
    if not column.is_date:
        return pd.Series(micros.astype("timedelta64[us]"))
    times = pd.Series(micros.astype("datetime64[us]"))
    zoned = isinstance(pd.api.types.pandas_dtype(column.dtype), pd.DatetimeTZDtype)
    return (times.dt.tz_localize("UTC") if zoned else times).astype(column.dtype)
