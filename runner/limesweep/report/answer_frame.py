"""An answer as a DataFrame, which displays its verdict and its main columns, and keeps the rest."""

from collections.abc import Sequence
from typing import Self

import pandas as pd

from limesweep.analysis.grid import SAMPLE_KEYS
from limesweep.report.answer import Answer
from limesweep.report.notebook import verdict_html, without_maths
from limesweep.report.phrases import counted
from limesweep.report.verdict import Verdict


class AnswerFrame(pd.DataFrame):
    """A DataFrame with a display of its own. Whatever is made from it is a plain DataFrame."""

    _metadata = ["_hidden", "_leading", "_verdict", "_passed"]  # noqa: RUF012
    _hidden: frozenset[str] = frozenset()
    _leading: Sequence[str] = ()
    _verdict = Verdict()
    _passed: bool | None = None

    @classmethod
    def of(cls, answer: Answer) -> Self:
        """The table of `answer`. Of the columns that it shows, those with no value at all are hidden."""
        frame = cls(answer.table.rows, columns=answer.table.columns)
        shown = [name for name in answer.shown if frame.empty or frame[name].notna().any()]
        frame._leading = answer.shown
        frame._hidden = frozenset(frame.columns) - set(shown)
        frame._verdict = answer.verdict
        frame._passed = answer.passed
        return frame

    @property
    def passed(self) -> bool | None:
        """Whether the limit that was asked for is met, or None if there is none."""
        return self._passed

    def __repr__(self) -> str:
        with pd.option_context("display.max_columns", None):
            table = repr(self._shown())
        parts = [str(self._verdict), table, self._footnote()]
        return "\n\n".join(part for part in parts if part)

    def _repr_html_(self) -> str | None:
        table = self._shown()._repr_html_()
        if table is None:  # the user has turned pandas' HTML off
            return None
        return verdict_html(self._verdict) + without_maths(f"{table}<p>{self._footnote()}</p>")

    def _shown(self) -> pd.DataFrame:
        """The main columns, and any that the user has added."""
        names = dict.fromkeys([*self._leading, *self.columns])
        shown = self[[name for name in names if name in self and name not in self._hidden]]
        # A method that has no such count would turn the others' into floats.
        counts = [key for key in SAMPLE_KEYS if key in shown and shown[key].dtype.kind == "f"]
        return shown.assign(**{key: shown[key].map("{:.10g}".format).replace("nan", "-") for key in counts})

    def _footnote(self) -> str:
        count = int(self.columns.isin(self._hidden).sum())
        return f"[{counted(count, 'more column')}: see .columns]" if count else ""
