"""The parts of a prepared model and of a problem, which a worker asks for when it first needs each."""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any, NamedTuple, Self

from limesweep.methods import method_of
from limesweep.settings import ORACLE_ENGINE, EngineName, Setting


class Key(NamedTuple):
    """Tells a worker whether the parts that it holds are those of the present call.

    Attributes:
        model: Identifies a prepared model.
        problem: Identifies its rows and settings, or is None for a call that needs only the model.
    """

    model: str
    problem: str | None = None


class Data(Enum):
    """The parts that are not methods. The rows belong to a problem, and the others to a prepared model."""

    MODEL = auto()
    FINGERPRINT = auto()
    TREES = auto()
    ROWS = auto()

    @property
    def description(self) -> str:
        """What a message calls this part."""
        return self.name.lower()


class MethodPart(NamedTuple):
    """Stands for a prepared method.

    Attributes:
        name: The method's name.
        is_oracle: Whether it is the method's oracle, and not our own code.
    """

    name: str
    is_oracle: bool

    @classmethod
    def that_explains(cls, setting: Setting, engine: EngineName) -> Self:
        """The part that computes `setting` under `engine`."""
        return cls(setting.method, engine == ORACLE_ENGINE and method_of(setting).oracle is not None)

    @property
    def description(self) -> str:
        """What a message calls this part."""
        return f"method {self.name}"


Part = Data | MethodPart
Fetch = Callable[[Part], Any]
