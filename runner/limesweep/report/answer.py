"""The one kind of answer that every question to a sweep gets.

It is drawn by `cli.output.terminal`, `report.answer_frame`, `report.notebook` and `report.page.tables`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from limesweep.report.answer_table import AnswerTable
from limesweep.report.verdict import Verdict


@dataclass(frozen=True)
class Excerpt:
    """A table for a terminal, which is made to fit its width.

    Attributes:
        columns: The cells under each heading, whose lines break at underscores. Grid keys come first.
        spare: The headings that may be left out for want of room, the least needed first.
        marks: A sign to put before each row.
        caption: A sentence that stands above the table.
        legend: A line that stands under it.
        number_format: The format of its floats.
    """

    columns: Mapping[str, Sequence[Any]]
    spare: Sequence[str] = ()
    marks: Sequence[str] = ()
    caption: str = ""
    legend: str = ""
    number_format: str = ".4f"


Paragraph = list[str]
Part = Verdict | Paragraph | Excerpt | AnswerTable


@dataclass(frozen=True, kw_only=True)
class Answer:
    """A table, the columns of it to show, and a verdict.

    Attributes:
        table: All of the figures.
        shown: The columns that answer the question, which a DataFrame and a page display.
        verdict: What the figures come to.
        layout: What a terminal shows, from top to bottom.
        long_layout: What it shows when every setting is asked for, if that is more.
        passed: Whether a condition is met, if the answer has one. False is a command's status 1.
    """

    table: AnswerTable
    shown: Sequence[str] = ()
    verdict: Verdict = field(default_factory=Verdict)
    layout: Sequence[Part]
    long_layout: Sequence[Part] = ()
    passed: bool | None = None
