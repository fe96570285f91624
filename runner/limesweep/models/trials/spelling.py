"""Finding whether a model that records no categories learnt a file's as written, or tidied.

A text file has no types: its 01234 may have been text or the number 1234 in training, and its " Private" may
have been stripped. A model takes the other spelling for a new category, often in silence. So the spelling
that it learnt is the one that it tells from text that it cannot have seen.
"""

from dataclasses import replace
from enum import Enum, auto
from functools import partial

import numpy as np

from limesweep.data.dataset import Column
from limesweep.errors import InputError
from limesweep.models.model import Model, ProbeScreen
from limesweep.models.probes import N_FIRST, probe_outputs
from limesweep.records import FLOAT32_TOLERANCE, Bools, Floats
from limesweep.text import listed

_UNSEEN_PATTERNS = ("qzx{}", "~j7{}~", "Wv {}kq0")
_MOST_SPELLINGS_TRIED = 8  # of one category


class _Spelling(Enum):
    TIDIED = auto()  # or it makes no difference
    WRITTEN = auto()
    UNKNOWN = auto()


def with_learnt_spellings(model: Model, screen: ProbeScreen | None) -> Model:
    """Return the model, set to get each of a text file's categorical columns as it learnt it.

    Args:
        model: A model that answers some of its probes.
        screen: Finds the probes that don't crash the process, if that is to be tried first.

    Raises:
        InputError: The spelling matters, and neither the model's answers nor `data.as_written` settle it.
    """
    if model.form.container == "codes" or model.form.numeric:
        return model
    trial, doubtful = None, []
    for j, column in enumerate(model.columns):
        if not _has_two_spellings(model, column):
            continue
        if trial is None or trial.model is not model:
            trial = _SpellingTrial(model, screen)
        learnt = trial.learnt_spelling(j)
        is_settled_by_user = column.format is None or column.format.as_written is not None
        if learnt is _Spelling.UNKNOWN and column.spellings and not is_settled_by_user:
            doubtful.append(column)
        model = _with_spelling(model, column, as_written=learnt is _Spelling.WRITTEN)
    if doubtful:
        category, text = next(
            (category, text) for category, text in doubtful[0].spellings if category != text
        )
        raise InputError(
            f"The model answers differently to the file's {text!r} and to {category!r}, and does not show "
            f"which it learnt. Of {listed(column.name for column in doubtful)}, list under data.as_written "
            "those that it was trained on as the file writes them, or set data.as_written = []. "
            "By default, pandas.read_csv leaves text as written, but not numbers or booleans."
        )
    return model


def _has_two_spellings(model: Model, column: Column) -> bool:
    if column.spellings:
        return True
    # Only the user's own code can need the text "7" where the file has 7.
    has_codes_from_file = bool(column.categories) and column.format is not None and not column.holds_text
    return has_codes_from_file and model.description.runs_own_code


def _with_spelling(model: Model, column: Column, *, as_written: bool) -> Model:
    if as_written == (column.name in model.form.as_written):
        return model
    names = [name for name in model.form.as_written if name != column.name]
    if as_written:
        names.append(column.name)
    return replace(model, form=replace(model.form, as_written=names))


class _SpellingTrial:
    """Compares a model's outputs, on the probes that it answers, under other spellings of a column."""

    def __init__(self, model: Model, screen: ProbeScreen | None) -> None:
        assert model.probes is not None
        self.model = model
        self._screen = screen
        outputs = probe_outputs(partial(_outputs, model), model.probes)
        answered = np.isfinite(outputs).all(axis=1)
        self._samples, self._usual = model.probes[answered], outputs[answered]

    def learnt_spelling(self, j: int) -> _Spelling:
        """Return the spelling that the model's answers show it to have learnt.

        Args:
            j: The column's place among the features.
        """
        column = self.model.columns[j]
        if len(self._samples) == 0:
            return _Spelling.TIDIED
        if column.name in self.model.form.as_written:
            tidied = self._outputs_or_nan(_with_spelling(self.model, column, as_written=False))
        elif column.spellings or self._ignores(j):
            tidied = self._usual
        else:
            return _Spelling.TIDIED  # it tells the numbers apart, so it knows them as numbers
        written = [self._outputs_with(j, texts) for texts in _file_spellings(column)]
        differ = np.any([self._differ(outputs, tidied) for outputs in written], axis=0)
        if np.isnan(written).all() or not differ.any():
            return _Spelling.TIDIED
        if not self._all_agree(written):
            # Only by reading the column as written can the spellings of one category be kept apart.
            known = self._told_from_unseen_text(j, written, tidied, differ)
            return known if known is _Spelling.TIDIED else _Spelling.UNKNOWN
        if np.isnan(tidied).all():
            return _Spelling.WRITTEN
        return self._told_from_unseen_text(j, written, tidied, differ)

    def _told_from_unseen_text(
        self, j: int, written: list[Floats], tidied: Floats, differ: Bools
    ) -> _Spelling:
        """Return the one spelling that gets other outputs than made-up text, where the two `differ`."""
        categories = [text for text in self.model.columns[j].codes if text is not None]
        unseen = []
        for pattern in _UNSEEN_PATTERNS:
            made_up = {category: pattern.format(i) for i, category in enumerate(categories)}
            unseen.append(self._outputs_with(j, made_up))
        if not self._all_agree(unseen):
            return _Spelling.UNKNOWN  # as a hashing encoder, it has an answer of its own for every text
        knows_tidied = (self._differ(tidied, unseen[0]) & differ).any()
        knows_written = any(
            (self._differ(outputs, unseen[0]) & self._differ(outputs, tidied)).any() for outputs in written
        )
        if knows_written == knows_tidied:
            return _Spelling.UNKNOWN
        return _Spelling.WRITTEN if knows_written else _Spelling.TIDIED

    def _ignores(self, j: int) -> bool:
        shifted = self._samples[:N_FIRST].copy()
        shifted[:, j] = np.roll(shifted[:, j], 1)
        try:
            return not self._differ(_outputs(self.model, shifted), self._usual[:N_FIRST]).any()
        except Exception:
            return False

    def _outputs_with(self, j: int, text_by_category: dict[str, str]) -> Floats:
        columns = list(self.model.columns)
        columns[j] = replace(columns[j], spellings=tuple(text_by_category.items()))
        respelt = replace(self.model, columns=tuple(columns))
        return self._outputs_or_nan(_with_spelling(respelt, columns[j], as_written=True))

    def _outputs_or_nan(self, model: Model) -> Floats:
        """Return NaN if the model raises or crashes, since it need not take text, or a new category."""
        failed = np.full_like(self._usual, np.nan)
        if self._screen and len(self._screen.survivable(model, self._samples)) < len(self._samples):
            return failed
        try:
            return _outputs(model, self._samples)
        except Exception:
            return failed

    def _differ(self, outputs: Floats, others: Floats) -> Bools:
        rounding = FLOAT32_TOLERANCE * np.abs(self._usual).max()
        return np.any(~np.isclose(outputs, others, rtol=0, atol=rounding, equal_nan=True), axis=1)

    def _all_agree(self, runs: list[Floats]) -> bool:
        return not any(self._differ(outputs, runs[0]).any() for outputs in runs[1:])


def _file_spellings(column: Column) -> list[dict[str, str]]:
    """Return each category's first spelling in the file, then its second if it has one, and so on."""
    by_category: dict[str, list[str]] = {}
    for category, text in column.spellings:
        by_category.setdefault(category, []).append(text)
    count = min(_MOST_SPELLINGS_TRIED, max(map(len, by_category.values()), default=1))
    return [{name: texts[i % len(texts)] for name, texts in by_category.items()} for i in range(count)]


def _outputs(model: Model, samples: Floats) -> Floats:
    return model.numbers(model.model_input(samples))
