"""How an answer looks in a terminal, in each format."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import groupby, product
from typing import Any

import click
from rich.cells import cell_len

from limesweep.cli.output.formats import DOCUMENT_FORMATS, print_rows, table_lines
from limesweep.methods import GRID_KEYS
from limesweep.report.answer import Answer, Excerpt, Part
from limesweep.report.answer_table import AnswerTable
from limesweep.report.phrases import option_text, terminal_width, wrapped
from limesweep.report.verdict import Verdict

_Columns = Mapping[str, Sequence[Any]]


def print_answer(answer: Answer, output_format: str, *, long: bool = False) -> None:
    """Print an answer. In any format but "table", stdout holds only its table, and its words go to stderr.

    Args:
        answer: The answer.
        output_format: The value of --format. A table for a document has only the main columns.
        long: Whether to follow the answer's long layout, if it has one.
    """
    if output_format == "table":
        layout = answer.long_layout if long and answer.long_layout else answer.layout
        texts = [_text(part) for part in layout]
        click.echo("\n\n".join(text for text in texts if text))
        return
    table = _main_table(answer) if output_format in DOCUMENT_FORMATS else answer.table
    print_rows(table.columns, [table.rows], output_format, number_format=".4g")
    if words := answer.verdict.text():
        click.echo(words, err=True)


def _main_table(answer: Answer) -> AnswerTable:
    """The columns that answer the question and have a value, if the answer names any."""
    shown = answer.table.pick(answer.shown)
    filled = {name: cells for name, cells in shown.items() if any(cell is not None for cell in cells)}
    if not filled:
        return answer.table
    columns = [cells if name in GRID_KEYS else _aligned(cells) for name, cells in filled.items()]
    return AnswerTable(list(filled), [list(row) for row in zip(*columns, strict=True)])


def _aligned(cells: list[Any]) -> list[Any]:
    """Give a column of shares four decimals throughout, so that 1, 0.25 and 0.001265 line up."""
    largest = max((abs(cell) for cell in cells if isinstance(cell, float)), default=0)
    if not 0.1 <= largest <= 1:
        return cells
    return [Decimal(f"{cell:z.4f}") if isinstance(cell, float) else cell for cell in cells]


def _text(part: Part) -> str:
    if isinstance(part, Verdict):
        return part.text()
    if isinstance(part, AnswerTable):
        return "\n".join(table_lines(part.columns, [part.rows]))
    if isinstance(part, Excerpt):
        return "\n".join(_excerpt_lines(part))
    return "\n".join(map(wrapped, part))


def _excerpt_lines(excerpt: Excerpt) -> Iterator[str]:
    columns = {name: [_cell(name, value) for value in values] for name, values in excerpt.columns.items()}
    n_rows = len(next(iter(columns.values())))
    marks = excerpt.marks if any(excerpt.marks) else [""] * n_rows
    indent = max(map(len, marks)) + 1 if any(marks) else 0
    section_keys, kept, gap = _fit(columns, excerpt, terminal_width() - indent)
    lines = _lines({name: columns[name] for name in kept}, excerpt.number_format, gap)
    heading_lines, row_lines = lines[:-n_rows], lines[-n_rows:]

    def section_of(place: int) -> str:
        return ", ".join(
            f"{key} = {columns[key][place]}" for key in section_keys if columns[key][place] != "-"
        )

    if excerpt.caption:
        yield wrapped(excerpt.caption)
    for line in heading_lines:
        yield " " * indent + line
    for section, places in groupby(range(n_rows), section_of):
        if section:
            yield wrapped(f"{section}:")
        for place in places:
            yield marks[place].ljust(indent) + row_lines[place]
    if excerpt.legend:
        yield excerpt.legend


def _fit(columns: _Columns, excerpt: Excerpt, room: int) -> tuple[list[str], list[str], int]:
    """The grid keys that head sections of the table, the columns that are kept, and the gap between them.

    To fit, spare columns are left out in turn, the rest close up, and then grid keys become sections.
    """
    keys = [name for name in columns if name in GRID_KEYS]
    widths = {
        name: max(map(cell_len, _lines({name: cells}, excerpt.number_format)))
        for name, cells in columns.items()
    }
    for n_keys, gap, n_spared in product(range(len(keys) + 1), (2, 1), range(len(excerpt.spare) + 1)):
        left_out = [*keys[:n_keys], *excerpt.spare[:n_spared]]
        kept = [name for name in columns if name not in left_out]
        if sum(widths[name] + gap for name in kept) - gap <= room:
            break
    return keys[:n_keys], kept, gap


def _cell(name: str, value: Any) -> Any:
    if name in GRID_KEYS:
        return option_text(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None else value


def _lines(columns: _Columns, number_format: str, gap: int = 2) -> list[str]:
    headings = [name.replace("_", "\n") for name in columns]
    rows = list(zip(*columns.values(), strict=True))
    return list(table_lines(headings, [rows], number_format, gap))
