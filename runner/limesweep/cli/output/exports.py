"""Writing a query's rows to a file, in bounded memory. A failure leaves any earlier file as it was."""

import io
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from limesweep.cli.output.formats import Chunks, distinct_names, write_csv, write_json
from limesweep.errors import InputError
from limesweep.writing import replacing

_Writer = Callable[[Path, Sequence[str], Chunks], None]


def exporter(path: Path) -> Callable[[Sequence[str], Chunks], int]:
    """A function that takes columns and chunks of rows, writes them to `path`, and counts the rows."""
    writers: dict[str, _Writer] = {".csv": _csv, ".json": _json, ".parquet": _parquet, ".xlsx": _xlsx}
    write = writers.get(path.suffix.lower())
    if write is None:
        raise InputError(f"{path}: the file's ending must be one of {', '.join(writers)}")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder does not exist")

    def export(columns: Sequence[str], chunks: Chunks) -> int:
        sizes = []

        def counted() -> Iterator[Sequence[Sequence[Any]]]:
            for chunk in chunks:
                sizes.append(len(chunk))
                yield chunk

        with replacing(path) as draft:
            write(draft, columns, counted())
        return sum(sizes)

    return export


def _csv(path: Path, columns: Sequence[str], chunks: Chunks) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        write_csv(stream, columns, chunks)


def _json(path: Path, columns: Sequence[str], chunks: Chunks) -> None:
    with path.open("w", encoding="utf-8") as stream:
        write_json(stream, columns, chunks)


def _parquet(path: Path, columns: Sequence[str], chunks: Chunks) -> None:
    """A column's type is known only at the end (it may start with nulls), so chunks wait on disk.

    A chunk may also be an Arrow table, which is written without a Python object for each cell.
    """
    import pyarrow as pa
    from pyarrow import feather, parquet

    names = distinct_names(columns)
    schema, pieces = pa.schema([(name, pa.null()) for name in names]), []
    try:
        for number, chunk in enumerate(chunks):
            if not chunk:
                continue
            cells = chunk.columns if isinstance(chunk, pa.Table) else map(pa.array, zip(*chunk, strict=True))
            table = pa.table(list(cells), names=names)
            schema = pa.unify_schemas([schema, table.schema], promote_options="permissive")
            pieces.append(path.with_suffix(f".{number}"))
            feather.write_feather(table, pieces[-1])
        with parquet.ParquetWriter(path, schema) as writer:
            for piece in pieces:
                writer.write_table(feather.read_table(piece).cast(schema))
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise InputError(f"Parquet needs one type for each column, so add a CAST: {error}") from None


def _xlsx(path: Path, columns: Sequence[str], chunks: Chunks) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "nan_inf_to_errors": True, "use_zip64": True, "tmpdir": path.parent}
    archive = io.BytesIO()  # XlsxWriter would leave a file half open on a full disk, to fail again at exit
    try:
        with xlsxwriter.Workbook(archive, options) as book:
            _fill_sheet(book.add_worksheet(), chain([columns], chain.from_iterable(chunks)))
    except xlsxwriter.exceptions.FileCreateError as error:
        traceback.clear_frames(error.args[0].__traceback__)  # closes its zip file before `archive` goes
        raise error.args[0] from None
    path.write_bytes(archive.getbuffer())


def _fill_sheet(sheet: Any, rows: Iterable[Sequence[Any]]) -> None:
    """All but numbers and booleans become text cells, which a spreadsheet never evaluates."""
    typed = {bool: sheet.write_boolean, int: sheet.write_number, float: sheet.write_number}
    for row_number, row in enumerate(rows):
        for column_number, cell in enumerate(row):
            if cell is None:
                continue
            if type(cell) in typed:
                refused = typed[type(cell)](row_number, column_number, cell)
            else:
                refused = sheet.write_string(row_number, column_number, str(cell))
            if refused:
                raise InputError(
                    "a sheet holds 1,048,576 rows, and a cell 32,767 characters: use CSV or Parquet"
                )
