"""From lime's numbers and codes back to the table that a model was trained on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from limesweep.data.categories import dtype_from_text, from_json
from limesweep.data.dataset import SECONDS_A_DAY, Column, as_read, input_columns, input_samples, text_of, tidy
from limesweep.data.tables import TableKind
from limesweep.records import Bools, Floats, Ints

Objects = dict[str, dict[str, Any]]  # each column's `objects`, by its name
_Lookup = Callable[[Floats], Any]  # from one column of the samples to the model's values for it


@dataclass(frozen=True)
class InputForm:
    """The form in which a model takes its input. It is stored as JSON.

    Attributes:
        container: The kind of table. "codes" stands for lime's samples as they are.
        order: For each of the model's columns, its place among the data's `input_columns`.
        labels: A frame's column labels, as JSON.
        levels: For each of the model's columns, the levels of its `category` dtype, if it needs one.
        spellings: By column, the texts and fractions that the model has recorded as categories.
        as_written: The columns that the model takes as a file's own text.
        numeric: Whether the model takes only numbers and `category` columns.
        kind: The user's own kind of table, into which the array or the frame is turned.
        own_types: By column, the user's own type for numbers and times, if the model needs that.
        array_dtype: The dtype of an array that holds only numbers.
        real_dtypes: For float32 data, the dtype in which each column of numbers arrives in a real row.
        as_given: Whether `real_dtypes` apply. Lime's samples arrive as float64, even the row itself.
    """

    container: Literal["codes", "array", "frame"]
    order: list[int]
    labels: list[Any] = field(default_factory=list)
    levels: list[list[Any] | None] = field(default_factory=list)
    spellings: dict[str, list[Any]] = field(default_factory=dict)
    as_written: list[str] = field(default_factory=list)
    numeric: bool = False
    kind: TableKind | None = None
    own_types: dict[str, str] = field(default_factory=dict)
    array_dtype: str = "float64"
    real_dtypes: dict[str, str] = field(default_factory=dict)
    as_given: bool = False

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "InputForm":
        """Return the form that was `stored`, by this release or an earlier one."""
        kind = stored.get("kind")
        return replace(cls(**stored), kind=TableKind(**kind) if kind else None)


class Decoder:
    """Builds a model's input from lime's samples.

    Args:
        form: The form that the model takes.
        columns: The features, which are the samples' columns.
        objects: The categories that JSON cannot hold, which columns from a database lack.
    """

    def __init__(self, form: InputForm, columns: tuple[Column, ...], objects: Objects) -> None:
        self._form = form
        self._features = columns
        self._labels = pd.Index([from_json(label) for label in form.labels])
        inputs = input_columns(columns)
        self._reordered = form.order != list(range(len(inputs)))
        self._lookups: list[_Lookup | None] = []
        if form.container != "codes":
            for j, levels in zip(form.order, form.levels or [None] * len(form.order), strict=True):
                column = inputs[j]
                if column.name in objects:
                    column = replace(column, objects=objects[column.name] | column.objects)
                self._lookups.append(_lookup(column, levels, form))
        self._all_numbers = not any(self._lookups)
        self._first_wide_codes = {j: column.narrow[1] for j, column in enumerate(columns) if column.narrow}
        real = form.real_dtypes if form.as_given else {}
        self._real_by_feature = {j: real[own.name] for j, own in enumerate(columns) if own.name in real}
        self._real_by_place = {
            i: real[inputs[j].name] for i, j in enumerate(form.order) if inputs[j].name in real
        }

    def groups(self, samples: Floats) -> list[Ints]:
        """Return the sets of rows that must be decoded apart, or an empty list if all go together.

        A gap among the integer codes of a row to explain would make floats of the other rows' codes, and a
        row that float32 cannot hold would widen the others.

        Args:
            samples: The rows to predict.
        """
        if not self._first_wide_codes and not self._real_by_feature:
            return []
        has_wide_code = samples[:, list(self._first_wide_codes)] >= list(self._first_wide_codes.values())
        is_wide = np.column_stack([has_wide_code, ~self._fit_real_dtypes(samples)])
        if (is_wide == is_wide[:1]).all():
            return []
        patterns, pattern_of_row = np.unique(is_wide, axis=0, return_inverse=True)
        return [np.flatnonzero(pattern_of_row == i) for i in range(len(patterns))]

    def __call__(self, samples: Floats) -> Any:
        """Return the model's input, which never shares memory with the samples.

        Args:
            samples: Rows of numbers and category codes.
        """
        is_real = self._real_by_place and self._fit_real_dtypes(samples).all()
        table = self._table(input_samples(self._features, samples), self._real_by_place if is_real else {})
        return self._form.kind.make(table) if self._form.kind else table

    def _fit_real_dtypes(self, samples: Floats) -> Bools:
        fits = np.ones(len(samples), bool)
        with np.errstate(all="ignore"):
            for j, dtype in self._real_by_feature.items():
                values = samples[:, j]
                cast = values.astype(dtype)
                fits &= (cast == values) | np.isnan(cast)
        return fits

    def _table(self, samples: Floats, dtypes: dict[int, str]) -> Any:
        """An array or a frame, with numbers in the `dtypes` of their places, or else as float64."""
        form = self._form
        if self._all_numbers and not dtypes:
            numbers = samples[:, form.order] if self._reordered else samples.copy(order="K")
            if form.container == "frame":
                return pd.DataFrame(numbers, columns=self._labels, copy=False)
            return numbers
        parts = [
            lookup(samples[:, j]) if lookup else samples[:, j].astype(dtypes.get(place, "float64"))
            for place, (j, lookup) in enumerate(zip(form.order, self._lookups, strict=True))
        ]
        if form.container == "frame":
            frame = pd.DataFrame(dict(enumerate(parts)), copy=False)
            frame.columns = self._labels
            return frame
        arrays = [np.asarray(part) for part in parts]
        dtype: Any = object
        if all(array.dtype.kind in "biuf" for array in arrays):
            dtype = np.result_type(*{array.dtype for array in arrays}) if dtypes else form.array_dtype
        return np.column_stack([array.astype(dtype) for array in arrays])


def is_fraction(value: Any) -> bool:
    """Return whether a category is a float that is not whole.

    Args:
        value: A category, of any type.
    """
    return isinstance(value, float | np.floating) and bool(value % 1 > 0)


def places_among(known: list[Any], column: Column) -> list[int]:
    """Return the place of each of the column's categories among a model's, or -1 if it has none.

    The model's categories are also compared as a file's reader would tidy them: " Private" as "Private", and
    "01234" as 1234. An exact match comes first.

    Args:
        known: The categories that the model has recorded.
        column: A categorical column.
    """
    read = tidy if column.holds_text else as_read
    as_float32, tidied = {}, {}
    exact: dict[str | None, int] = {}
    for i, value in enumerate(known):
        if value is None:
            exact[None] = i
            continue
        text = text_of(value)
        exact[text] = i
        tidied[read(text)] = i
        # A CSV has the float32 code 0.9 as 0.9, which is another float64.
        if is_fraction(value) and float(np.float32(value)) == value:
            as_float32[str(np.float32(value))] = i
    places: dict[Any, int] = {**as_float32, **tidied}
    if column.format is None:  # nothing was tidied, so "Own" is not the "Own " that the column also has
        own = {exact.get(text) for text in column.categories or ()}
        places = {text: place for text, place in places.items() if place not in own}
    places.update(exact)
    return [places.get(text, -1) for text in column.categories or ()]


def _lookup(column: Column, model_levels: list[Any] | None, form: InputForm) -> _Lookup | None:
    """Return the function that decodes one column, or None if the model takes its numbers as they are."""
    if column.name in form.own_types:
        return partial(_in_own_type, column, form.own_types[column.name])
    if column.categories is None:
        return None if column.dtype == "float64" else partial(_times, column)
    every_category = _category_array(column, model_levels, form)
    if column.narrow is None:
        return partial(_take, every_category)
    dtype, count = column.narrow
    trained = replace(column, dtype=dtype, categories=column.categories[:count], values=column.values[:count])
    trained_categories = _category_array(trained, model_levels, form)

    def in_narrowest_dtype(codes: Floats) -> Any:
        return _take(trained_categories if codes.max(initial=0) < count else every_category, codes)

    return in_narrowest_dtype


def _take(categories: Any, codes: Floats) -> Any:
    values = categories.take(codes.astype(np.intp))
    if values.dtype.name == "object":  # a Series keeps this dtype, which a DataFrame would infer away
        return pd.Series(values, dtype=object, copy=False)
    return values


def _category_array(column: Column, model_levels: list[Any] | None, form: InputForm) -> Any:
    """Return a pandas array that holds, at each code, the value that the model gets."""
    values, dtype = _values_for_model(column, form)
    if model_levels is None and (form.numeric or column.dtype != "category"):
        return _array(values, dtype_from_text(dtype))
    levels = [from_json(level) for level in (column.levels if model_levels is None else model_levels)]
    levels = [column.objects.get(text_of(level), level) for level in levels]
    if form.spellings.get(column.name) or column.name in form.as_written:
        respelt = dict(zip(column.categories or (), values, strict=True))
        levels = [respelt.get(text_of(level), level) for level in levels]
    codes = places_among(levels, column)
    return pd.Categorical.from_codes(codes, pd.Index(levels, tupleize_cols=False), ordered=column.ordered)


def _array(values: list[Any], dtype: Any) -> Any:
    if isinstance(dtype, pd.ArrowDtype):  # it takes only None for a gap
        values = [None if value is np.nan else value for value in values]
    return pd.Series(values, dtype=dtype).array


def _values_for_model(column: Column, form: InputForm) -> tuple[list[Any], str]:
    """Return the categories as the model spells them, and a dtype that holds them."""
    dtype = "float64" if form.numeric else column.dtype
    if column.name in form.as_written:
        first_spelling = dict(reversed(column.spellings))
        texts = [
            np.nan if text is None else first_spelling.get(text, text) for text in column.categories or ()
        ]
        return texts, dtype if column.holds_text else "object"
    values = [None if value is None and column.gap_is_none else from_json(value) for value in column.values]
    if column.objects:
        values = [column.objects.get(str(text), values[code]) for text, code in column.codes.items()]
    recorded = form.spellings.get(column.name)
    if recorded:
        for code, place in enumerate(places_among(recorded, column)):
            if place >= 0:
                values[code] = recorded[place]
        keeps_its_type = column.holds_text or all(map(is_fraction, recorded))
        if None in recorded or not keeps_its_type:
            dtype = "object"
    return values, dtype


def _in_own_type(column: Column, own_type: str, numbers: Floats) -> pd.Series:
    """Return numbers or times as the user's table holds them, except that integers become floats."""
    if own_type == "decimal":
        return pd.Series(
            [None if np.isnan(each) else Decimal(repr(each)) for each in numbers.tolist()], dtype=object
        )
    if column.dtype == "float64":
        is_arrow = isinstance(dtype_from_text(own_type), pd.ArrowDtype)
        return pd.Series(numbers, dtype="double[pyarrow]" if is_arrow else "Float64")
    times = _times(column, numbers)
    return times.dt.date if own_type == "date" else times.astype(dtype_from_text(own_type))


def _times(column: Column, days: Floats) -> pd.Series:
    """Return numbers of days as the column's dates or durations."""
    micros = np.rint(days * SECONDS_A_DAY * 1e6)
    if not column.is_date:
        return pd.Series(micros.astype("timedelta64[us]"))
    times = pd.Series(micros.astype("datetime64[us]"))
    if isinstance(pd.api.types.pandas_dtype(column.dtype), pd.DatetimeTZDtype):
        times = times.dt.tz_localize("UTC")
    return times.astype(column.dtype)
