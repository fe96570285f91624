"""A sweep's data as lime takes it: numbers, with codes for categories."""

import datetime
import hashlib
import io
import json
import re
import unicodedata
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from limesweep.data.features import Features, Groups
from limesweep.records import Floats, Ints

if TYPE_CHECKING:
    from limesweep.data.tables import UsersTable

Mark = Literal[".", ","]
# Pairs of a category as it is shown, such as "1234", and a file's text for it, such as "01234".
Spellings = tuple[tuple[str, str], ...]

SECONDS_A_DAY = 86_400
# The same as pandas.read_csv's, since that is how a ready model's training data was probably read.
MISSING_TEXTS = [
    *("", "NA", "N/A", "n/a", "NaN", "nan", "-NaN", "-nan", "NULL", "null", "None", "<NA>"),
    *("#N/A", "#N/A N/A", "#NA", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
]
NO_DUMMY = "(none)"  # the category of a one-hot feature whose dummies are all 0
_ROWS_HASHED_AT_ONCE = 4096


def text_of(value: Any) -> str:
    """Return a value as it is shown and compared. 3.0 is "3", since a gap makes integers floats.

    Args:
        value: A category, a class or a row's key.
    """
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def tidy(text: str) -> str:
    """Return text without spaces around it, and with its accents in one Unicode form.

    Args:
        text: A file's cell or a column's name.
    """
    return unicodedata.normalize("NFC", text.strip())


def as_read(text: str) -> str:
    """Return how a file's text is shown once it is read: "01" as "1", and "true" as "True".

    Args:
        text: A cell as it is written.
    """
    text = tidy(text)
    if re.fullmatch(r"[-+]?\d+", text):
        return str(int(text))
    if re.fullmatch(r"[-+]?\d*\.\d+", text):
        return text_of(float(text))
    return text.title() if text.lower() in ("true", "false") else text


@dataclass(frozen=True)
class ColumnFormat:
    """How the training file writes a column. Any other file's column is read the same way.

    Attributes:
        kind: What the cells are read as.
        decimal: The decimal mark, or None if the training file does not show it.
        day_first: Whether dates have the day before the month, or None if the file does not show it.
        units: The units and signs that go with the numbers, such as mm, € and %.
        missing: The words of `data.missing`, or None if the usual ones mean missing.
        words: Those of `MISSING_TEXTS` that are categories in this column.
        as_written: Whether its text is left untidied, or None if nobody has said.
    """

    kind: Literal["text", "number", "boolean", "date", "duration"]
    decimal: Mark | None = None
    day_first: bool | None = None
    units: tuple[str, ...] = ()
    missing: tuple[str, ...] | None = None
    words: tuple[str, ...] = ()
    as_written: bool | None = None


class Dummy(NamedTuple):
    """One of the 0/1 columns that together spell a category.

    Attributes:
        name: The column's name, which is also the category's.
        dtype: pandas' name for the type in which a ready model gets it.
        place: Its position among the user's own feature columns.
    """

    name: str
    dtype: str
    place: int


@dataclass(frozen=True)
class Column:
    """A feature as lime sees it, with what it takes to give a model the user's own values again.

    Attributes:
        name: The feature's name.
        categories: The text shown for each code, with None for a missing value. None for numbers and times.
        dtype: pandas' name for the type in which a ready model gets the column.
        values: The user's own value behind each code, as JSON.
        levels: A `category` dtype's own categories, as JSON.
        ordered: Whether that dtype is ordered.
        dummies: The columns of a `one_hot` feature. Its categories are their names, and `NO_DUMMY`.
        format: How the training file writes the column, or None if the data came with types.
        spellings: The file's own text, for the categories that it writes otherwise than they are shown.
        gap_is_none: Whether the training data has None for a missing category, and not NaN.
        narrow: If rows to explain have widened `dtype`, the earlier dtype and how many codes it holds.
        own_type: What the user's table holds numbers or times as: a dtype, "decimal" or "date".
        objects: By their text, the categories that `values` cannot hold. Only a pickle keeps them.
    """

    name: str
    categories: tuple[str | None, ...] | None = None
    dtype: str = "float64"
    values: tuple[Any, ...] = ()
    levels: tuple[Any, ...] = ()
    ordered: bool = False
    dummies: tuple[Dummy, ...] = ()
    format: ColumnFormat | None = None
    spellings: Spellings = ()
    gap_is_none: bool = False
    narrow: tuple[str, int] | None = None
    own_type: str | None = None
    objects: dict[str, Any] = field(default_factory=dict, compare=False)

    @cached_property
    def codes(self) -> dict[str | None, int]:
        """The code of each category, by its shown text."""
        return {text: code for code, text in enumerate(self.categories or ())}

    @property
    def is_date(self) -> bool:
        """Whether the column's numbers are days since 1970-01-01."""
        return self.categories is None and self.dtype.startswith("datetime")

    @property
    def value_types(self) -> set[type]:
        """The types among `values`, leaving out the missing category."""
        return {type(value) for value in self.values if value is not None}

    @property
    def holds_text(self) -> bool:
        """Whether any of the column's categories is text."""
        return any(isinstance(value, str) for value in self.values)


def input_columns(columns: tuple[Column, ...]) -> tuple[Column, ...]:
    """Return the user's own columns in their own order, with each one-hot feature as its dummies.

    Args:
        columns: The features as lime sees them.
    """
    if not any(column.dummies for column in columns):
        return columns
    return tuple(columns[j] if dummy is None else _dummy_column(dummy) for j, dummy in _inputs(columns))


def input_samples(columns: tuple[Column, ...], samples: Floats) -> Floats:
    """Return samples with a column for each of `input_columns(columns)`.

    Args:
        columns: The features as lime sees them.
        samples: Rows with a column for each feature.
    """
    if not any(column.dummies for column in columns):
        return samples
    inputs = _inputs(columns)
    expanded = samples[:, [j for j, _ in inputs]]
    for place, (j, dummy) in enumerate(inputs):
        if dummy is not None:
            expanded[:, place] = samples[:, j] == columns[j].codes.get(dummy.name, -1)
    return expanded


def _inputs(columns: tuple[Column, ...]) -> list[tuple[int, Dummy | None]]:
    """Return, for each of the user's columns, its feature's place and the dummy that it is, if any."""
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
    """The training rows and the rows to explain, as numbers and category codes.

    Attributes:
        columns: The encoded columns.
        train: The training rows, with a column for each feature.
        train_classes: Each training row's place among the target's sorted values, if there is a target.
        target_digest: A hash of those sorted values.
        rows: The rows to explain, with a column for each feature.
        row_ids: The position of each row to explain in the data that it came from.
        row_keys: The user's own id for each row to explain.
        targets: The target of each row to explain, as it is shown.
        target_numbers: The same targets as numbers, where they are numbers.
        attributes: By attribute, a value for each row to explain.
        background: The rows with which a row is compared, or None if those are the training rows.
        groups: The columns that are swapped together, by the feature that they make up.
        model_names: For an array with no `feature_names`, the model's names for its columns, which may be
            an empty list. None for any other data.
        target_values: The target's sorted values, as floats or else as text. Releases before 0.3 stored none.
        given: The user's own table, in which the rows to explain stand at `row_ids`. It is never stored.
    """

    columns: tuple[Column, ...]
    train: Floats
    train_classes: Ints | None
    target_digest: str
    rows: Floats
    row_ids: tuple[int, ...]
    row_keys: list[str | None]
    targets: list[str | None]
    target_numbers: list[float | None]
    attributes: dict[str, list[str | float | None]] = field(default_factory=dict)
    background: Floats | None = None
    groups: Groups = field(default_factory=dict)
    model_names: list[str] | None = None
    target_values: NDArray[Any] | None = None
    given: "UsersTable | None" = None

    @property
    def features(self) -> Features:
        """The features that lists name."""
        return Features.of([column.name for column in self.columns], self.groups)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the training part alone, which is the same for any file format and dtypes."""
        kinds = []
        for column, codes in zip(self.columns, self.train.T, strict=True):
            categories = column.categories
            if categories:  # those that only rows to explain have come last, and don't count
                categories = categories[: int(codes.max()) + 1]
            kinds.append((column.name, column.is_date, categories))
        digest = hashlib.sha256(json.dumps([kinds, self.target_digest]).encode())
        for start in range(0, len(self.train), _ROWS_HASHED_AT_ONCE):
            # Equal values must have equal bytes: adding 0.0 turns -0.0 into 0.0, and NaN has many forms.
            block = np.add(self.train[start : start + _ROWS_HASHED_AT_ONCE], 0.0, order="C")
            block[np.isnan(block)] = np.nan
            digest.update(block.data)
        if self.train_classes is not None:
            digest.update(self.train_classes.tobytes())
        return digest.hexdigest()

    def cells(self) -> list[list[str | float | None]]:
        """Return the rows to explain, with text for a category, a float for a number and None for a gap."""
        cells = self.rows.astype(object)
        cells[np.isnan(self.rows)] = None
        for j, column in enumerate(self.columns):
            if column.categories is not None:
                cells[:, j] = np.array(column.categories, dtype=object)[self.rows[:, j].astype(np.intp)]
        return cells.tolist()

    def to_blobs(self) -> dict[str, bytes]:
        """Return the data as the blobs "train" and "rows", neither of which holds a pickle."""
        about_train = {
            "target_digest": self.target_digest,
            "groups": self.groups,
            "model_names": self.model_names,
        }
        about_rows = {
            "columns": [_column_to_json(column) for column in self.columns],
            "row_ids": self.row_ids,
            "row_keys": self.row_keys,
            "targets": self.targets,
            "target_numbers": self.target_numbers,
            "attributes": self.attributes,
        }
        return {
            "train": _pack(
                about_train,
                values=self.train,
                classes=self.train_classes,
                background=self.background,
                target=self.target_values,
            ),
            "rows": _pack(about_rows, values=self.rows),
        }

    @classmethod
    def from_blobs(cls, blobs: dict[str, bytes]) -> Self:
        """Return the data that was stored.

        Args:
            blobs: What `to_blobs` gave, in this release or an earlier one. Without "train", the data has
                no training rows, and no groups.
        """
        about_rows, rows = _unpack(blobs["rows"])
        untrained = {"target_digest": ""}, {"values": rows["values"][:0]}
        about_train, train = _unpack(blobs["train"]) if "train" in blobs else untrained
        return cls(
            columns=tuple(map(_column_from_json, about_rows.pop("columns"))),
            train=train["values"],
            train_classes=train.get("classes"),
            background=train.get("background"),
            target_values=train.get("target"),
            rows=rows["values"],
            row_ids=tuple(about_rows.pop("row_ids")),
            **about_train,
            **about_rows,
        )


def explained_rows_only(blob: bytes) -> bytes:
    """Return the blob "rows" without the categories that no explained row has.

    Args:
        blob: That blob as it is stored, in which each column names the values of the training rows too.
    """
    dataset = Dataset.from_blobs({"rows": blob})
    columns, rows = [], dataset.rows.copy()
    for j, column in enumerate(dataset.columns):
        categories = None
        if column.categories is not None:
            used, rows[:, j] = np.unique(rows[:, j], return_inverse=True)
            categories = tuple(column.categories[int(code)] for code in used)
        columns.append(Column(column.name, categories, column.dtype))
    return replace(dataset, columns=tuple(columns), rows=rows).to_blobs()["rows"]


def _column_to_json(column: Column) -> dict[str, Any]:
    named = {each.name: getattr(column, each.name) for each in fields(column) if each.name != "objects"}
    dummies = [dummy._asdict() for dummy in column.dummies]
    return named | {"dummies": dummies, "format": asdict(column.format) if column.format else None}


def _column_from_json(stored: dict[str, Any] | list[Any]) -> Column:
    if isinstance(stored, list):  # as release 0.1 wrote it
        names = ("name", "categories", "dtype", "values", "levels", "ordered")
        stored = dict(zip(names, stored, strict=True))
    stored["dummies"] = [Dummy(**dummy) for dummy in stored.get("dummies", ())]
    stored["spellings"] = [tuple(pair) for pair in stored.get("spellings", ())]
    if stored.get("format"):
        stored["format"] = ColumnFormat(**_with_tuples(stored["format"]))
    return Column(**_with_tuples(stored))


def _with_tuples(stored: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()}


def _pack(about: dict[str, Any], **arrays: Any) -> bytes:
    buffer = io.BytesIO()
    given = {name: array for name, array in arrays.items() if array is not None}
    np.savez(buffer, about=np.frombuffer(json.dumps(about).encode(), dtype=np.uint8), **given)
    return buffer.getvalue()


def _unpack(blob: bytes) -> tuple[dict[str, Any], dict[str, Any]]:
    with np.load(io.BytesIO(blob), allow_pickle=False) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop("about").tobytes()), arrays
