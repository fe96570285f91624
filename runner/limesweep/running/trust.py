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
    """The grounds for using a model and methods: the user handed them over, or trusts the stored digest.

    Attributes:
        model: The model, if the user handed it over.
        trust: The digest that the user gave with `--trust`.
        functions: The methods that the user handed over.
    """

    model: "Model | None" = None
    trust: str | None = None
    functions: Functions = field(default_factory=dict)

    def widened(self, problem: "Problem | None") -> "Permission":
        """This permission, and the code that `problem` has loaded already."""
        if problem is None:
            return self
        return Permission(problem.model, self.trust, {**self.functions, **problem.functions})


@dataclass(frozen=True)
class StoredCode:
    """The code that a sweep has stored.

    Attributes:
        model: Its model.
        functions: Its users' own methods, by name.
    """

    model: StoredModel
    functions: dict[str, StoredModel]

    @property
    def digest(self) -> str:
        """What `--trust` must give for all of it."""
        return joint_digest(self.model.digest, self.functions.values())

    def has_digest(self, trust: str | None) -> bool:
        """Whether `trust` is the digest of all of it."""
        return tidied(trust) == self.digest

    def refusal(
        self, sweep: StoredSweep, trust: str | None, model: bool = True, methods: Collection[str] = ()
    ) -> InputError | None:
        """Why some of the code may not be loaded, or None if it may.

        Args:
            sweep: The sweep that stored it.
            trust: The digest that the user gave.
            model: Whether the model is to be loaded.
            methods: The names of the functions that are to be loaded.
        """
        given = tidied(trust)
        if self.has_digest(trust):
            return None
        if model and self.model.runs_code and given != self.model.digest:
            part, subject, noun = self.model, "the model", "model"
        elif methods:
            part, subject, noun = self.functions[min(methods)], f"the method {min(methods)}", "code"
        else:
            return None
        risk = "imports a function" if part.kind == "function" else "loads a pickle"
        message = f"{subject} of sweep {sweep.name!r} {risk}, which can run any code."
        if given not in ("", self.model.digest) or self.model.digest != sweep.model_fingerprint:
            known_as = "trusted" if trust else "enqueued"
            message += f" It is NOT the {noun} that was {known_as}: it may have been swapped."
        return InputError(f"{message} If `run` or `enqueue` gave you this digest, add --trust {self.digest}")


def joint_digest(model_digest: str, functions: Collection[StoredModel]) -> str:
    """The digest of the model that has `model_digest`, together with users' `functions`."""
    if not functions:
        return model_digest
    digests = [model_digest, *sorted(function.digest for function in functions)]
    return hashlib.sha256("".join(digests).encode()).hexdigest()


def tidied(trust: str | None) -> str:
    """The digest `trust` as it is compared, however it was pasted."""
    return (trust or "").strip().lower()


def remember_training(model: StoredModel) -> None:
    """Note, outside the database, that this user trained `model`, so that `run` can resume with it."""
    if model.runs_code:
        with suppress(OSError, RuntimeError):  # with no note, `run` trains the model again
            _note(model.digest).parent.mkdir(parents=True, exist_ok=True)
            _note(model.digest).touch()


def was_trained_here(digest: str) -> bool:
    """Whether `remember_training` has noted the model with this `digest` for this user."""
    try:
        return digest.isalnum() and _note(digest).exists()
    except (OSError, RuntimeError):
        return False


def _note(digest: str) -> Path:
    folder = platformdirs.user_state_path("limesweep")
    if not folder.is_absolute():
        raise RuntimeError("this user has no home")
    return folder / "trained" / digest
