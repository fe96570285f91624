"""CSV files and their kin as columns of text."""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import pyarrow.csv

from limesweep.data.files.sheets import LINES_SAMPLED, Line, Sheet, Texts, read_sheet
from limesweep.errors import InputError
from limesweep.spec.schema import FileSpec

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NAME_THE_ENCODING = 'name its encoding in data.encoding (--encoding), such as "cp1252" or "cp932"'


def read_delimited(content: bytes, title: str, keys: FileSpec) -> Sheet:
    """Return the table in a text file, whatever separates its cells.

    Args:
        content: The file's bytes.
        title: What messages call the file.
        keys: The keys of [data]. A byte-order mark overrides `encoding`.
    """
    content = _as_utf8(content, keys.encoding, title)
    if start := keys.header_line if keys.header else keys.first_data_line:
        # What is above the table may have any separators and quotes.
        *above, table = content.split(b"\n", start - 1)
        content = b"\n" * len(above) + table
    filled_lines = (line for line in _text(content) if line.strip())
    sample = list(itertools.islice(filled_lines, LINES_SAMPLED))
    separator = _separator(sample) if sample else ","
    lines = _lines(content, separator, title)
    return read_sheet(lines, title, keys, separator, partial(_regular_body, content, separator))


def _as_utf8(content: bytes, encoding: str | None, title: str) -> bytes:
    """Return a file's content as UTF-8, with a line feed for every kind of line end."""
    marked = (name for mark, name in _BYTE_ORDER_MARKS.items() if content.startswith(mark))
    encoding = next(marked, encoding or "utf-8")
    try:
        if encoding != "utf-8" or not content.isascii():  # which saves two copies
            content = content.decode(encoding).encode()
    except UnicodeDecodeError as error:
        if b"\0" in content and encoding == "utf-8":
            raise _not_text(content, title) from None
        before = error.object[: error.start].decode(error.encoding, "replace")
        number = before.count("\n") + 1
        start = before.rpartition("\n")[2][-40:]
        rest = error.object[error.start :][:40].splitlines()[0].decode("ascii", "backslashreplace")
        raise InputError(
            f"Line {number:,} of {title} is not {encoding.removesuffix('-sig').upper()} text: {start}{rest}. "
            f"Save the file as UTF-8, or {_NAME_THE_ENCODING}."
        ) from None
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"\0" in content:
        raise _not_text(content, title)
    return content


def _not_text(content: bytes, title: str) -> InputError:
    number = content.count(b"\n", 0, content.index(b"\0")) + 1
    return InputError(
        f"Line {number:,} of {title} has a NUL character, so it is no text table. Parquet, Feather, Stata, "
        "workbooks and compressed files are known by their endings, and any other format must be saved as "
        'one of these or as CSV. For UTF-16 text, set data.encoding = "utf-16-le" (--encoding).'
    )


def _text(content: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8")


def _separator(sample: list[str]) -> str:
    """Return the separator of some lines. A space stands for any run of spaces and tabs."""
    if "," in sample[-1] and not any(re.search(r"[;\t|]", line) for line in sample):
        return ","  # whatever the sniffer would say, and it is slow to import
    import clevercsv

    # The sniffer's time is quadratic in a word's length.
    text = re.sub(r"(\w{40})\w+", r"\1", "".join(sample))[:200_000]
    dialect = clevercsv.Sniffer().sniff(text, delimiters=[",", ";", "\t", "|"])
    separator = dialect.delimiter if dialect else ""
    if separator == "\t" and all(re.search(r"\S  +\S", line) for line in sample):
        return " "
    if not separator and all(len(line.split()) > 1 for line in sample) and "," not in sample[-1]:
        return " "
    return separator or ","


def _lines(content: bytes, separator: str, title: str) -> Iterator[Line]:
    text: Iterator[str] = _text(content)
    if separator == " ":
        text = (line.strip().replace("\t", " ") + "\n" for line in text)
    csv.field_size_limit(2**31 - 1)  # a column of free text may hold whole documents
    reader = csv.reader(text, delimiter=separator, skipinitialspace=_spaces_separate(content, separator))
    number, cells = 0, [""]
    for cells in reader:
        first, number = number + 1, reader.line_num
        yield Line(first, cells)
    if cells and _runs_to_the_end(cells[-1], content):
        raise InputError(f"Line {first:,} of {title} has a quote that is never closed.")


def _spaces_separate(content: bytes, separator: str) -> bool:
    """Return whether spaces before a cell belong to the separator, as they must before a quote."""
    if separator == " ":
        return True
    end = content.rfind(b'"') + 1  # often in the header, and one byte is found far sooner than two
    return content.find(b' "', 0, end) >= 0 and re.search(rb'[,;\t|\n] +"', content) is not None


def _runs_to_the_end(last_cell: str, content: bytes) -> bool:
    """Return whether the last cell is all that follows an open quote, as CSV readers take it."""
    return "\n" in last_cell.strip() and not content[-100:].rstrip().endswith(b'"')


def _regular_body(content: bytes, separator: str, first_line: int, width: int) -> list[Texts] | None:
    """Return the columns from `first_line` on, or None unless Arrow finds `width` cells in each line."""
    if _spaces_separate(content, separator):
        return None
    start = sum(map(len, itertools.islice(io.BytesIO(content), first_line - 1)))
    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(content)[start:],
            pyarrow.csv.ReadOptions(column_names=names, block_size=2**22),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=content.find(b'"', start) >= 0),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
            pa.system_memory_pool(),  # Arrow's own takes far more fresh memory than it fills
        )
    except pa.ArrowInvalid:
        return None
    return None if _runs_to_the_end(table.columns[-1][-1].as_py(), content) else table.columns
