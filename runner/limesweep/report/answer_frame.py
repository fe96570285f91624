"""A DataFrame that displays the columns that answer a question, and keeps the rest."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import pandas as pd

from limesweep.analysis.grid import SAMPLE_KEYS, HasSetting, shown_options
from limesweep.report.notebook import without_maths
from limesweep.report.phrases import counted
from limesweep.report.verdict import Verdict

_NO_WORDS = Verdict(None, [])


class AnswerFrame(pd.DataFrame):
    """Only its display differs from a DataFrame's. Whatever is made from it is a plain one."""

    _metadata = ["_hidden", "_leading", "_verdict"]  # noqa: RUF012
    _hidden: frozenset[str] = frozenset()
    _leading: Sequence[str] = ()
    _verdict = _NO_WORDS

    @classmethod
    def of(
        cls,
        records: Sequence[Mapping[str, Any]],
        lines: Sequence[HasSetting],
        figures: Sequence[str],
        verdict: Verdict = _NO_WORDS,
        columns: Sequence[str] | None = None,
    ) -> Self:
        """It shows `verdict`, the options that tell `lines` apart, and those `figures` that have values."""
        frame = cls(records, columns=columns)
        frame._leading = shown = [*shown_options(lines), *figures]
        if frame.notna().any(axis=None):
            shown = [name for name in shown if name in frame and frame[name].notna().any()]
        frame._hidden, frame._verdict = frozenset(frame.columns) - {*shown}, verdict
        return frame

    def __repr__(self) -> str:
        with pd.option_context("display.max_columns", None):
            table = repr(self._shown())
        return "\n\n".join(filter(None, [repr(self._verdict), table, self._rest()]))

    def _repr_html_(self) -> str | None:
        if (table := self._shown()._repr_html_()) is None:
            return None
        return self._verdict._repr_html_() + without_maths(f"{table}<p>{self._rest()}</p>")

    def _shown(self) -> pd.DataFrame:
        """With any columns that the user has added."""
        names = dict.fromkeys([*self._leading, *self.columns])
        shown = self[[name for name in names if name in self and name not in self._hidden]]
        # A method that has no such count would turn the others' into floats.
        counts = [key for key in SAMPLE_KEYS if key in shown and shown[key].dtype.kind == "f"]
        return shown.assign(**{key: shown[key].map("{:.10g}".format).replace("nan", "-") for key in counts})

    def _rest(self) -> str:
        count = int(self.columns.isin(self._hidden).sum())
        return f"[{counted(count, 'more column')}: see .columns]" if count else ""
