"""A DataFrame that displays the columns that answer a question, and keeps the rest."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import pandas as pd

from limesweep.analysis.grid import HasSetting, shown_options
from limesweep.report.notebook import card, without_maths
from limesweep.report.phrases import counted, wrapped


class AnswerFrame(pd.DataFrame):
    """Only its display differs from a DataFrame's. Whatever is made from it is a plain one."""

    _metadata = ["_hidden", "_leading", "_sentences"]  # noqa: RUF012
    _hidden: frozenset[str] = frozenset()
    _leading: Sequence[str] = ()
    _sentences: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        records: Sequence[Mapping[str, Any]],
        lines: Sequence[HasSetting],
        figures: Sequence[str],
        sentences: Sequence[str] = (),
        columns: Sequence[str] | None = None,
    ) -> Self:
        """It shows `sentences`, the options that tell `lines` apart, and those `figures` that have values."""
        frame = cls(records, columns=columns)
        frame._leading = shown = [*shown_options(lines), *figures]
        if frame.notna().any(axis=None):
            shown = [name for name in shown if name in frame and frame[name].notna().any()]
        frame._hidden, frame._sentences = frozenset(frame.columns) - {*shown}, sentences
        return frame

    def __repr__(self) -> str:
        with pd.option_context("display.max_columns", None):
            table = repr(self._shown())
        return "\n\n".join(filter(None, ["\n".join(map(wrapped, self._sentences)), table, self._rest()]))

    def _repr_html_(self) -> str | None:
        if (table := self._shown()._repr_html_()) is None:
            return None
        words = card(self._sentences[0], self._sentences[1:]) if self._sentences else ""
        return words + without_maths(f"{table}<p>{self._rest()}</p>")

    def _shown(self) -> pd.DataFrame:
        """With any columns that the user has added."""
        names = dict.fromkeys([*self._leading, *self.columns])
        return self[[name for name in names if name in self and name not in self._hidden]]

    def _rest(self) -> str:
        count = int(self.columns.isin(self._hidden).sum())
        return f"[{counted(count, 'more column')}: see .columns]" if count else ""
