"""The files that a spec's [data] names, as training data and rows to explain."""

import ctypes
import platform
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from os.path import expanduser
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from limesweep.data.builtin import builtin_data
from limesweep.data.dataset import Column, Dataset, Spellings
from limesweep.data.encode import EncodedData, TypedRows, with_table
from limesweep.data.files.column_formats import unread_quantities
from limesweep.data.files.reader import ColumnReader, KnownCategories, open_file
from limesweep.errors import InputError, warn
from limesweep.spec.schema import DataSpec, FileSpec

NO_LINE_NUMBERS = {"header_line": None, "first_data_line": None}


def encode_files(
    data: DataSpec, folder: Path, *, for_training: bool, known_categories: KnownCategories | None = None
) -> EncodedData:
    """Read and encode the data that a spec names.

    Args:
        data: The spec's [data].
        folder: The folder that its paths are relative to.
        for_training: Whether a model will be trained on the data, which then needs every target.
        known_categories: Gives the texts that a ready model knows as a column's categories.
    """
    if data.path is not None:
        reader = open_file(_located(data.path, folder), data)
    else:
        frame, own_target = builtin_data(str(data.builtin), data.features)
        reader = ColumnReader(f"the {data.builtin} data", frame, data)
        data = data.model_copy(update={"target": data.target or own_target})
    explain = None
    if data.explain is not None:
        explain = _open_beside(reader.heading, _located(data.explain, folder), data)
        explain.rename_like(reader.columns)
    data = _with_own_names(data, reader, explain)
    background = None
    if data.background is not None:
        background = partial(
            _background_rows, _located(data.background, folder), data, reader.heading, len(reader.columns)
        )

    # A ready model was fitted on a typed file's own values, unless data.as_written says otherwise.
    parsed = reader.columns if for_training or data.as_written is not None else data.attributes
    reader.parse_text(name for name in parsed if name != data.id)
    if explain is not None:
        explain.parse_text(data.attributes)
    table = _training_rows(reader, data, known_categories)
    if not for_training:  # a model that is trained here sees only codes
        table = replace(table, spellings=_spellings(reader, table, data))
    elif table.target is not None:
        _require_targets(table.target, table.title)
    if explain is None:
        table = _with_keys_and_attributes(table, reader, data)
    split = for_training and explain is None
    if not split and "test_size" in data.model_fields_set:
        warn("data.test_size has no effect: with a ready model or data.explain, the data is not split.")
    return EncodedData(
        table,
        partial(_rows_to_explain, explain, data, table) if explain else None,
        data.categorical,
        data.one_hot,
        labels=list(table.features.columns),
        background=background,
        groups=data.groups,
        test_size=data.test_size if split else None,
        seed=data.split_seed,
    )


class RowsFile:
    """A file of rows to explain. It is opened at once, so that a bad file is refused early.

    Args:
        path: The file.
        data_keys: The sweep's [data], if it was made from a spec.
    """

    def __init__(self, path: Path, data_keys: Mapping[str, Any] | None = None) -> None:
        data_keys = data_keys or {}
        file_keys = {key: value for key, value in data_keys.items() if key in FileSpec.model_fields}
        self._keys = FileSpec.model_validate(file_keys)
        self._dropped = data_keys.get("drop", ())
        self._reader = open_file(path, self._keys)
        _release_memory()

    def into(self, dataset: Dataset) -> Dataset:
        """Return the same training data with these rows to explain. This can be done only once.

        Args:
            dataset: The training data, whose formats say how the file's columns are read.
        """
        reader = self._reader
        table = reader.read_features(dataset.columns)
        if not self._keys.header:  # a column that is left out gives its name to the next
            for name in self._dropped:
                reader.require("data.drop", name)
        key = reader.own_name(self._keys.id) if self._keys.id else reader.row_names
        if key in reader.columns:
            table = replace(table, keys=reader.read_as_text(key))
        reader.columns.clear()  # the text is several times the size of its numbers
        _release_memory()
        return with_table(dataset, table)


def _release_memory() -> None:
    """Give freed memory back. A text file's cells were in the system's pool, which Arrow never trims."""
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _located(name: str, folder: Path) -> Path:
    return folder / expanduser(name)  # noqa: PTH111  (pathlib raises for "~x.csv", and with no home)


def _open_beside(heading: dict[str, list[str]], path: Path, data: DataSpec) -> ColumnReader:
    """Open a further file. The line numbers hold only if it has the training file's `heading` there."""
    if data.header_line or data.first_data_line:
        with suppress(InputError):
            reader = open_file(path, data)
            shared = heading.keys() & reader.heading.keys()
            if shared and all(heading[name] == reader.heading[name] for name in shared):
                return reader
    return open_file(path, data.model_copy(update=NO_LINE_NUMBERS))


def _with_own_names(data: DataSpec, train: ColumnReader, explain: ColumnReader | None) -> DataSpec:
    """Return [data] with the columns that it names checked, and in the files' letter case."""
    both = [train] if explain is None else [train, explain]
    to_explain = [explain or train]

    def own_name(key: str, name: str, readers: list[ColumnReader]) -> str:
        holder = next((reader for reader in readers if reader.own_name(name) in reader.columns), readers[0])
        name = holder.own_name(name)
        holder.require(f"data.{key}", name)
        return name

    names: dict[str, Any] = {}
    if data.target:
        names["target"] = own_name("target", data.target, [train])
    if data.id:
        names["id"] = own_name("id", data.id, to_explain)
    names["attributes"] = [own_name("attributes", name, to_explain) for name in data.attributes]
    names["drop"] = [own_name("drop", name, both) for name in data.drop]
    for key in ("categorical", "dates", "durations"):
        names[key] = [own_name(key, name, both) for name in getattr(data, key)]
    if data.as_written:
        names["as_written"] = [own_name("as_written", name, [train]) for name in data.as_written]
    names["one_hot"] = {
        feature: [own_name("one_hot", name, [train]) for name in dummies]
        for feature, dummies in data.one_hot.items()
    }
    names["groups"] = {
        group: [name if name in data.one_hot else train.own_name(name) for name in members]
        for group, members in data.groups.items()
    }
    return data.model_copy(update=names)


def _training_rows(reader: ColumnReader, data: DataSpec, known: KnownCategories | None) -> TypedRows:
    not_features = {data.target, data.id, reader.row_names, *data.drop, *data.attributes}
    features = {}
    for name in reader.columns:
        if name not in not_features:
            as_written = None if data.as_written is None else name in data.as_written
            features[name] = reader.read(name, name in data.categorical, known, as_written)
            if (
                name not in data.categorical
                and not as_written
                and (doubt := unread_quantities(features[name]))
            ):
                warn(doubt)
    target = None
    if data.target is not None:
        # Only data.missing can make a class of NA, since a target that is really missing must be refused.
        target = reader.read(data.target, data.target in data.categorical, known=lambda _name: ())
    return TypedRows(reader.title, pd.DataFrame(features, copy=False), target, formats=reader.formats)


def _spellings(reader: ColumnReader, table: TypedRows, data: DataSpec) -> dict[str, Spellings]:
    return {
        name: reader.spellings(table.features[name])
        for name, form in table.formats.items()
        if name in table.features and (name in data.categorical or form.kind in ("text", "boolean"))
    }


def _with_keys_and_attributes(table: TypedRows, reader: ColumnReader, data: DataSpec) -> TypedRows:
    key = data.id or reader.row_names
    return replace(
        table,
        keys=None if key is None else reader.read_as_text(key),
        attributes={name: reader.read(name, name in data.categorical) for name in data.attributes},
    )


def _rows_to_explain(
    reader: ColumnReader, data: DataSpec, train: TypedRows, columns: tuple[Column, ...]
) -> TypedRows:
    table = reader.read_features(columns)
    if data.target in reader.columns:
        form = train.formats.get(data.target)
        # A class that training never saw may be any text, and a quantity must be a number.
        is_whole = train.target is not None and train.target.dtype.kind in "bi"
        has_classes = data.target in data.categorical or is_whole or form is None
        target = Column(data.target, categories=() if has_classes else None, format=form)
        table = replace(table, target=reader.read_like(target, {".", ","}))
    return _with_keys_and_attributes(table, reader, data)


def _background_rows(
    path: Path, data: DataSpec, heading: dict[str, list[str]], n_columns: int, columns: tuple[Column, ...]
) -> TypedRows:
    reader = _open_beside(heading, path, data)
    if not data.header and len(reader.columns) != n_columns:
        raise InputError(
            f"{reader.title} has {len(reader.columns)} columns. With no header to match them by, "
            f"it needs all {n_columns} of the training file."
        )
    return reader.read_features(columns)


def _require_targets(targets: pd.Series, title: str) -> None:
    gaps = targets.isna()
    if gaps.any():
        raise InputError(
            f"The target {targets.name!r} is missing in {gaps.sum():,} rows of {title}, first at row_id "
            f"{gaps.idxmax()}. Fill in or remove them, or move them to a data.explain file. If a word such "
            "as NA or None is a class, list the words that do mean missing in data.missing."
        )
