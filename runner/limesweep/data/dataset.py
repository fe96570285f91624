"""A sweep's data as lime takes it: numbers, with codes for categories."""

import datetime
import hashlib
import io
import json
import re
import unicodedata
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from limesweep.records import Floats, Ints

Mark = Literal[".", ","]
Spellings = tuple[
    tuple[str, str], ...
]  # pairs of a category, as "1234", and a file's text for it, as "01234"

SECONDS_A_DAY = 86_400
# The same as pandas.read_csv's, since that is how a ready model's training data was probably read.
MISSING_TEXTS = [
    *("", "NA", "N/A", "n/a", "NaN", "nan", "-NaN", "-nan", "NULL", "null", "None", "<NA>"),
    *("#N/A", "#N/A N/A", "#NA", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
]
NO_DUMMY = "(none)"  # the category of a one-hot feature whose dummies are all 0
_ROWS_HASHED_AT_ONCE = 4096


def text_of(value: Any) -> str:
    """A category, class or key as it is shown. 3 and 3.0 are the same, as a gap makes integers floats."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def tidy(text: str) -> str:
    """Text as it is read from a file: without spaces around it, and with accents in one form."""
    return unicodedata.normalize("NFC", text.strip())


def as_read(text: str) -> str:
    """How a text is shown once a file's reader has taken it for a number or a boolean, if it is one."""
    text = tidy(text)
    if re.fullmatch(r"[-+]?\d+", text):
        return str(int(text))
    if re.fullmatch(r"[-+]?\d*\.\d+", text):
        return text_of(float(text))
    return text.title() if text.lower() in ("true", "false") else text


@dataclass(frozen=True)
class ColumnFormat:
    """How the training file writes a column. Any other file's column is read the same way."""

    kind: Literal["text", "number", "boolean", "date"]
    decimal: Mark | None = None  # None, as for `day_first`, if the training file does not show it
    day_first: bool | None = None
    units: tuple[str, ...] = ()  # such as mm, € and %
    missing: tuple[str, ...] | None = None  # data.missing
    words: tuple[str, ...] = ()  # those of MISSING_TEXTS that are categories here
    as_written: bool | None = None  # whether its text is left untidied. None if nobody has said


class Dummy(NamedTuple):
    """One of the 0/1 columns that together spell a category."""

    name: str
    dtype: str
    place: int  # among the user's own feature columns


@dataclass(frozen=True)
class Column:
    """A feature as lime sees it, with what it takes to give a model the user's own values again."""

    name: str
    categories: tuple[str | None, ...] | None = None  # shown text by code; None is the missing category
    dtype: str = "float64"  # pandas' name for the type in which a ready model gets the column
    values: tuple[Any, ...] = ()  # the value behind each code, as JSON
    levels: tuple[Any, ...] = ()  # a `category` dtype's own categories, as JSON
    ordered: bool = False
    dummies: tuple[Dummy, ...] = ()  # for `one_hot`. The categories are then their names, or NO_DUMMY
    format: ColumnFormat | None = None  # None if the training data came with types
    spellings: Spellings = ()  # of the categories that a file writes otherwise than they are shown
    gap_is_none: bool = False  # the training data has None for a missing category, and not NaN
    # If rows to explain have changed `dtype`: the training data's, and how many of the first codes it holds.
    narrow: tuple[str, int] | None = None

    @cached_property
    def codes(self) -> dict[str | None, int]:
        return {text: code for code, text in enumerate(self.categories or ())}

    @property
    def is_date(self) -> bool:
        """Such a column holds days since 1970-01-01."""
        return self.categories is None and self.dtype.startswith("datetime")

    @property
    def holds_text(self) -> bool:
        return any(isinstance(value, str) for value in self.values)


def input_columns(columns: tuple[Column, ...]) -> tuple[Column, ...]:
    """The user's own columns in their own order: each one-hot feature as its dummies."""
    if not any(column.dummies for column in columns):
        return columns
    return tuple(columns[j] if dummy is None else _dummy_column(dummy) for j, dummy in _inputs(columns))


def input_samples(columns: tuple[Column, ...], samples: Floats) -> Floats:
    """Samples of `columns` as samples of `input_columns(columns)`."""
    if not any(column.dummies for column in columns):
        return samples
    inputs = _inputs(columns)
    expanded = samples[:, [j for j, _ in inputs]]
    for place, (j, dummy) in enumerate(inputs):
        if dummy is not None:
            expanded[:, place] = samples[:, j] == columns[j].codes.get(dummy.name, -1)
    return expanded


def _inputs(columns: tuple[Column, ...]) -> list[tuple[int, Dummy | None]]:
    inputs: list[tuple[int, Dummy | None]] = [(j, None) for j, own in enumerate(columns) if not own.dummies]
    dummies = [(j, dummy) for j, column in enumerate(columns) for dummy in column.dummies]
    for j, dummy in sorted(dummies, key=lambda pair: pair[1].place):
        inputs.insert(dummy.place, (j, dummy))
    return inputs


def _dummy_column(dummy: Dummy) -> Column:
    values = (False, True) if "bool" in dummy.dtype else (0, 1)
    return Column(dummy.name, tuple(map(text_of, values)), dummy.dtype, values)


@dataclass(frozen=True, eq=False)
class Dataset:
    """The training rows and the rows to explain, as numbers and category codes."""

    columns: tuple[Column, ...]
    train: Floats  # (n, features)
    train_classes: Ints | None  # (n,) the target's codes, in sorted order
    target_digest: str  # of the values behind those codes
    rows: Floats  # (m, features) the rows to explain
    row_ids: tuple[int, ...]
    row_keys: list[str | None]
    targets: list[str | None]
    target_numbers: list[float | None]
    attributes: dict[str, list[str | float | None]] = field(default_factory=dict)  # a value for each row

    @cached_property
    def fingerprint(self) -> str:
        """Of the training part alone, whatever its file format and dtypes."""
        kinds = [
            (column.name, column.is_date, column.categories and column.categories[: int(codes.max()) + 1])
            for column, codes in zip(self.columns, self.train.T, strict=True)
        ]
        digest = hashlib.sha256(json.dumps([kinds, self.target_digest]).encode())
        for start in range(0, len(self.train), _ROWS_HASHED_AT_ONCE):
            block = np.add(self.train[start : start + _ROWS_HASHED_AT_ONCE], 0.0, order="C")  # one zero
            block[np.isnan(block)] = np.nan  # and one NaN
            digest.update(block.data)
        if self.train_classes is not None:
            digest.update(self.train_classes.tobytes())
        return digest.hexdigest()

    def cells(self) -> list[list[str | float | None]]:
        """The rows to explain, decoded: text for a category, a float for a number, None if missing."""
        cells = self.rows.astype(object)
        cells[np.isnan(self.rows)] = None
        for j, column in enumerate(self.columns):
            if column.categories is not None:
                cells[:, j] = np.array(column.categories, dtype=object)[self.rows[:, j].astype(np.intp)]
        return cells.tolist()

    def to_blobs(self) -> dict[str, bytes]:
        classes = {} if self.train_classes is None else {"classes": self.train_classes}
        about_rows = {
            "columns": [_column_to_json(column) for column in self.columns],
            "row_ids": self.row_ids,
            "row_keys": self.row_keys,
            "targets": self.targets,
            "target_numbers": self.target_numbers,
            "attributes": self.attributes,
        }
        return {
            "train": _pack({"target_digest": self.target_digest}, values=self.train, **classes),
            "rows": _pack(about_rows, values=self.rows),
        }

    @classmethod
    def from_blobs(cls, blobs: dict[str, bytes]) -> Self:
        about_train, train = _unpack(blobs["train"])
        about_rows, rows = _unpack(blobs["rows"])
        return cls(
            columns=tuple(map(_column_from_json, about_rows.pop("columns"))),
            train=train["values"],
            train_classes=train.get("classes"),
            rows=rows["values"],
            row_ids=tuple(about_rows.pop("row_ids")),
            **about_train,
            **about_rows,
        )


def _column_to_json(column: Column) -> dict[str, Any]:
    named = {each.name: getattr(column, each.name) for each in fields(column)}
    dummies = [dummy._asdict() for dummy in column.dummies]
    return named | {"dummies": dummies, "format": column.format and asdict(column.format)}


def _column_from_json(stored: dict[str, Any] | list[Any]) -> Column:
    if isinstance(stored, list):  # as release 0.1 wrote it
        stored = dict(
            zip(("name", "categories", "dtype", "values", "levels", "ordered"), stored, strict=True)
        )
    dummies = tuple(Dummy(**dummy) for dummy in stored.pop("dummies", ()))
    form = stored.pop("format", None)
    stored["spellings"] = list(map(tuple, stored.get("spellings", ())))
    return Column(**_frozen(stored), dummies=dummies, format=form and ColumnFormat(**_frozen(form)))


def _frozen(stored: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()}


def _pack(about: dict[str, Any], **arrays: Any) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, about=np.frombuffer(json.dumps(about).encode(), dtype=np.uint8), **arrays)
    return buffer.getvalue()


def _unpack(blob: bytes) -> tuple[dict[str, Any], dict[str, Any]]:
    with np.load(io.BytesIO(blob), allow_pickle=False) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop("about").tobytes()), arrays
