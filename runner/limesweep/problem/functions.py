"""Users' own methods: finding them by name, and the form in which the database holds them."""

import functools
import json
import pickle
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from limesweep.errors import InputError, describe
from limesweep.methods import METHODS, Functions
from limesweep.records import StoredModel
from limesweep.text import did_you_mean, listed

Function = Callable[..., Any]


def with_names(keys: Any, found: dict[str, Function]) -> Any:
    """A call's tables with each callable `method` replaced by a name, under which `found` gets it."""
    if isinstance(keys, list):
        return [with_names(item, found) for item in keys]
    if not isinstance(keys, dict) or "method" not in keys:
        return keys

    def named(method: Any) -> Any:
        if not callable(method):
            return method
        plain: Any = method.func if isinstance(method, functools.partial) else method
        plain = plain if hasattr(plain, "__name__") else type(plain)
        name = ":".join(re.sub(r"[^\w.]", "", str(part)) for part in (plain.__module__, plain.__name__))
        if found.setdefault(name, method) != method:
            raise InputError(f"method: two functions are named {name}. Rename one, or vary `options`.")
        return name

    given = keys["method"]
    return keys | {"method": list(map(named, given)) if isinstance(given, list) else named(given)}


def find_functions(methods: Iterable[str], folder: Path, given: Functions) -> Functions:
    """Those of the methods that are users' own. The ones that are not `given` are imported."""
    found = {}
    for name in dict.fromkeys(methods):
        if ":" in name:
            from limesweep.models.user_code import SpecFunction  # which imports pandas

            found[name] = given.get(name) or SpecFunction(name, folder, "method")
        elif name not in METHODS:
            hint = did_you_mean(name, METHODS)
            raise InputError(f'method should be {listed(METHODS)} or "module:function", not {name!r}.{hint}')
    return found


def store_function(name: str, function: Function) -> StoredModel:
    from limesweep.models.user_code import SpecFunction, pickle_with_code

    if isinstance(function, SpecFunction):
        return StoredModel("function", json.dumps(str(function.folder.path)).encode(), name)
    return StoredModel("pickle", pickle_with_code(function), name)


def load_function(stored: StoredModel) -> Function:
    """Runs code, so the caller must trust it first."""
    from limesweep.models.user_code import SpecFunction

    if stored.kind == "function":
        return SpecFunction(stored.description, Path(json.loads(stored.payload)), "method")
    try:
        function: Function = pickle.loads(stored.payload)
    except Exception as error:
        raise InputError(
            f"The stored method {stored.description} cannot be loaded. {describe(error)}"
        ) from error
    return function
