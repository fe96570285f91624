"""Finding whether a model that does not say so learnt a file's categories tidied, or as they are written.

A file's reader makes "Private" of " Private", 1234 of "01234" and True of "true". A model takes the other
spelling for a new category, often in silence. So the one that it learnt is the one that it tells from text
that it cannot have seen.
"""

from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import numpy as np

from limesweep.data.dataset import Column
from limesweep.errors import InputError
from limesweep.models.model import Model, ProbeScreen
from limesweep.models.probes import N_FIRST, probe_outputs
from limesweep.records import FLOAT32_TOLERANCE, Bools, Floats
from limesweep.text import listed

_UNSEEN = ("qzx{}", "~j7{}~", "Wv {}kq0")
_MOST_SPELLINGS = 8  # that are tried of one category


def with_learnt_spellings(model: Model, screen: ProbeScreen | None) -> Model:
    if model.form.container == "codes" or model.form.numeric:
        return model
    doubtful, answered = [], cache(_answered)
    for j, column in enumerate(model.columns):
        # Only the user's own code can need the text "7" where the file has 7.
        may_need_text = model.may_crash and column.categories and column.format and not column.holds_text
        if not (column.spellings or may_need_text):
            continue
        as_written = _Trial(model, j, screen, *answered(model)).takes_text_as_written()
        if as_written is None and column.spellings and column.format and column.format.as_written is None:
            doubtful.append(column)
        if bool(as_written) != (column.name in model.form.as_written):
            model = _taking(model, column, bool(as_written))
    if doubtful:
        category, text = next(pair for pair in doubtful[0].spellings if pair[0] != pair[1])
        raise InputError(
            f"The model answers differently to the file's {text!r} and to {category!r}, and does not show "
            f"which it learnt. Of {listed(column.name for column in doubtful)}, list under data.as_written "
            "those that it was trained on as the file writes them, or set data.as_written = []. "
            "By default, pandas.read_csv leaves text as written, but not numbers or booleans."
        )
    return model


def _taking(model: Model, column: Column, as_written: bool) -> Model:
    others = [name for name in model.form.as_written if name != column.name]
    return replace(model, form=replace(model.form, as_written=others + [column.name] * as_written))


def _answered(model: Model) -> tuple[Floats, Floats]:
    """The probes that the model answers, and its outputs for them."""
    assert model.probes is not None
    outputs = probe_outputs(partial(_numbers, model), model.probes)
    answered = np.isfinite(outputs).all(axis=1)
    return model.probes[answered], outputs[answered]


class _Trial:
    """A model's outputs under other spellings of its column `j`."""

    def __init__(
        self, model: Model, j: int, screen: ProbeScreen | None, samples: Floats, usual: Floats
    ) -> None:
        self._model, self._j, self._column = model, j, model.columns[j]
        self._screen = screen if model.may_crash else None
        self._samples, self._usual = samples, usual

    def takes_text_as_written(self) -> bool | None:
        """None if it matters and the answers do not show it."""
        column = self._column
        was_written = column.name in self._model.form.as_written
        if not len(self._samples) or not (column.spellings or was_written or self._ignores_column()):
            return False
        tidied = self._outputs(_taking(self._model, column, False)) if was_written else self._usual
        written = [self._spelt(texts) for texts in _alternatives(column)]
        if all(np.isnan(outputs).all() for outputs in written):
            return False
        if not (differ := np.any([self._differ(outputs, tidied) for outputs in written], axis=0)).any():
            return False
        if any(self._differ(outputs, written[0]).any() for outputs in written[1:]):
            # Only by reading the column as written can the spellings of one category be kept apart.
            return False if self._knows(written, tidied, differ) is False else None
        return True if np.isnan(tidied).all() else self._knows(written, tidied, differ)

    def _knows(self, written: list[Floats], tidied: Floats, differ: Bools) -> bool | None:
        """Where the two `differ`: True if only the written text is known, and False if only the tidied."""
        categories = [text for text in self._column.codes if text is not None]
        unseen = [
            self._spelt({text: form.format(i) for i, text in enumerate(categories)}) for form in _UNSEEN
        ]
        if any(self._differ(outputs, unseen[0]).any() for outputs in unseen[1:]):
            return None  # as a hashing encoder, it has an answer of its own for every text
        knows_tidied = (self._differ(tidied, unseen[0]) & differ).any()
        knows_written = any(
            (self._differ(outputs, unseen[0]) & self._differ(outputs, tidied)).any() for outputs in written
        )
        return None if knows_written == knows_tidied else knows_written

    def _ignores_column(self) -> bool:
        shifted = self._samples[:N_FIRST].copy()
        shifted[:, self._j] = np.roll(shifted[:, self._j], 1)
        with suppress(Exception):
            return not self._differ(_numbers(self._model, shifted), self._usual[:N_FIRST]).any()
        return False

    def _spelt(self, texts: dict[str, str]) -> Floats:
        columns = list(self._model.columns)
        columns[self._j] = replace(self._column, spellings=tuple(texts.items()))
        return self._outputs(_taking(replace(self._model, columns=tuple(columns)), self._column, True))

    def _outputs(self, model: Model) -> Floats:
        """NaN if it raises or crashes: it need not take text here, or a new category."""
        if not self._screen or len(self._screen(model, self._samples)) == len(self._samples):
            with suppress(Exception):
                return _numbers(model, self._samples)
        return np.full_like(self._usual, np.nan)

    def _differ(self, outputs: Floats, others: Floats) -> Bools:
        rounding = FLOAT32_TOLERANCE * np.abs(self._usual).max()
        return np.any(~np.isclose(outputs, others, rtol=0, atol=rounding, equal_nan=True), axis=1)


def _alternatives(column: Column) -> list[dict[str, str]]:
    """Each category's first spelling, then its second if it has one, and so on."""
    by_category: dict[str, list[str]] = {}
    for category, text in column.spellings:
        by_category.setdefault(category, []).append(text)
    count = min(_MOST_SPELLINGS, max(map(len, by_category.values()), default=1))
    return [{name: texts[i % len(texts)] for name, texts in by_category.items()} for i in range(count)]


def _numbers(model: Model, samples: Floats) -> Floats:
    return model.call(model.model_input(samples)).astype(np.float64).reshape(len(samples), -1)
