"""Tell a library's own, unaltered objects from all others, without running any of their code."""

from typing import Any

_LIBRARIES = ("sklearn", "lightgbm", "xgboost")
_METHODS = ("predict", "predict_proba", "decision_function", "transform")


class UnsupportedModelError(Exception):
    """The model has no exact form as a Forest. The message says why."""


def known_name(part: Any) -> str:
    """Return the name of a `part`'s class. Refuse it unless that is a library's own, with its own methods."""
    kind = type(part)
    if not _is_librarys(kind):
        raise unknown(part)
    own = getattr(part, "__dict__", {})
    replaced = [name for name, value in own.items() if callable(value) and hasattr(kind, name)]
    replaced += [name for name in _METHODS if not _is_librarys(getattr(kind, name, kind))]
    if replaced:
        raise UnsupportedModelError(f"{kind.__name__}.{replaced[0]} has been replaced")
    return kind.__name__


def unknown(part: Any) -> UnsupportedModelError:
    """Return the error for a `part` of a model that the tree kernel cannot read."""
    if callable(part):
        return UnsupportedModelError("the tree kernel cannot see inside a function")
    return UnsupportedModelError(
        f"the tree kernel does not know {type(part).__module__}.{type(part).__name__}"
    )


def _is_librarys(definition: Any) -> bool:
    return str(getattr(definition, "__module__", None)).partition(".")[0] in _LIBRARIES
