"""Finding the table among the titles, notes and empty rows that people put around it."""

import itertools
import re
import statistics
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from limesweep.data.dataset import tidy
from limesweep.errors import InputError, warn
from limesweep.records import Ints
from limesweep.spec.schema import FileSpec
from limesweep.text import listed

Texts: TypeAlias = pa.ChunkedArray

LINES_SAMPLED = 60
ROW_NAMES = "row.names"  # R's own name for them
NO_HEADER = "If the file has no header, set data.header = false (--no-header)."
NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*")
_CELLS_AT_ONCE = 500_000
_LONGEST_FOOTER = 10
_FEWEST_ROWS_TO_JUDGE = 20
_VALUE = re.compile(r"\W*\d\S*( \S+){0,2}")  # such as a number, an amount or a date
_UNIT = re.compile(r"[(\[]\D.*[)\]]|-")
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_PADDING = " \t\n\u00a0\u3000\ufeff"


class Line(NamedTuple):
    """One line of a text file, or one row of a workbook.

    Attributes:
        number: Its place in the file, from 1.
        cells: The text of its cells.
    """

    number: int
    cells: list[str]


class Sheet(NamedTuple):
    """A file's table as it is written.

    Attributes:
        columns: Each column's text, by its name.
        separator: What separates the cells, or None in a workbook.
        has_row_names: Whether there is a column `ROW_NAMES`, which is not part of the data.
        top: The first lines that are not empty, among which the header is.
        heading: What stands between each name in the header and the data.
    """

    columns: dict[str, Texts]
    separator: str | None
    has_row_names: bool
    top: list[Line]
    heading: dict[str, list[str]]


def read_sheet(
    lines: Iterator[Line],
    title: str,
    keys: FileSpec,
    separator: str | None = None,
    regular_body: Callable[[int, int], list[Texts] | None] | None = None,
) -> Sheet:
    """Return the table among a file's lines, and warn of what was skipped around it.

    Args:
        lines: All of the file's lines.
        title: What messages call the file.
        keys: The keys of [data], which may say where the header and the data are.
        separator: What separates the cells, or None in a workbook.
        regular_body: A faster way to the columns, given their first line and their number. It may give None.
    """
    header = keys.header
    if keys.header_line and not header:
        raise InputError("data.header_line (--header-line) cannot go with header = false (--no-header).")
    start = (keys.header_line if header else keys.first_data_line) or 1
    lines = (line for line in lines if line.number >= start and any(map(str.strip, line.cells)))
    top = list(itertools.islice(lines, LINES_SAMPLED))
    if not top:
        raise InputError(f"{title} is empty{f' from line {start:,} on' if start > 1 else ''}.")
    while top[-1].number < (keys.first_data_line or 0) and (line := next(lines, None)):
        top.append(line)
    usual_width = statistics.median_high(len(_filled(line.cells)) for line in top)
    skipped, (first_number, first), body = _split_top(top, usual_width, keys, title)
    has_row_names = header and _has_row_names(first, body)
    if has_row_names:
        first = [ROW_NAMES, *first]
        warn(f"{title}: the header is a cell short, so each line's first cell is taken for its row name.")

    misfits: dict[int, Line] = {}
    columns = regular_body(body[0].number, len(first)) if regular_body and body else None
    if columns is None:
        columns, misfits = _transposed(itertools.chain(body, lines), first)
    kept = np.ones(len(columns[0]), dtype=bool)
    kept[_rows_like(columns, [""] * len(first))] = False
    if header:  # which is repeated where files were joined
        kept[_rows_like(columns, first)] = False
    for row, cells in _footer(columns, np.flatnonzero(kept)[-_LONGEST_FOOTER:], usual_width):
        kept[row] = False
        skipped.append(cells)

    for row, line in misfits.items():
        if kept[row]:
            raise _misfit_error(line, Line(first_number, first), title, separator)
    if not kept.any():
        raise InputError(f"{title} has a header but no rows.")
    if skipped:
        shown = listed((_filled(cells)[0][:60] for cells in skipped), 3)
        warn(f"{title}: skipped a title, note or total ({shown}).")
    if not kept.all():
        columns = [column.filter(kept) for column in columns]
    if not header:
        return Sheet(_named(columns, None, title), separator, has_row_names, top, {})
    if keys.first_data_line is None:
        _refuse_second_header(columns, body[0], title)
    between = [line.cells for line in top if first_number < line.number < body[0].number]
    heading = {tidy(name).casefold(): below for name, *below in zip(first, *between, strict=False)}
    return Sheet(_named(columns, first, title), separator, has_row_names, top, heading)


def _split_top(
    top: list[Line], usual_width: int, keys: FileSpec, title: str
) -> tuple[list[list[str]], Line, list[Line]]:
    """Return the cells of titles and units, the table's first line, and the lines of data."""
    start = 0
    if number := keys.header_line if keys.header else keys.first_data_line:
        if top[0].number != number:
            raise InputError(f"Line {number:,} of {title} is empty, so the table cannot begin there.")
    else:  # a title fills only a cell or two, and a header may leave a few columns unnamed
        fewest_cells = max(min(2, usual_width), usual_width * 3 // 4 if keys.header else 0)
        start = next(i for i, line in enumerate(top) if len(_filled(line.cells)) >= fewest_cells)
    skipped = [line.cells for line in top[:start]]
    if not keys.header:
        return skipped, top[start], top[start:]
    body = top[start + 1 :]
    if keys.first_data_line:
        if keys.first_data_line <= top[start].number:
            raise InputError(
                f"data.first_data_line must be past line {top[start].number}, the header of {title}."
            )
        body = [line for line in body if line.number >= keys.first_data_line]
    elif body and all(_UNIT.fullmatch(cell) for cell in _filled(body[0].cells)):
        skipped.append(body.pop(0).cells)
    return skipped, top[start], body


def _refuse_second_header(columns: list[Texts], line: Line, title: str) -> None:
    """Refuse a first row of words, none of which its column has again."""
    cells = [(column, cell) for column, cell in zip(columns, line.cells, strict=False) if cell.strip()]
    if len(columns[0]) < _FEWEST_ROWS_TO_JUDGE or len(cells) < 2:
        return
    if any(_VALUE.fullmatch(cell.strip()) for _, cell in cells):
        return
    if all(len(_rows_like([column], [cell])) == 1 for column, cell in cells):
        raise InputError(
            f"Line {line.number} of {title} has {listed((cell[:40] for _, cell in cells), 3)}, which no row "
            f"below has. If it is the header, set data.header_line = {line.number} (--header-line "
            f"{line.number}). Otherwise set data.first_data_line (--first-data-line) to where the data "
            f"begins: {line.number + 1} skips this line, and {line.number} keeps it."
        )


def _filled(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells if cell.strip()]


def _has_row_names(header: list[str], top: list[Line]) -> bool:
    """Return whether lines begin with R's row names: distinct integers or words, with no header cell."""
    if len(header) < 2 or any(len(line.cells) != len(header) + 1 for line in top):
        return False
    names = [line.cells[0].strip() for line in top]
    if len(set(names)) < max(2, len(names)) or not any(line.cells[-1].strip() for line in top):
        return False
    return all(map(str.isdecimal, names)) or not any(re.fullmatch(r"[-+\d.,/:]*", name) for name in names)


def _transposed(lines: Iterator[Line], first: list[str]) -> tuple[list[Texts], dict[int, Line]]:
    """Return the columns and, by row, the lines that had to be cut or filled up to fit them."""
    width = len(first)
    needed = max(i for i, cell in enumerate(first, 1) if cell.strip())
    chunks: list[list[pa.Array]] = [[] for _ in first]
    misfits = {}
    rows = enumerate(lines)
    while block := list(itertools.islice(rows, max(1, _CELLS_AT_ONCE // width))):
        for row, (number, cells) in block:
            if len(cells) != width:
                if len(cells) < needed or _filled(cells[width:]):
                    misfits[row] = Line(number, cells.copy())
                cells[:] = (cells + [""] * width)[:width]
        for column, texts in zip(chunks, zip(*(line.cells for _, line in block), strict=True), strict=True):
            column.append(pa.array(texts, pa.string()))
    return [pa.chunked_array(column, pa.string()) for column in chunks], misfits


def _misfit_error(line: Line, first: Line, title: str, separator: str | None) -> InputError:
    width = len(first.cells)
    advice = "Look for a cut-off line, a stray quote, or a separator inside an unquoted value."
    if separator == " ":
        advice = "In a table separated by spaces, no cell may be empty, and one with a space needs quotes."
    if len(line.cells) == width + 1:
        advice += " If the first cells are row names, give their column a name in the header."
    found = f"has {len(line.cells)} cells, and the table {width} columns"
    return InputError(
        f"Line {line.number:,} of {title} {found}. {advice} If the header is not line {first.number}, "
        "set data.header_line (--header-line)."
    )


def _rows_like(columns: list[Texts], cells: list[str]) -> Ints:
    """Return the rows that hold these very cells, but for padding."""
    rows = None
    for column, cell in zip(columns, cells, strict=True):
        texts = pc.utf8_trim(column if rows is None else column.take(rows), _PADDING)
        alike = np.flatnonzero(pc.equal(texts, cell.strip(_PADDING)).to_numpy())
        rows = alike if rows is None else rows[alike]
        if len(rows) == 0:
            break
    return np.asarray(rows)


def _footer(columns: list[Texts], last_rows: Ints, usual_width: int) -> Iterator[tuple[int, list[str]]]:
    """Yield the row and cells of each note at the table's end, and then of a total above them."""
    rows = [(row, _filled([column[row].as_py() for column in columns])) for row in last_rows.tolist()]
    rows = [(row, cells) for row, cells in rows if cells]
    while rows and usual_width > 2 and _is_note(rows[-1][1]):
        yield rows.pop()
    openings = [cells[0] for _, cells in rows]
    if rows and _TOTAL.fullmatch(openings[-1]) and openings.count(openings[-1]) == 1:
        yield rows.pop()


def _is_note(filled_cells: list[str]) -> bool:
    # A lone number is a row whose other cells are missing.
    return len(filled_cells) == 1 and not NUMBER.fullmatch(filled_cells[0])


def _named(columns: list[Texts], header: list[str] | None, title: str) -> dict[str, Texts]:
    """Return the columns by name. Unnamed and repeated ones get pandas' names, which a model may know."""
    labels = list(map(tidy, header)) if header else [""] * len(columns)
    named: dict[str, Texts] = {}
    renamed, taken = [], set(labels)
    for i, (label, column) in enumerate(zip(labels, columns, strict=True)):
        if not label and len(_rows_like([column], [""])) == len(column):
            continue
        name = label or (f"Unnamed: {i}" if header else f"c{i}")
        if name in named:
            if NUMBER.fullmatch(name):
                raise InputError(f"{title} has more than one column named {name!r}. {NO_HEADER}")
            numbered = (f"{name}.{n}" for n in itertools.count(1))
            name = next(candidate for candidate in numbered if candidate not in taken)
            renamed.append(name)
            taken.add(name)
        named[name] = column
    if renamed:
        warn(f"{title} repeats a column's name. The later ones are called {listed(renamed)}.")
    return named
