"""CSV, TSV and xlsx files as columns of text, without the titles and notes that people put around them."""

import csv
import io
import itertools
import re
import statistics
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import chardet
import pyarrow as pa
import pyarrow.compute as pc

from limesweep.data.dataset import text_of, tidy
from limesweep.errors import InputError, warn
from limesweep.text import listed

Line = tuple[int, list[str]]  # its number from 1, and its cells

_LINES_SAMPLED = 60
_CELLS_AT_ONCE = 500_000
_LONGEST_FOOTER = 10
_UNIT = re.compile(r"[(\[]\D.*[)\]]|-")
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*")
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


def delimited_lines(path: Path) -> Iterator[Line]:
    import clevercsv

    with pa.input_stream(path) as stream:  # which unpacks a .gz or .bz2
        content = stream.read()
    encoding = chardet.detect(content, max_bytes=len(content) + 1)["encoding"]
    if encoding is None:
        raise InputError(f"{path.name} is not a text file. Data may be CSV, TSV, Parquet or xlsx.")
    text = io.TextIOWrapper(io.BytesIO(content), encoding)
    sample = "".join(itertools.islice(filter(str.strip, text), _LINES_SAMPLED))
    sample = re.sub(r"(\w{40})\w+", r"\1", sample)  # the sniffer's time is quadratic in a word's length
    dialect = clevercsv.Sniffer().sniff(sample[:200_000], delimiters=[",", ";", "\t", "|"])
    text.seek(0)
    csv.field_size_limit(2**31 - 1)  # a column of free text may hold whole documents
    reader = csv.reader(text, delimiter=(dialect and dialect.delimiter) or ",", skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, cells


def workbook_lines(path: Path, sheet: str | None) -> Iterator[Line]:
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(path) as workbook:
        if sheet is not None and sheet not in workbook.sheet_names:
            raise InputError(
                f"data.sheet: {path.name} has no {sheet!r}, only {listed(workbook.sheet_names)}."
            )
        sheets = [
            workbook.get_sheet_by_name(name, load_merged_cells=False)
            for name in ([sheet] if sheet else workbook.sheet_names)
        ]
    chosen = max(sheets, key=lambda candidate: candidate.height * candidate.width)
    if sum(candidate.height > 0 for candidate in sheets) > 1:
        warn(f"{path.name}: read the largest sheet, {chosen.name!r}. data.sheet chooses another.")
    for number, cells in enumerate(chosen.to_python(skip_empty_area=False), 1):
        yield number, [_cell_text(cell) for cell in cells]


def _cell_text(cell: object) -> str:
    text = text_of(cell)
    # A number is never in doubt, though the text 1.234 could be a thousand and more.
    return f"{text}0" if isinstance(cell, float) and text[-4:-3] == "." and "e" not in text else text


def text_columns(lines: Iterator[Line], title: str, header: bool) -> dict[str, pa.ChunkedArray]:
    lines = (line for line in lines if any(map(str.strip, line[1])))
    top = list(itertools.islice(lines, _LINES_SAMPLED))
    if not top:
        raise InputError(f"{title} is empty.")
    usual = statistics.median_high(len(_filled(cells)) for _, cells in top)
    # A header may leave a few columns unnamed, but a title fills only a cell or two.
    least = max(min(2, usual), min(usual - 1, usual * 3 // 4) if header else 0)
    start = next(i for i, (_, cells) in enumerate(top) if len(_filled(cells)) >= least)
    first = top[start][1]
    skipped, top = top[:start], top[start + header :]
    if header and top and all(map(_UNIT.fullmatch, _filled(top[0][1]))):
        skipped.append(top.pop(0))
    body: Iterator[Line] = itertools.chain(top, lines)
    if header:
        body = (line for line in body if line[1] != first)  # repeated where files were joined
    columns = _transposed(_without_footer(body, usual, skipped), first, title)
    if skipped:
        numbers = listed(number for number, _ in skipped)
        warn(
            f"{title}: skipped a title, note or total on line {numbers} ({_filled(skipped[0][1])[0]!r:.60})."
        )
    return _named(columns, first if header else None, title)


def _filled(cells: list[str]) -> list[str]:
    return list(filter(None, map(str.strip, cells)))


def _is_note(cells: list[str]) -> bool:
    """A lone number is a row whose other cells are missing."""
    filled = _filled(cells)
    return len(filled) == 1 and not _NUMBER.fullmatch(filled[0])


def _without_footer(lines: Iterator[Line], usual: int, skipped: list[Line]) -> Iterator[Line]:
    held: list[Line] = []
    for line in lines:
        held.append(line)
        if len(held) > _LONGEST_FOOTER:
            yield held.pop(0)
    while held and usual > 2 and _is_note(held[-1][1]):
        skipped.append(held.pop())
    openings = [_filled(cells)[0] for _, cells in held]
    if held and _TOTAL.fullmatch(openings[-1]) and openings.count(openings[-1]) == 1:
        skipped.append(held.pop())
    yield from held


def _transposed(lines: Iterator[Line], first: list[str], title: str) -> list[pa.ChunkedArray]:
    width = len(first)
    needed = max(i for i, cell in enumerate(first, 1) if cell.strip())
    chunks: list[list[pa.Array]] = [[] for _ in first]
    while block := list(itertools.islice(lines, max(1, _CELLS_AT_ONCE // width))):
        for number, cells in block:
            if len(cells) != width:
                if len(cells) < needed or _filled(cells[width:]):
                    raise InputError(
                        f"Line {number} of {title} has {len(cells)} cells, and the table {width} columns. "
                        "Look for a cut-off line, a stray quote, or a separator inside an unquoted value."
                    )
                cells[:] = (cells + [""] * width)[:width]
        for column, texts in zip(chunks, zip(*(cells for _, cells in block), strict=True), strict=True):
            column.append(pa.array(list(map(tidy, texts)), pa.string()))
    if not chunks[0]:
        raise InputError(f"{title} has a header but no rows.")
    return [pa.chunked_array(column) for column in chunks]


def _named(
    columns: list[pa.ChunkedArray], header: list[str] | None, title: str
) -> dict[str, pa.ChunkedArray]:
    labels = list(map(tidy, header)) if header else [""] * len(columns)
    kept = [
        (label or (f"Unnamed: {i}" if header else f"c{i}"), column)
        for i, (label, column) in enumerate(zip(labels, columns, strict=True))
        if label or pc.any(pc.not_equal(column, "")).as_py()
    ]
    if twice := [name for name, n in Counter(name for name, _ in kept).items() if n > 1]:
        raise InputError(
            f"{title} has more than one column named {listed(twice)}. "
            "Rename them or, if the file has no header, set data.header = false (init --no-header)."
        )
    return dict(kept)
