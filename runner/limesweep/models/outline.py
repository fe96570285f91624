"""What a plan of jobs has to suit, all of which is known of a model before it is trained."""

from typing import NamedTuple

from limesweep.settings import Task


class Outline(NamedTuple):
    """The kind of a model.

    Attributes:
        name: Its name in messages.
        task: Its task.
        n_classes: The number of its classes, which is 0 for a regression.
        has_margin: Whether it has a raw score before its link.
    """

    name: str
    task: Task
    n_classes: int
    has_margin: bool
