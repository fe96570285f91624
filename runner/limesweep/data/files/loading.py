"""The files that a spec's [data] names, as training data and rows to explain."""

from collections.abc import Mapping
from functools import partial
from os.path import expanduser
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from limesweep.data.builtin import builtin_data
from limesweep.data.dataset import Column, Dataset, input_columns
from limesweep.data.encode import EncodedData, TypedRows, with_table
from limesweep.data.files.reader import ColumnReader, KnownCategories, open_file
from limesweep.data.files.sheets import NO_HEADER, NUMBER
from limesweep.errors import InputError, warn
from limesweep.spec.schema import DataSpec, FileSpec
from limesweep.text import listed


def encode_files(
    data: DataSpec, folder: Path, *, for_training: bool, known_categories: KnownCategories | None = None
) -> EncodedData:
    """The data of a spec in `folder`. `for_training` says that a model will be trained on it."""
    if data.path is not None:
        source, target = open_file(_located(data.path, folder), data), data.target
    else:
        frame, own_target = builtin_data(str(data.builtin), data.features)
        source, target = ColumnReader(f"the {data.builtin} data", frame, data), data.target or own_target
    explain = None if data.explain is None else open_file(_located(data.explain, folder), data)
    data = _as_spelt(data.model_copy(update={"target": target}), source, explain)

    others = {data.target, data.id, source.row_names, *data.drop, *data.attributes}
    features = {
        name: source.infer(name, name in data.categorical, known_categories, _is_as_written(name, data))
        for name in source.columns
        if name not in others
    }
    # Only data.missing can make a class of NA, since a target that is really missing must be refused.
    targets = (
        None if data.target is None else source.infer(data.target, data.target in data.categorical, _none)
    )
    if for_training and targets is not None:
        _require_targets(targets, source.title)
    described = {} if explain else _about_rows(source, data)
    if not for_training:  # a model that is trained here sees only codes
        described["spellings"] = source.spellings
    table = TypedRows(
        source.title, pd.DataFrame(features, copy=False), targets, formats=source.formats, **described
    )
    split = for_training and explain is None
    if not split and "test_size" in data.model_fields_set:
        warn("data.test_size has no effect: with a ready model or data.explain, the data is not split.")
    return EncodedData(
        table,
        partial(_rows_to_explain, explain, data, table) if explain else None,
        data.categorical,
        data.one_hot,
        labels=list(features),
        test_size=data.test_size if split else None,
        seed=data.split_seed,
    )


class RowsFile:
    """A file of rows to explain, which is read at once. `data_keys` is the sweep's [data], if any."""

    def __init__(self, path: Path, data_keys: Mapping[str, Any] | None = None) -> None:
        given = {key: value for key, value in (data_keys or {}).items() if key in FileSpec.model_fields}
        self._keys, self._dropped = FileSpec.model_validate(given), (data_keys or {}).get("drop", ())
        self._source = open_file(path, self._keys)

    def into(self, dataset: Dataset) -> Dataset:
        """The same training data, with these rows to explain. This uses the file's text up."""
        source, keys = self._source, self._keys
        features = read_features(source, dataset.columns)
        if not keys.header:  # a column that is left out gives its name to the next
            for name in self._dropped:
                source.require("data.drop", name)
        key = source.spelling(keys.id) if keys.id else source.row_names
        row_keys = source.verbatim(key) if key in source.columns else None
        spelt = [column.name for column in input_columns(dataset.columns) if column.categories is not None]
        source.columns = {name: source.columns[name] for name in spelt}
        pa.default_memory_pool().release_unused()  # the text is several times the size of its numbers
        return with_table(
            dataset, TypedRows(source.title, features, keys=row_keys, spellings=source.spellings)
        )


def read_features(source: ColumnReader, columns: tuple[Column, ...]) -> pd.DataFrame:
    """The columns that the training data has, each read as it was there."""
    columns = input_columns(columns)
    source.respell({column.name for column in columns})
    if absent := [column.name for column in columns if column.name not in source.columns]:
        hint = f" {NO_HEADER}" if any(map(NUMBER.fullmatch, source.columns)) else ""
        raise InputError(
            f"Columns of the training data are missing from {source.title}: {listed(absent)}.{hint}"
        )
    marks = {column.format.decimal for column in columns if column.format and column.format.decimal}
    return pd.DataFrame({column.name: source.follow(column, marks) for column in columns}, copy=False)


def _located(name: str, folder: Path) -> Path:
    return folder / expanduser(name)  # noqa: PTH111  (pathlib raises for "~x.csv", and with no home)


def _is_as_written(name: str, data: DataSpec) -> bool | None:
    return None if data.as_written is None else name in data.as_written


def _none(_name: str) -> tuple[str, ...]:
    return ()


def _as_spelt(data: DataSpec, source: ColumnReader, explain: ColumnReader | None) -> DataSpec:
    """With the columns that it names checked, and in the files' letter case."""
    if explain is not None:
        explain.respell(source.columns)

    def spelt(key: str, name: str, *files: ColumnReader | None) -> str:
        present = [file for file in files if file is not None]
        file = next((file for file in present if file.spelling(name) in file.columns), present[0])
        file.require(f"data.{key}", name := file.spelling(name))
        return name

    rows = explain or source
    names = {
        "target": data.target and spelt("target", data.target, source),
        "id": data.id and spelt("id", data.id, rows),
        "attributes": [spelt("attributes", name, rows) for name in data.attributes],
        "drop": [spelt("drop", name, source, explain) for name in data.drop],
        "categorical": [spelt("categorical", name, source, explain) for name in data.categorical],
        "as_written": data.as_written and [spelt("as_written", name, source) for name in data.as_written],
        "one_hot": {
            key: [spelt("one_hot", name, source) for name in group] for key, group in data.one_hot.items()
        },
    }
    return data.model_copy(update=names)


def _about_rows(source: ColumnReader, data: DataSpec) -> dict[str, Any]:
    key = data.id or source.row_names
    return {
        "keys": None if key is None else source.verbatim(key),
        "attributes": {name: source.infer(name, name in data.categorical) for name in data.attributes},
    }


def _rows_to_explain(
    source: ColumnReader, data: DataSpec, train: TypedRows, columns: tuple[Column, ...]
) -> TypedRows:
    features, targets = read_features(source, columns), None
    if data.target in source.columns:
        form = train.formats.get(data.target)
        # A class that training never saw may be any text, and a quantity must be a number.
        as_codes = data.target in data.categorical or (
            train.target is not None and train.target.dtype.kind in "bi"
        )
        target = Column(data.target, () if as_codes or form is None else None, format=form)
        targets = source.follow(target, {".", ","})
    return TypedRows(source.title, features, targets, spellings=source.spellings, **_about_rows(source, data))


def _require_targets(targets: pd.Series, title: str) -> None:
    if (gaps := targets.isna()).any():
        raise InputError(
            f"The target {targets.name!r} is missing in {gaps.sum():,} rows of {title}, first at row_id "
            f"{gaps.idxmax()}. Fill in or remove them, or move them to a data.explain file. If a word such "
            "as NA or None is a class, list the words that do mean missing in data.missing."
        )
