"""Users' own methods: finding them by name, and the form in which the database holds them."""

import functools
import json
import pickle
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from limesweep.errors import InputError, describe
from limesweep.methods import METHODS, Functions, method_named
from limesweep.records import StoredModel
from limesweep.text import did_you_mean, listed

Function = Callable[..., Any]


def with_names(keys: Any, found: dict[str, Function]) -> Any:
    """The table or tables `keys`, with each callable `method` replaced by a name, which `found` gains."""
    if isinstance(keys, list):
        return [with_names(table, found) for table in keys]
    if not isinstance(keys, dict) or "method" not in keys:
        return keys
    given = keys["method"]
    if isinstance(given, list):
        return keys | {"method": [_named(method, found) for method in given]}
    return keys | {"method": _named(given, found)}


def _named(method: Any, found: dict[str, Function]) -> Any:
    if not callable(method):
        return method
    function: Any = method.func if isinstance(method, functools.partial) else method
    if not hasattr(function, "__name__"):  # a callable object goes by its class
        function = type(function)
    name = ":".join(re.sub(r"[^\w.]", "", str(part)) for part in (function.__module__, function.__name__))
    if found.setdefault(name, method) != method:
        raise InputError(f"method: two functions are named {name}. Rename one, or vary `options`.")
    return name


def find_functions(methods: Iterable[str], folder: Path, given: Functions) -> Functions:
    """The users' own functions among some methods, by name.

    Args:
        methods: The names of the methods.
        folder: Where to look first for a function's module.
        given: The functions that need not be imported.
    """
    found = {}
    for name in dict.fromkeys(methods):
        if ":" in name:
            from limesweep.models.user_code import SpecFunction  # which imports pandas

            found[name] = given.get(name) or SpecFunction(name, folder, "method")
        elif not method_named(name).is_built_in:
            hint = did_you_mean(name, METHODS)
            raise InputError(f'method should be {listed(METHODS)} or "module:function", not {name!r}.{hint}')
    return found


def store_function(name: str, function: Function) -> StoredModel:
    """The method `function`, called `name`, as the database holds it."""
    from limesweep.models.user_code import SpecFunction, pickle_with_code

    if isinstance(function, SpecFunction):
        return StoredModel("function", json.dumps(str(function.folder.path)).encode(), name)
    return StoredModel("pickle", pickle_with_code(function), name)


def load_function(stored: StoredModel) -> Function:
    """Load the method in `stored`. That runs code, so the caller must trust it first."""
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
