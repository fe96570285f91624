"""Whether stored code may be run. Anyone who can write to the database could have put it there."""

import hashlib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from limesweep.errors import InputError
from limesweep.methods import Functions
from limesweep.records import StoredModel
from limesweep.store.sweeps import StoredSweep

if TYPE_CHECKING:
    from limesweep.models.model import Model
    from limesweep.problem.problem import Problem


@dataclass(frozen=True)
class Permission:
    """The grounds for using a model and methods: the user handed them over, or trusts the stored digest."""

    model: "Model | None" = None
    trust: str | None = None
    functions: Functions = field(default_factory=dict)

    def widened(self, problem: "Problem | None") -> "Permission":
        """With the code that a problem has loaded already."""
        if problem is None:
            return self
        return Permission(problem.model, self.trust, {**self.functions, **problem.functions})


@dataclass(frozen=True)
class StoredCode:
    """A sweep's model, and its users' own methods by name."""

    model: StoredModel
    functions: dict[str, StoredModel]

    @property
    def digest(self) -> str:
        digests = [self.model.digest, *sorted(function.digest for function in self.functions.values())]
        return hashlib.sha256("".join(digests).encode()).hexdigest() if self.functions else digests[0]

    def has_digest(self, trust: str | None) -> bool:
        return _tidied(trust) == self.digest

    def refusal(
        self, sweep: StoredSweep, trust: str | None, model: bool = True, methods: Collection[str] = ()
    ) -> InputError | None:
        """Why the model, if it is needed, or these methods may not be loaded."""
        given = _tidied(trust)
        risky = model and self.model.runs_code and given != self.model.digest
        if self.has_digest(trust) or not (risky or methods):
            return None
        part = self.model if risky else self.functions[min(methods)]
        risk = "imports a function" if part.kind == "function" else "loads a pickle"
        what = "the model" if risky else f"the method {part.description}"
        message = f"{what} of sweep {sweep.name!r} {risk}, which can run any code."
        if given not in ("", self.model.digest) or self.model.digest != sweep.model_fingerprint:
            message += f" It is NOT the {'model' if risky else 'code'} that was"
            message += f" {'trusted' if trust else 'enqueued'}: it may have been swapped."
        return InputError(f"{message} If `run` or `enqueue` gave you this digest, add --trust {self.digest}")


def _tidied(trust: str | None) -> str:
    return (trust or "").strip().lower()


def remember_training(model: StoredModel) -> None:
    """Note, outside the database, that this user trained this model, so that `run` can resume with it."""
    if model.runs_code:
        with suppress(OSError, RuntimeError):  # with no note, `run` trains the model again
            _note(model).parent.mkdir(parents=True, exist_ok=True)
            _note(model).touch()


def was_trained_here(model: StoredModel) -> bool:
    with suppress(OSError, RuntimeError):
        return _note(model).exists()
    return False


def _note(model: StoredModel) -> Path:
    folder = platformdirs.user_state_path("limesweep")
    if not folder.is_absolute():
        raise RuntimeError("this user has no home")
    return folder / "trained" / model.digest
