"""Writing a query's rows to a file, in bounded memory. A failure leaves any earlier file as it was."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from limesweep.cli.output.tables import Chunks, distinct_names, write_csv, write_json
from limesweep.errors import InputError

_Writer = Callable[[Path, Sequence[str], Chunks], None]


def exporter(path: Path) -> Callable[[Sequence[str], Chunks], int]:
    """A function that writes `path` and returns the number of rows."""
    writers: dict[str, _Writer] = {".csv": _csv, ".json": _json, ".parquet": _parquet, ".xlsx": _xlsx}
    if (write := writers.get(path.suffix.lower())) is None:
        raise InputError(f"{path}: the file's ending must be one of {', '.join(writers)}")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder does not exist")

    def export(columns: Sequence[str], chunks: Chunks) -> int:
        sizes = []

        def counted() -> Iterator[Sequence[Sequence[Any]]]:
            for chunk in chunks:
                sizes.append(len(chunk))
                yield chunk

        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".limesweep-") as folder:
            draft = Path(folder, path.name)
            write(draft, columns, counted())
            draft.replace(path)
        return sum(sizes)

    return export


def _csv(path: Path, columns: Sequence[str], chunks: Chunks) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        write_csv(stream, columns, chunks)


def _json(path: Path, columns: Sequence[str], chunks: Chunks) -> None:
    with path.open("w", encoding="utf-8") as stream:
        write_json(stream, columns, chunks)


def _parquet(path: Path, columns: Sequence[str], chunks: Chunks) -> None:
    """A column's type is known only at the end (it may start with nulls), so chunks wait on disk."""
    import pyarrow as pa
    from pyarrow import feather, parquet

    names = distinct_names(columns)
    schema, pieces = pa.schema([(name, pa.null()) for name in names]), []
    try:
        for number, chunk in enumerate(filter(None, chunks)):
            table = pa.table([pa.array(cells) for cells in zip(*chunk, strict=True)], names=names)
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

    options = {"constant_memory": True, "nan_inf_to_errors": True, "tmpdir": path.parent}
    with xlsxwriter.Workbook(path, options) as book:
        sheet = book.add_worksheet()
        typed = {bool: sheet.write_boolean, int: sheet.write_number, float: sheet.write_number}
        for row_number, row in enumerate(chain([columns], chain.from_iterable(chunks))):
            for column_number, cell in enumerate(row):
                if cell is None:
                    continue
                # All else is a text cell, which a spreadsheet never evaluates.
                write = typed.get(type(cell))
                if (
                    write(row_number, column_number, cell)
                    if write
                    else sheet.write_string(row_number, column_number, str(cell))
                ):
                    raise InputError(
                        "a sheet holds 1,048,576 rows, and a cell 32,767 characters: use CSV or Parquet"
                    )
