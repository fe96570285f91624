"""One column of a file's text. Plain numbers are cast at once, and any other text is examined only once."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from limesweep.data.dataset import MISSING_TEXTS, tidy
from limesweep.data.files.sheets import Texts
from limesweep.records import Bools, Ints

_NO_VALUE = r"(?i)^([-–—?.]+|n\.?/?a\.?|na[nt]|null|none|\\N|#[A-Z/0]+[!?])$"  # among numbers and dates only
_CELLS_TRIED_FIRST = 100  # Arrow is slow to fail


class Cells:
    """`missing` are the words that mean missing, or None for the usual ones."""

    def __init__(self, texts: Texts, where: str, missing: tuple[str, ...] | None) -> None:
        self.texts = texts
        self.where = where
        self.missing = missing
        self._no_values = [*MISSING_TEXTS, *(missing or ())]

    def cast(self, texts: Texts) -> Texts | None:
        """Texts such as -1.5e3 as integers or floats. None if any other is among them."""
        head = texts[:_CELLS_TRIED_FIRST]
        if (numbers := _cast(texts, pa.float64())) is None and _cast(self._cleaned(head), pa.float64()):
            numbers = _cast(texts := self._cleaned(texts), pa.float64())
        return numbers and (_cast(texts, pa.int64()) or numbers)

    def _cleaned(self, texts: Texts) -> Texts:
        return without(pc.ascii_trim_whitespace(texts), [*self._no_values, "?", "-", "."])

    @cached_property
    def plain(self) -> Texts | None:
        return self.cast(self.texts)

    @cached_property
    def _encoded(self) -> pa.DictionaryArray:
        return pc.dictionary_encode(self.texts).combine_chunks()

    @cached_property
    def places(self) -> Ints:
        """Of each row's text in `distinct`."""
        return self._encoded.indices.to_numpy()

    @property
    def written(self) -> pa.Array:
        """`distinct` before it is tidied."""
        return self._encoded.dictionary

    @cached_property
    def distinct(self) -> pa.Array:
        texts = self.written
        if pc.all(pc.string_is_ascii(texts)).as_py():
            return pc.ascii_trim_whitespace(texts)
        return pa.array(map(tidy, texts.to_pylist()), pa.string())

    @cached_property
    def given(self) -> pa.Array:
        """`distinct`, with null for the words that may mean missing."""
        return without(self.distinct, self._no_values)

    @cached_property
    def values(self) -> pa.Array:
        """`given`, also without the signs that stand in for a number or a date."""
        return pc.if_else(pc.match_substring_regex(self.given, _NO_VALUE), None, self.given)

    @cached_property
    def present(self) -> Bools:
        return self.values.is_valid().to_numpy(zero_copy_only=False)

    def share(self, chosen: Bools) -> float:
        """Of the rows that have a value. `chosen` goes with `distinct`."""
        counts = np.bincount(self.places) * self.present
        return float(counts[chosen].sum() / max(1, counts.sum()))

    def first(self, chosen: Bools) -> str:
        row_id = int(chosen[self.places].argmax())
        return f"{self.distinct[self.places[row_id]].as_py()!r:.60} at row_id {row_id}"

    def stray(self, kind: str, chosen: Bools) -> str:
        return (
            f"{self.where} should hold {kind}, but has {self.first(chosen)}. Correct or empty that cell, "
            "name its text in data.missing, or list the column under data.categorical or data.drop."
        )


def _cast(texts: Texts, kind: pa.DataType) -> Texts | None:
    try:
        pc.cast(texts[:_CELLS_TRIED_FIRST], kind)
        return pc.cast(texts, kind)
    except pa.ArrowInvalid:
        return None


def without(texts: pa.Array, words: list[str]) -> pa.Array:
    return pc.if_else(pc.is_in(texts, pa.array(words, pa.string())), None, texts)


def matching(texts: pa.Array, pattern: str) -> Bools:
    return np.asarray(pc.match_substring_regex(texts, pattern).fill_null(False))


def all_match(texts: pa.Array, pattern: str) -> bool:
    """False if all are null."""
    return bool(pc.all(pc.match_substring_regex(texts, pattern)).as_py())
