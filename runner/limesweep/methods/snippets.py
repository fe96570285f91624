"""Writing Python for users to paste."""

from collections.abc import Mapping, Sequence
from pprint import pformat
from typing import Any, NamedTuple

from limesweep.data.dataset import Dataset
from limesweep.settings import Seeding, Task

_LINE_WIDTH = 80
_INDENT = "    "


class SweepFacts(NamedTuple):
    """What pasted code must repeat of a sweep, besides a setting, to give the sweep's results.

    Attributes:
        dataset: Its columns, training rows and rows to explain.
        task: Its model's task.
        classes: The model's classes. A regression has none.
        label: The class that is explained, or None for each row's predicted class.
        seeding: Whether each row starts from the seed.
        seed: Its lowest seed.
    """

    dataset: Dataset
    task: Task
    classes: list[str]
    label: str | None
    seeding: Seeding
    seed: int


def comments(lines: Sequence[str]) -> str:
    """Each of `lines` as a comment."""
    return "".join(f"# {line}\n" for line in lines)


def call(opening: str, arguments: Sequence[str]) -> str:
    """A statement that starts with `opening`, and has each of `arguments` on a line of its own."""
    lines = "".join(f"{_INDENT}{argument},\n" for argument in arguments)
    return f"{opening}(\n{lines})\n"


def keywords(values: Mapping[str, Any]) -> list[str]:
    """A keyword argument of a `call` for each of `values` that is not None."""
    arguments = []
    for key, value in values.items():
        if value is not None:
            margin = len(f"{_INDENT}{key}=")
            text = pformat(value, width=_LINE_WIDTH - margin - len(","), compact=True)
            arguments.append(f"{key}=" + text.replace("\n", "\n" + " " * margin))
    return arguments
