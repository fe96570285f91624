"""Writing rows as a table, CSV, JSON, Markdown or LaTeX, a chunk at a time.

pyarrow's CSV writer would import pandas and write 1.0 as 1. rich's tables hold every row, and are slow.
"""

import html
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from types import NoneType
from typing import Any, TextIO

from limesweep.text import formatted, printable

DOCUMENT_FORMATS = ("markdown", "latex")
Chunks = Iterable[Sequence[Sequence[Any]]]
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
# Markup, and what GitHub would make a link or an emoji of. An underscore inside a word is neither.
_MARKDOWN_SIGNS = re.compile(r"[\\`*\[\]|~$^@#{]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.IGNORECASE)
_LATEX_SIGNS = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "{}$&#%_"},
        **{sign: f"{{{sign}}}" for sign in "[*"},  # at a line's start, these would belong to the \\ before it
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
    }
)


def print_rows(
    columns: Sequence[str], chunks: Chunks, output_format: str, number_format: str = ".8g"
) -> None:
    """Print rows to stdout.

    Args:
        columns: The columns' names.
        chunks: The rows, a list at a time.
        output_format: "table", "csv", "json", "markdown" or "latex".
        number_format: The format of a table's floats. CSV and JSON keep every digit.
    """
    if output_format == "csv":
        write_csv(sys.stdout, columns, chunks)
    elif output_format == "json":
        write_json(sys.stdout, columns, chunks)
    else:
        lines = {"table": table_lines, "markdown": _markdown_lines, "latex": _latex_lines}[output_format]
        sys.stdout.writelines(f"{line}\n" for line in lines(columns, chunks, number_format))


def table_lines(
    columns: Sequence[str], chunks: Chunks, number_format: str = ".8g", gap: int = 2
) -> Iterator[str]:
    """Lay rows out under their headings, with text to the left and numbers to the right.

    Args:
        columns: The headings, which may have line breaks.
        chunks: The rows, a list at a time. The first list sets the widths.
        number_format: The format of floats.
        gap: The spaces between columns.
    """
    from rich.cells import cell_len

    def texts(row: Sequence[Any]) -> list[str]:
        return [_table_cell(cell, number_format) for cell in row]

    remaining = iter(chunks)
    first = next(remaining, [])
    headings = [texts(column.split("\n")) for column in columns]
    height = max(map(len, headings), default=0)
    heading_rows = list(zip(*([""] * (height - len(lines)) + lines for lines in headings), strict=True))
    widths = [max(map(cell_len, cells)) for cells in zip(*heading_rows, *map(texts, first), strict=True)]
    holds_text = _holds_text(columns, first)

    def line(cells: Sequence[str]) -> str:
        padded = []
        for cell, width, is_text in zip(cells, widths, holds_text, strict=True):
            padding = " " * (width - cell_len(cell))
            padded.append(cell + padding if is_text else padding + cell)
        return (" " * gap).join(padded).rstrip()

    yield from map(line, heading_rows)
    yield line(["-" * width for width in widths])
    for row in chain(first, chain.from_iterable(remaining)):
        yield line(texts(row))


def _table_cell(cell: Any, number_format: str) -> str:
    if cell is None:
        return ""
    return formatted(cell, number_format) if isinstance(cell, float) else printable(str(cell))


def _holds_text(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[bool]:
    return [any(isinstance(row[place], str) for row in rows) for place in range(len(columns))]


def _markdown_lines(columns: Sequence[str], chunks: Chunks, number_format: str) -> Iterator[str]:
    holds_text, rows = _escaped_rows(columns, chunks, number_format, _markdown_text)
    alignments = [":--" if is_text else "--:" for is_text in holds_text]
    for cells in chain([next(rows), alignments], rows):
        yield f"| {' | '.join(cells)} |"


def _markdown_text(text: str) -> str:
    return html.escape(_MARKDOWN_SIGNS.sub(r"\\\g<0>", text), quote=False)


def _latex_lines(columns: Sequence[str], chunks: Chunks, number_format: str) -> Iterator[str]:
    """A `tabular` that needs no package."""
    holds_text, rows = _escaped_rows(columns, chunks, number_format, _latex_text)
    alignments = "".join("l" if is_text else "r" for is_text in holds_text)
    lines = (" & ".join(cells) + r" \\" for cells in rows)
    yield from (rf"\begin{{tabular}}{{{alignments}}}", r"\hline", next(lines), r"\hline")
    yield from lines
    yield from (r"\hline", r"\end{tabular}")


def _latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(_LATEX_SIGNS))  # two hyphens would become a dash


def _escaped_rows(
    columns: Sequence[str], chunks: Chunks, number_format: str, escape: Callable[[str], str]
) -> tuple[list[bool], Iterator[list[str]]]:
    """Whether each column holds text, and the cells of the headings and of each row."""
    remaining = iter(chunks)
    first = next(remaining, [])
    rows = chain([columns], first, chain.from_iterable(remaining))
    escaped = ([escape(_table_cell(cell, number_format)) for cell in row] for row in rows)
    return _holds_text(columns, first), escaped


def write_csv(stream: TextIO, columns: Sequence[str], chunks: Chunks) -> None:
    """Write CSV. Going column by column is several times faster than the `csv` module.

    Args:
        stream: Where to write.
        columns: The columns' names.
        chunks: The rows, a list at a time.
    """
    for chunk in chain([[columns]], chunks):
        if not chunk or not columns:
            continue
        texts = [_csv_column(cells) for cells in zip(*chunk, strict=True)]
        lines: Iterable[str] = map(",".join, zip(*texts, strict=True))
        if len(columns) == 1:  # a reader would skip an empty line
            lines = [line or '""' for line in lines]
        stream.write("\n".join(lines) + "\n")


def _csv_column(cells: Sequence[Any]) -> Iterable[str]:
    """Spell each distinct text once, and leave the numbers to a library."""
    import orjson

    types = set(map(type, cells))
    # As a setting's keys are. Equal cells can be spelt differently only if they are 0.0 and -0.0.
    is_constant = len(types) == 1 and cells[0] == cells[-1] != 0 and cells.count(cells[0]) == len(cells)
    if is_constant and len(cells) > 1:
        return list(_csv_column(cells[:1])) * len(cells)
    if types <= {str, NoneType}:
        spelt = {cell: _csv_cell(cell) for cell in set(cells)}
        return [spelt[cell] for cell in cells]
    if types <= {int, float, NoneType}:
        text = orjson.dumps(cells).decode()[1:-1]  # the shortest that reads back as the same number
        if "n" not in text or text.count("null") == cells.count(None):  # infinity is null too
            return text.replace("null", "").split(",")
    return map(_csv_cell, cells)


def _csv_cell(cell: Any) -> str:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    text = "" if cell is None else str(cell)
    if isinstance(cell, str) and text.startswith(_FORMULA_STARTS):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def write_json(stream: TextIO, columns: Sequence[str], chunks: Chunks) -> None:
    """Write a JSON list of objects.

    Args:
        stream: Where to write.
        columns: The objects' keys.
        chunks: The rows, a list at a time.
    """
    import orjson

    keys, opening = distinct_names(columns), "["
    for chunk in chunks:
        if not chunk:
            continue
        objects = orjson.dumps([dict(zip(keys, row, strict=True)) for row in chunk], default=str)
        stream.write(opening + objects.decode()[1:-1])
        opening = ",\n"
    stream.write("[]\n" if opening == "[" else "]\n")


def distinct_names(columns: Sequence[str]) -> list[str]:
    """`columns`, with a number after a name that a join has repeated, so that keyed formats keep both."""
    names: list[str] = []
    for column in columns:
        name, copy = column, 1
        while name in names or (copy > 1 and name in columns):
            copy += 1
            name = f"{column}_{copy}"
        names.append(name)
    return names
