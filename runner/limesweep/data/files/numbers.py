"""Numbers as people write them: with either decimal mark, grouped digits, and a currency or a unit."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from limesweep.data.dataset import Mark
from limesweep.data.files.cells import Cells, all_match, matching
from limesweep.errors import InputError
from limesweep.records import Bools
from limesweep.text import listed

_SPACES = " \u00a0\u202f\u2009"
_CURRENCIES = "$€£¥₹"
_GROUPING: dict[Mark, str] = {".": f"[,'’{_SPACES}]", ",": f"[.'’{_SPACES}]"}
_NUMBER = {
    mark: rf"(?i)^-?(((\d+|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}})([{mark}]\d*)?|[{mark}]\d+)"
    r"(e[-+]?\d+)?|inf|infinity)$"
    for mark, group in _GROUPING.items()
}
_WITH_UNIT = rf"^(?P<number>-?[\d.,]+)[{_SPACES}](?P<unit>[\pL°][\pL/²³.]*)$"
_DECORATIONS = (
    (_WITH_UNIT, r"\1"),
    (rf"[{_CURRENCIES}][{_SPACES}]?|[{_SPACES}]?[{_CURRENCIES}]|^\+|^'", ""),
    ("^[−–]", "-"),
    (r"^\((.+)\)$", r"-\1"),
    (r"^(.+)-$", r"-\1"),
    (f"[{_SPACES}]?%$", "e-2"),
)
_ROWS_SAMPLED = 1000


class Numbers:
    """A column's distinct texts, taken for numbers. `marks` are the decimal marks that fit them all.

    Args:
        cells: The column.
    """

    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self._bare = cells.values
        self._decorated = matching(self._bare, r"[^-\w.,]|-$").any()
        if self._decorated:
            for pattern, plain in _DECORATIONS:
                self._bare = pc.replace_substring_regex(self._bare, pattern, plain)
        self._fits = {mark: matching(self._bare, rule) for mark, rule in _NUMBER.items()}
        self.marks = [mark for mark, fits in self._fits.items() if fits[cells.present].all()]

    @property
    def is_number(self) -> Bools:
        """For each distinct text, whether it is a number under the decimal mark that fits most rows."""
        return max(self._fits.values(), key=self._cells.share)

    @cached_property
    def has_unit(self) -> Bools:
        """For each distinct text, whether it is a number and a word, such as "5 mm"."""
        return matching(self._cells.values, _WITH_UNIT)

    @cached_property
    def units(self) -> tuple[str, ...]:
        """The units and signs that occur, such as mm, € and %."""
        if not self._decorated:
            return ()
        values = self._cells.values
        words = pc.extract_regex(values.filter(self.has_unit), _WITH_UNIT).field("unit").unique().to_pylist()
        signs = [sign for sign in f"{_CURRENCIES}%" if pc.any(pc.match_substring(values, sign)).as_py()]
        return (*words, *signs)

    def mark(self, used: set[Mark], advice: str) -> Mark | None:
        """Return the column's decimal mark, or None if it does not matter.

        Args:
            used: The marks that the file is known to use.
            advice: What to tell the user if the mark is in doubt.
        """
        if not self.marks:
            raise self._cells.stray_error("numbers", self._cells.present & ~self.is_number)
        if len(self.marks) == 1:
            return self.marks[0]
        if len(used) == 1:
            return next(iter(used))
        # 1.234 is in doubt only where decimal commas are in use.
        doubtful = matching(self._bare, "[.,]" if used else ",")
        if doubtful.any():
            raise InputError(
                f"{self._cells.where} has {self._cells.first(doubtful)}, where the mark could be for "
                f"decimals or thousands. {advice}"
            )
        return "." if matching(self._bare, r"\.").any() else None

    def check_units(self, known: tuple[str, ...]) -> None:
        """Refuse several units, a unit that the training data lacks, and plain numbers among percentages.

        Args:
            known: The training data's units.
        """
        cells = self._cells
        if len(set(self.units) - {"%"}) > 1:
            raise InputError(
                f"{cells.where} holds numbers in several units: {listed(self.units)}. "
                "Convert them, or list the column under data.categorical or data.drop."
            )
        new = [unit for unit in self.units if unit not in known]
        if len({*self.units, *known} - {"%"}) == 1:  # a currency sign on plain amounts changes nothing
            new = [unit for unit in new if unit not in _CURRENCIES]
        if new:
            raise InputError(
                f"{cells.where} is in {listed(new)}, and the training data in "
                f"{listed(known) or 'no recorded unit'}. Write the numbers as the training data has them."
            )
        if known == ("%",):
            percent = matching(cells.values, "%")
            bare = cells.present & ~percent & ~matching(self._bare, r"^-?(0([.,]\d*)?|1)$")
            if bare.any() and (not percent.any() or cells.share(percent) > 0.5):
                raise InputError(f"{cells.where} should hold percentages, but has {cells.first(bare)}.")

    def read(self, mark: Mark | None) -> pd.Series:
        """Return each row's number.

        Args:
            mark: The decimal mark. None is taken as a point.
        """
        plain = pc.replace_substring_regex(self._bare, _GROUPING[mark or "."], "")
        numbers = pc.cast(pc.replace_substring(plain, ",", "."), pa.float64())
        return numbers.take(self._cells.places).to_pandas()


def read_plain(cells: Cells, used: set[Mark]) -> pd.Series | None:
    """Return each row's number if all are bare digits around the one decimal mark in use, or else None.

    Args:
        cells: The column.
        used: The decimal marks that the file is known to use.
    """
    numbers = cells.plain
    all_whole = numbers is not None and numbers.type == pa.int64()
    if "," in used and not all_whole:
        if "." in used or pc.any(pc.match_substring(cells.texts, ".")).as_py():
            return None
        numbers = cells.cast(pc.replace_substring(cells.texts, ",", "."))
    return None if numbers is None else numbers.to_pandas()


def decimal_marks(columns: Iterable[Cells]) -> set[Mark]:
    """Return the decimal marks that a file's unambiguous numbers use.

    Args:
        columns: All of the file's columns.
    """
    marks: set[Mark] = set()
    for cells in columns:
        sample = cells.texts[:_ROWS_SAMPLED]
        if cells.plain is None:  # a sorted file may begin with whole numbers
            commas = cells.texts.filter(pc.match_substring(cells.texts, ","))[:_ROWS_SAMPLED]
            sample = pa.chunked_array([*sample.chunks, *commas.chunks])
        elif "." in marks or cells.plain.type == pa.int64():
            continue
        numbers = Numbers(Cells(sample, cells.where, cells.missing))
        if len(numbers.marks) == 1 and not np.any(numbers.has_unit):
            marks.update(numbers.marks)
    return marks


def merge_as_numbers(codes: pa.Array) -> bool:
    """Return whether two codes would become one as numbers: 01 and 001, or two with too many digits.

    Args:
        codes: A column's distinct texts, with null for a gap.
    """
    if not all_match(codes, r"^-?\d+(\.\d+)?$"):
        return False
    if codes.null_count and matching(codes, r"^-?\d{16}").any():  # a gap makes integers floats
        return True
    distinct = pc.unique(pc.replace_substring_regex(codes, r"\.0+$", ""))
    return len(pc.unique(pc.cast(distinct, pa.float64()))) < len(distinct)
