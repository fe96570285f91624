"""One column of a file's text. Plain numbers are cast at once, and any other text is examined only once."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from limesweep.data.dataset import MISSING_TEXTS, tidy
from limesweep.data.files.sheets import Texts
from limesweep.errors import InputError
from limesweep.records import Bools, Ints

_NO_VALUE = r"(?i)^([-–—?.]+|n\.?/?a\.?|na[nt]|null|none|\\N|#[A-Z/0]+[!?])$"  # among numbers and dates only
_CELLS_TRIED_FIRST = 100  # Arrow is slow to fail


class Cells:
    """One column of a file's text. Most of what it tells is about the distinct texts, and not each row.

    Args:
        texts: Each row's text.
        where: What messages call the column.
        missing: The words that mean missing, or None for the usual ones.
    """

    def __init__(self, texts: Texts, where: str, missing: tuple[str, ...] | None) -> None:
        self.texts = texts
        self.where = where
        self.missing = missing
        self._missing_words = [*MISSING_TEXTS, *(missing or ())]

    def cast(self, texts: Texts) -> Texts | None:
        """Return texts such as 7 and -1.5e3 as integers or floats, or None if any is another kind of text.

        Args:
            texts: The column's texts, with a point for the decimal mark.
        """
        floats = _cast(texts, pa.float64())
        if floats is None and _cast(self._cleaned(texts[:_CELLS_TRIED_FIRST]), pa.float64()) is not None:
            texts = self._cleaned(texts)
            floats = _cast(texts, pa.float64())
        if floats is None:
            return None
        integers = _cast(texts, pa.int64())
        return floats if integers is None else integers

    def _cleaned(self, texts: Texts) -> Texts:
        return without(pc.ascii_trim_whitespace(texts), [*self._missing_words, "?", "-", "."])

    @cached_property
    def plain(self) -> Texts | None:
        """Each row's number, if all are plain digits with a point for the decimal mark."""
        return self.cast(self.texts)

    @cached_property
    def _encoded(self) -> pa.DictionaryArray:
        return pc.dictionary_encode(self.texts).combine_chunks()

    @cached_property
    def places(self) -> Ints:
        """The place of each row's text among the distinct texts."""
        return self._encoded.indices.to_numpy()

    @property
    def written(self) -> pa.Array:
        """The distinct texts, as they are written."""
        return self._encoded.dictionary

    @cached_property
    def tidied(self) -> pa.Array:
        """The distinct texts, each as `tidy` leaves it."""
        texts = self.written
        if pc.all(pc.string_is_ascii(texts)).as_py():
            return pc.ascii_trim_whitespace(texts)
        return pa.array(map(tidy, texts.to_pylist()), pa.string())

    @cached_property
    def given(self) -> pa.Array:
        """The tidied texts, with null for the words that may mean missing."""
        return without(self.tidied, self._missing_words)

    @cached_property
    def values(self) -> pa.Array:
        """The given texts, with null also for signs such as ? that stand in for a number or a date."""
        return pc.if_else(pc.match_substring_regex(self.given, _NO_VALUE), None, self.given)

    @cached_property
    def present(self) -> Bools:
        """For each distinct text, whether it has a value."""
        return self.values.is_valid().to_numpy(zero_copy_only=False)

    def share(self, chosen: Bools) -> float:
        """Return the share that some texts have among the rows with a value.

        Args:
            chosen: For each distinct text, whether it counts.
        """
        counts = np.where(self.present, np.bincount(self.places), 0)
        return float(counts[chosen].sum() / max(1, counts.sum()))

    def first(self, chosen: Bools) -> str:
        """Return the text and row_id of the first row that has one of some texts, for a message.

        Args:
            chosen: For each distinct text, whether it counts.
        """
        row_id = int(chosen[self.places].argmax())
        return f"{self.tidied[self.places[row_id]].as_py()!r:.60} at row_id {row_id}"

    def stray_error(self, kind: str, strays: Bools) -> InputError:
        """Return the error for a column with cells that don't belong in it.

        Args:
            kind: What the column should hold, such as "numbers".
            strays: For each distinct text, whether it is something else.
        """
        heading = " If that row is no data, set data.first_data_line (--first-data-line)."
        return InputError(
            f"{self.where} should hold {kind}, but has {self.first(strays)}. Correct or empty that cell, "
            "name its text in data.missing, or list the column under data.categorical or data.drop."
            + (heading if strays[self.places[0]] else "")
        )


def _cast(texts: Texts, kind: pa.DataType) -> Texts | None:
    try:
        pc.cast(texts[:_CELLS_TRIED_FIRST], kind)
        return pc.cast(texts, kind)
    except pa.ArrowInvalid:
        return None


def without(texts: pa.Array, words: list[str]) -> pa.Array:
    """Return the texts with null in place of some words.

    Args:
        texts: The texts.
        words: The words to blank.
    """
    return pc.if_else(pc.is_in(texts, pa.array(words, pa.string())), None, texts)


def matching(texts: pa.Array, pattern: str) -> Bools:
    """Return for each text whether a pattern is found in it.

    Args:
        texts: The texts. A null does not match.
        pattern: A regular expression, in RE2's syntax.
    """
    return np.asarray(pc.match_substring_regex(texts, pattern).fill_null(False))


def all_match(texts: pa.Array, pattern: str) -> bool:
    """Return whether there is any text, and a pattern is found in each.

    Args:
        texts: The texts. Nulls don't count.
        pattern: A regular expression, in RE2's syntax.
    """
    return bool(pc.all(pc.match_substring_regex(texts, pattern)).as_py())
