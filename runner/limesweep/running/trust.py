"""Whether a stored model may be loaded. Anyone who can write to the database could have put it there."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from limesweep.errors import InputError
from limesweep.records import StoredModel
from limesweep.store.sweeps import StoredSweep

if TYPE_CHECKING:
    from limesweep.models.model import Model


@dataclass(frozen=True)
class Permission:
    """The grounds for using a model: the user handed it over, or trusts the stored one's digest."""

    model: "Model | None" = None
    trust: str | None = None


def is_trusted(model: StoredModel, trust: str | None) -> bool:
    return not model.runs_code or (trust or "").strip().lower() == model.digest


def refusal(sweep: StoredSweep, model: StoredModel, trust: str | None) -> InputError:
    risk = "imports a function" if model.kind == "function" else "loads a pickle"
    message = f"the model of sweep {sweep.name!r} {risk}, which can run any code."
    if trust or model.digest != sweep.model_fingerprint:
        message += (
            f" It is NOT the model that was {'trusted' if trust else 'enqueued'}: it may have been swapped."
        )
    return InputError(f"{message} If `limesweep enqueue` gave you this digest, add --trust {model.digest}")


def remember_training(model: StoredModel) -> None:
    """Note, outside the database, that this user trained this model, so that `run` can resume with it."""
    if model.runs_code:
        with suppress(OSError):  # with no note, `run` trains the model again
            _note(model).parent.mkdir(parents=True, exist_ok=True)
            _note(model).touch()


def was_trained_here(model: StoredModel) -> bool:
    return _note(model).exists()


def _note(model: StoredModel) -> Path:
    return platformdirs.user_state_path("limesweep") / "trained" / model.digest
