"""Noticing that a function, or anything that it holds, has changed."""

import gc
import operator
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from sklearn.tree._tree import Tree

# These keep a comparison far quicker than an explanation.
_MOST_OBJECTS = 50_000
_MOST_BYTES, _LARGEST_ARRAY = 2**25, 2**22


class Snapshot:
    """The objects that a function reaches, what each of them refers to, and the contents of its arrays.

    It does not see a library's memory outside Python, a file or a service.

    Args:
        function: Any callable.
        skipped: A type whose objects are not looked into.

    Attributes:
        is_whole: Whether nothing was left out for its size.
    """

    def __init__(self, function: Any, skipped: type) -> None:
        self.is_whole = True
        inner = function.func if isinstance(function, partial) else function
        self._namespace = getattr(inner, "__globals__", None)
        self._roots = self._parts(function)
        self._holders: list[Any] = []
        self._functions: list[FunctionType] = []
        self._buffers: list[tuple[Any, list[bytes]]] = []
        self._spare_bytes = _MOST_BYTES
        reached = list(self._roots)
        seen: set[int] = set()
        for each in reached:  # which grows meanwhile
            if id(each) in seen or isinstance(each, str | int | float | type | ModuleType | skipped):
                continue
            if len(seen) == _MOST_OBJECTS:
                self.is_whole = False
                break
            seen.add(id(each))
            reached += self._add(each)
        self._references = self._present_references()

    def matches(self, function: Any) -> bool:
        """Whether `function` has the same code and objects, all unchanged. It may itself be a new object."""
        return (
            _are_same(self._parts(function), self._roots)
            and _are_same(self._present_references(), self._references)
            and all([array.tobytes() for array in _arrays(each)] == was for each, was in self._buffers)
        )

    def _add(self, item: Any) -> list[Any]:
        """Watch an object, and return those that it refers to."""
        if isinstance(item, FunctionType):
            self._functions.append(item)
            return self._parts(item)
        if isinstance(item, np.ndarray | Tree):
            size = sum(array.nbytes for array in _arrays(item))
            if size > min(self._spare_bytes, _LARGEST_ARRAY):
                self.is_whole = False
                return []
            self._spare_bytes -= size
            self._buffers.append((item, [array.tobytes() for array in _arrays(item)]))
            return list(item.flat) if isinstance(item, np.ndarray) and item.dtype == object else []
        getattr(item, "__dict__", None)  # Python makes it on first use, which would look like a change
        self._holders.append(item)
        return gc.get_referents(item)

    def _present_references(self) -> list[Any]:
        return gc.get_referents(*self._holders) + [
            part for function in self._functions for part in self._parts(function)
        ]

    def _parts(self, function: Any) -> list[Any]:
        """What a callable is made of. Globals count only in the first function's module, not in libraries."""
        if isinstance(function, MethodType):
            return [*self._parts(function.__func__), function.__self__]
        if isinstance(function, partial):
            return [*self._parts(function.func), *function.args, *function.keywords.values()]
        if not isinstance(function, FunctionType):
            return [function]
        parts = [function.__code__, *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # not assigned yet
                parts.append(cell.cell_contents)
        if function.__globals__ is self._namespace:
            names = list(_names(function.__code__))
            parts += map(function.__globals__.get, names)
            namespaces = [vars(part) for part in parts if isinstance(part, ModuleType | type)]
            parts += [namespace.get(name) for namespace in namespaces for name in names]
        return parts


def _names(code: CodeType) -> Iterator[str]:
    """The globals and attributes that `code` names."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _arrays(item: Any) -> list[Any]:
    if isinstance(item, Tree):
        state = item.__getstate__()
        return [state["nodes"], state["values"]]
    return [item]


def _are_same(these: list[Any], those: list[Any]) -> bool:
    return len(these) == len(those) and all(map(operator.is_, these, those))
