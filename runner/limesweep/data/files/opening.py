"""Opening a data file with the library that its ending calls for."""

import io
import json
import lzma
import re
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa

from limesweep.data.files.sheets import Sheet
from limesweep.data.series import kind_of
from limesweep.errors import InputError, describe
from limesweep.spec.schema import FileSpec
from limesweep.text import listed

_FORMATS = {
    **dict.fromkeys((".parquet", ".pq", ".parq"), "Parquet"),
    **dict.fromkeys((".feather", ".arrow"), "Feather"),
    **dict.fromkeys((".jsonl", ".ndjson"), "JSON Lines"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"), "a workbook"),
    ".dta": "Stata",
    ".arff": "ARFF",
    ".json": "JSON",
    ".xml": "XML",
    ".html": "HTML",
}
_READERS: dict[str, Callable[..., pd.DataFrame]] = {
    # In nanoseconds, Spark's timestamps wrap around after the year 2262.
    "Parquet": partial(pd.read_parquet, coerce_int96_timestamp_unit="us"),
    "Feather": pd.read_feather,
    "JSON Lines": partial(pd.read_json, lines=True, engine="pyarrow"),
    "Stata": pd.read_stata,
}
_CODECS = {".gz": "gzip", ".gzip": "gzip", ".bz2": "bz2", ".lz4": "lz4", ".zst": "zstd"}


def read_table(path: Path, keys: FileSpec) -> Sheet | pd.DataFrame:
    """Return a data file's table, read in the format that its ending names.

    Args:
        path: The file, or a folder of Parquet files.
        keys: The keys of [data] that say how files are read.
    """
    if not path.exists():  # Spark writes a Parquet table as a folder
        raise InputError(f"There is no data file at {path}.")
    form = "a compressed file"
    try:
        name, content = _unpacked(path)
        form = _FORMATS.get(name.suffix.lower(), "text")
        return _table(path, content, form, keys)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path} as {form}: {describe(error)}") from error
    except Exception as error:  # each reader has errors of its own for a damaged file
        raise InputError(
            f"Cannot read {path} as {form}, which its ending stands for. If it is something else, such as "
            f"CSV, rename it. {describe(error)}"
        ) from error


def _unpacked(path: Path) -> tuple[Path, bytes | None]:
    """Return the name and content of what a compressed file holds, or else its own name and None."""
    ending, inner = path.suffix.lower(), Path(path.stem)
    if ending in (".gzip", ".snappy", ".zstd") and inner.suffix.lower() == ".parquet":
        return inner, None  # the ending names the compression inside it
    if ending in _CODECS:
        with pa.input_stream(path, _CODECS[ending]) as stream:
            return inner, stream.read()
    if ending == ".xz":
        return inner, lzma.decompress(path.read_bytes())
    if ending != ".zip":
        return path, None
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", name)]
        if len(names) != 1:
            raise InputError(f"{path.name} holds {listed(names) or 'no file'}. Unpack the table to read.")
        return Path(names[0]), archive.read(names[0])


def _table(path: Path, content: bytes | None, form: str, keys: FileSpec) -> Sheet | pd.DataFrame:
    if form in _READERS:
        return _typed_table(path, content, form, keys.id)
    if content is None:
        content = path.read_bytes()
    if form == "a workbook":
        from limesweep.data.files.workbooks import read_workbook

        return read_workbook(content, path.name, keys)
    if form == "text":
        from limesweep.data.files.delimited import read_delimited

        return read_delimited(content, path.name, keys)
    raise InputError(
        f"{path.name} is in the format {form}. Save its table as CSV, Parquet or JSON Lines (.jsonl)."
    )


def _typed_table(path: Path, content: bytes | None, form: str, key: str | None) -> pd.DataFrame:
    def read(**options: str) -> pd.DataFrame:
        table = _READERS[form](path if content is None else io.BytesIO(content), **options)
        indexed = [name.casefold() for name in table.index.names if isinstance(name, str)]
        return table.reset_index(drop=key is None or key.casefold() not in indexed)

    table = read()
    if repeated := table.columns[table.columns.duplicated()].tolist():
        raise InputError(f"{path.name} has more than one column named {listed(repeated)}. Rename them.")
    # A gap makes integers floats, and large ones then merge.
    large = [name for name, own in table.items() if own.dtype == float and own.abs().max() >= 2**53]
    if large and form != "Stata":  # which has no such integers
        for name, exact in read(dtype_backend="numpy_nullable")[large].items():
            if exact.dtype.kind in "iu":
                table[name] = exact
            elif form == "JSON Lines":  # Arrow makes floats of its integers from 2**63
                lines = (content or path.read_bytes()).splitlines()
                own = pd.Series([json.loads(line).get(name) for line in lines if line.strip()], dtype=object)
                table[name] = own if kind_of(own) == "integer" else table[name]
    return table
