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
    """A column's distinct texts, taken for numbers."""

    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self._bare = cells.values
        self._decorated = matching(self._bare, r"[^-\w.,]|-$").any()
        for pattern, plain in _DECORATIONS if self._decorated else ():
            self._bare = pc.replace_substring_regex(self._bare, pattern, plain)
        self._fits = {mark: matching(self._bare, rule) for mark, rule in _NUMBER.items()}
        self.marks = [mark for mark, fits in self._fits.items() if fits[cells.present].all()]

    @property
    def is_number(self) -> Bools:
        return max(self._fits.values(), key=self._cells.share)

    @cached_property
    def has_unit(self) -> Bools:
        return matching(self._cells.values, _WITH_UNIT)

    @cached_property
    def units(self) -> tuple[str, ...]:
        """Such as mm, € and %."""
        if not self._decorated:
            return ()
        values = self._cells.values
        words = pc.extract_regex(values.filter(self.has_unit), _WITH_UNIT).field("unit").unique().to_pylist()
        signs = [sign for sign in f"{_CURRENCIES}%" if pc.any(pc.match_substring(values, sign)).as_py()]
        return (*words, *signs)

    def mark(self, used: set[Mark], advice: str) -> Mark | None:
        """The column's decimal mark, given those that are known to be in use. None if it does not matter."""
        if not self.marks:
            raise InputError(self._cells.stray("numbers", self._cells.present & ~self.is_number))
        for marks in (self.marks, used):
            if len(marks) == 1:
                return next(iter(marks))
        # 1.234 is in doubt only where decimal commas are in use.
        if (doubtful := matching(self._bare, "[.,]" if used else ",")).any():
            raise InputError(
                f"{self._cells.where} has {self._cells.first(doubtful)}, where the mark could be for "
                f"decimals or thousands. {advice}"
            )
        return "." if matching(self._bare, r"\.").any() else None

    def check_units(self, known: tuple[str, ...]) -> None:
        """`known` are the training data's. A currency sign on its plain amounts changes nothing."""
        cells, measures = self._cells, {*self.units, *known} - {"%"}
        if len(set(self.units) - {"%"}) > 1:
            raise InputError(
                f"{cells.where} holds numbers in several units: {listed(self.units)}. "
                "Convert them, or list the column under data.categorical or data.drop."
            )
        if new := [u for u in self.units if u not in known and (u not in _CURRENCIES or len(measures) > 1)]:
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
        plain = pc.replace_substring_regex(self._bare, _GROUPING[mark or "."], "")
        numbers = pc.cast(pc.replace_substring(plain, ",", "."), pa.float64())
        return numbers.take(self._cells.places).to_pandas()


def read_plain(cells: Cells, used: set[Mark]) -> pd.Series | None:
    """The column, if all its numbers are bare digits around the one decimal mark that is in use."""
    numbers = cells.plain
    if "," in used and (numbers is None or numbers.type != pa.int64()):
        pointless = used == {","} and not pc.any(pc.match_substring(cells.texts, ".")).as_py()
        numbers = cells.cast(pc.replace_substring(cells.texts, ",", ".")) if pointless else None
    return None if numbers is None else numbers.to_pandas()


def decimal_marks(columns: Iterable[Cells]) -> set[Mark]:
    """The marks that a file's unambiguous numbers use."""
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
    """Such as 01 and 001, 1.1 and 1.10, or two numbers with more digits than a float holds."""
    if not all_match(codes, r"^-?\d+(\.\d+)?$"):
        return False
    if codes.null_count and matching(codes, r"^-?\d{16}").any():  # a gap makes integers floats
        return True
    distinct = pc.unique(pc.replace_substring_regex(codes, r"\.0+$", ""))
    return len(pc.unique(pc.cast(distinct, pa.float64()))) < len(distinct)
