"""Noticing that a function, or anything that it holds, has changed."""

import gc
import hashlib
import pickle
import sys
import weakref
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from logging import Logger
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from numba.core.dispatcher import Dispatcher
from sklearn.tree._tree import Tree

from limesweep.api.drop_in.lightgbm_edits import lightgbm_state
from limesweep.models.libraries import LIBRARIES

_LARGEST_COPY = 2**22  # bytes. Comparing with a copy is quicker than a digest
# Their globals are caches and registries, which change all the time.
_LIBRARIES = {
    *sys.stdlib_module_names,
    *LIBRARIES,
    *("numpy", "scipy", "pandas", "polars", "pyarrow", "joblib", "numba", "lime", "limesweep"),
    *("torch", "tensorflow", "keras", "jax"),
}
_CLOSED = (Logger, Dispatcher)  # one has no part in outputs, and the other's code is fixed once compiled
_PLAIN = frozenset({str, bytes, int, float, bool, type(None)})
# What these hold says all about them, so one that is made anew for each call is no change.
_CONTAINERS = frozenset({list, tuple, dict, set, FunctionType, MethodType, partial, np.ndarray})


class Snapshot:
    """All code, objects, arrays and boosters that a function reaches. It sees no file and no service.

    Args:
        function: Any callable.
        skipped: A type whose objects are not looked into.
    """

    def __init__(self, function: Any, skipped: type) -> None:
        self._reached = [function]  # kept, so that no other object can take one's id
        self._state: list[Any] = []
        places: dict[int, int] = {}
        for item in self._reached:  # which grows meanwhile
            kind = type(item)
            if kind in _PLAIN:
                self._state.append(item)
            elif id(item) in places:
                self._state.append((places[id(item)],))
            else:
                places[id(item)] = len(places)
                content, parts = (None, []) if issubclass(kind, (skipped, *_CLOSED)) else _opened(item)
                self._state.append((kind if kind in _CONTAINERS else id(item), content, len(parts)))
                self._reached += parts

    def matches(self, other: "Snapshot") -> bool:
        """Whether the `other` one is of the same code and objects, all unchanged."""
        return self._state == other._state


def _opened(item: Any) -> tuple[Any, list[Any]]:
    """What an object holds in memory of its own, and the objects that it refers to."""
    kind: Any = type(item)
    if kind is dict:
        return None, [*item, *item.values()]
    if kind is np.ndarray:
        return _array_content(item), list(item.flat) if item.dtype == object else []
    if kind is Tree:
        state = item.__getstate__()
        return (_array_content(state["nodes"]), _array_content(state["values"])), []
    if kind is FunctionType:
        return None, _function_parts(item)
    if issubclass(kind, type):
        if _is_library(item.__module__):
            return [*map(id, vars(item).values())], []
        return None, [*item.__bases__, *vars(item).values()]
    if issubclass(kind, ModuleType):
        return None, [] if _is_library(item.__name__) else _globals(vars(item))
    if issubclass(kind, np.ndarray):
        return None, [np.asarray(item), getattr(item, "__dict__", None)]
    if "lightgbm.Booster" in _origins(kind):
        return lightgbm_state(item), [kind, vars(item)]
    if _is_read_by_pickle(kind):
        return _pickled(item), [] if _is_library(kind.__module__) else [kind, getattr(item, "__dict__", None)]
    if kind is weakref.ref:
        return None, [] if isinstance(item(), type) else [item()]  # abstract classes list others so
    with suppress(AttributeError):  # Python makes it on first use, which would look like a change
        object.__getattribute__(item, "__dict__")
    return None, [*(item if issubclass(kind, dict) else ()), *gc.get_referents(item)]


def _function_parts(function: FunctionType) -> list[Any]:
    parts = [function.__code__, function.__defaults__, function.__kwdefaults__, vars(function)]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            parts.append(cell.cell_contents)
    if _is_library(function.__globals__.get("__name__")):
        return parts
    names = list(_names(function.__code__))
    # A name may also be that of a module which the function imports.
    parts += [function.__globals__.get(name, sys.modules.get(name)) for name in names]
    if "globals" in names or "eval" in names:
        parts += _globals(function.__globals__)
    modules = [vars(part) for part in parts if type(part) is ModuleType]
    return parts + [module[name] for module in modules for name in names if name in module]


def _names(code: CodeType) -> Iterator[str]:
    """The globals and attributes that `code` names."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _globals(namespace: dict[str, Any]) -> list[Any]:
    return [part for entry in list(namespace.items()) if not entry[0].startswith("__") for part in entry]


def _is_library(module: object) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


@lru_cache(1024)
def _origins(kind: type) -> set[str]:
    """A class and its bases, each as `package.Name`."""
    return {f"{str(each.__module__).partition('.')[0]}.{each.__name__}" for each in kind.__mro__}


@lru_cache(1024)
def _is_read_by_pickle(kind: type) -> bool:
    """Boosters, buffers and tensors keep their content outside Python's objects, and tables among caches."""
    return (
        bool(_origins(kind) & {"xgboost.Booster", "catboost.CatBoost", "builtins.bytearray", "array.array"})
        or hasattr(kind, "__dlpack__")
        or issubclass(kind, pd.DataFrame | pd.Series | pd.Index)
    )


def _pickled(item: Any) -> object:
    try:
        return _kept(pickle.dumps(item, 5))
    except Exception:  # what cannot be read counts as changed
        return object()


def _array_content(array: np.ndarray) -> tuple[Any, ...]:
    return array.shape, array.dtype, _kept(array.tobytes())


def _kept(content: bytes) -> bytes:
    return content if len(content) <= _LARGEST_COPY else hashlib.sha256(content).digest()
