"""How a sweep's name says which study it belongs to."""

import re
from typing import NamedTuple, Self

_NAME = re.compile(r"([^/]+)/([^/]+)/([^/]+)(?:/(0|[1-9][0-9]{0,9}))?")


class Membership(NamedTuple):
    """A sweep's place in a study, as its name `paper/wine/mlp/0` or `paper/wine/mlp` gives it.

    Attributes:
        study: The study's name.
        data: The data set's name.
        model: The model's name.
        model_seed: The seed with which the model was trained, if it has one.
    """

    study: str
    data: str
    model: str
    model_seed: int | None = None

    @classmethod
    def of(cls, name: str) -> Self | None:
        """The place of the sweep called `name`, or None if it belongs to no study."""
        if parts := _NAME.fullmatch(name):
            study, data, model, seed = parts.groups()
            return cls(study, data, model, None if seed is None else int(seed))
        return None

    @property
    def sweep(self) -> str:
        """The sweep's name."""
        return "/".join(str(part) for part in self if part is not None)

    @property
    def without_seed(self) -> str:
        """The name that the sweeps of all the model's seeds begin with."""
        return f"{self.study}/{self.data}/{self.model}"
