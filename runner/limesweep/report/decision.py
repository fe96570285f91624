"""An answer that is true or false in Python, where others are DataFrames."""

from dataclasses import dataclass

from limesweep.report.answer import Answer
from limesweep.report.notebook import verdict_html


@dataclass(frozen=True, kw_only=True, repr=False)
class Decision(Answer):
    """An answer that is true if it passed, and displays as its verdict."""

    @property
    def sentences(self) -> list[str]:
        """The verdict, a sentence at a time."""
        return [sentence for paragraph in self.verdict.paragraphs for sentence in paragraph]

    def __bool__(self) -> bool:
        return bool(self.passed)

    def __repr__(self) -> str:
        return str(self.verdict)

    def _repr_html_(self) -> str:
        return verdict_html(self.verdict)
