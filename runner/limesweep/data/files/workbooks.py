"""A spreadsheet's cells as columns of text, since people mix text and numbers in them."""

import datetime
import io

import pandas as pd
from python_calamine import CalamineWorkbook

from limesweep.data.dataset import text_of
from limesweep.data.files.sheets import Line, Sheet, read_sheet
from limesweep.errors import InputError, warn
from limesweep.spec.schema import FileSpec
from limesweep.text import listed


def read_workbook(content: bytes, title: str, keys: FileSpec) -> Sheet:
    """Return the table on one sheet of a workbook.

    Args:
        content: The workbook.
        title: What messages call it.
        keys: The keys of [data]. Without `sheet`, the largest is read.
    """
    sheet = keys.sheet
    with CalamineWorkbook.from_filelike(io.BytesIO(content)) as workbook:
        names = workbook.sheet_names
        if sheet is not None and sheet not in names and len(names) > 1:
            raise InputError(f"data.sheet: {title} has no {sheet!r}, only {listed(names)}.")
        if sheet in names:
            names = [sheet]
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    chosen = max(sheets, key=lambda candidate: candidate.height * candidate.width)
    if sum(candidate.height > 0 for candidate in sheets) > 1:
        warn(f"{title}: read the largest sheet, {chosen.name!r}. data.sheet (--sheet) chooses another.")
    elif sheet not in (None, chosen.name):
        warn(f"{title} has no sheet {sheet!r}: read its only one, {chosen.name!r}.")
    rows = enumerate(chosen.to_python(skip_empty_area=False), 1)
    return read_sheet((Line(n, list(map(_cell_text, cells))) for n, cells in rows), title, keys)


def _cell_text(cell: object) -> str:
    if isinstance(cell, datetime.timedelta):
        return str(pd.Timedelta(cell))
    text = text_of(cell)
    has_three_decimals = isinstance(cell, float) and text[-4:-3] == "." and "e" not in text
    # As text, 1.234 could be a thousand and more, but 1.2340 cannot.
    return f"{text}0" if has_three_decimals else text
