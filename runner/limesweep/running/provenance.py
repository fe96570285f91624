"""The software and the model that produced a result."""

import dis
import inspect
import json
import platform
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import packages_distributions, version
from numbers import Number
from types import CodeType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from limesweep.models.model import Model

_LIBRARIES = (
    "limesweep",
    "lime",
    "numpy",
    "scipy",
    "scikit-learn",
    "pandas",
    "lightgbm",
    "numba",
    "treelite",
    "joblib",
)
_LONGEST_VALUE = 200  # characters of a parameter


def library_versions(functions: Iterable[Callable[..., Any]] = ()) -> str:
    """The versions of Python, of the libraries in use and of what the users' `functions` import, as JSON."""
    versions = {"python": platform.python_version(), **_installed()}
    if "xgboost" in sys.modules:  # optional, and published under two names
        versions["xgboost"] = sys.modules["xgboost"].__version__
    seen: set[int] = set()
    for package in sorted({name for function in functions for name in _imports(function, seen)}):
        versions |= {name: version(name) for name in _distributions().get(package, ())}
    return json.dumps(versions)


def model_parameters(model: "Model") -> str:
    """Each part of `model` as a call with its parameters, as JSON.

    Only the known libraries' parts are asked, since a parameter of the user's own class may be a password.
    """
    from limesweep.models.libraries import LIBRARIES
    from limesweep.models.libraries.base import package_of

    calls = []
    for part in model.description.parts:
        if package_of(part) in LIBRARIES:
            given = (
                part.get_params(deep=False) if hasattr(part, "get_params") else getattr(part, "params", {})
            )
            shown = [
                f"{name}={value!r:.{_LONGEST_VALUE}}" for name, value in given.items() if _is_plain(value)
            ]
            calls.append(f"{type(part).__name__}({', '.join(shown)})")
    return json.dumps(list(dict.fromkeys(calls)))


def _is_plain(value: Any) -> bool:
    """An array may hold rows of data, and an estimator is listed as a part of its own."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return all(isinstance(each, Number | str) for each in value)
    return isinstance(value, Number | str)


def _imports(thing: Any, seen: set[int]) -> Iterator[str]:
    """The top-level packages that `thing` is from or uses. The user's own code is followed."""
    if id(thing) in seen:
        return
    seen.add(id(thing))
    module = thing.__name__ if inspect.ismodule(thing) else getattr(thing, "__module__", None)
    package = str(module).partition(".")[0]
    yield package
    if isinstance(thing, partial):
        used: list[Any] = [thing.func]
    elif callable(thing) and "__wrapped__" in getattr(thing, "__dict__", ()):
        used = [thing.__wrapped__]
    elif package in sys.stdlib_module_names or package in _distributions():
        used = []
    elif inspect.isfunction(thing):
        codes = list(_with_inner_code(thing.__code__))
        for code in codes:
            steps = dis.get_instructions(code)
            yield from (step.argval.partition(".")[0] for step in steps if step.opname == "IMPORT_NAME")
        used = [thing.__globals__.get(name) for code in codes for name in code.co_names]
        with suppress(ValueError):  # a variable around it has no value yet
            used += [cell.cell_contents for cell in thing.__closure__ or ()]
    else:
        used = (
            list(vars(thing).values()) if inspect.ismodule(thing) or inspect.isclass(thing) else [type(thing)]
        )
    for each in used:
        yield from _imports(each, seen)


def _with_inner_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner_code(constant)


_distributions = cache(packages_distributions)


@cache
def _installed() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}
