"""The kernels, and the types that they are called with, so that they can be compiled before they are needed.

scripts/list_kernels.py writes catalogue.json. Its "usual" entries are those of a first sweep, in order.
"""

import json
import pkgutil
from pathlib import Path
from typing import Any, Literal

from numba import types

Entry = list[Any]  # a kernel's name, and then its arguments' types as `describe` gives them

FILE = Path(__file__).with_name("catalogue.json")


def read(part: Literal["usual", "others"]) -> list[Entry]:
    """The entries in one `part` of the catalogue."""
    entries: list[Entry] = json.loads(FILE.read_bytes())[part]
    return entries


def resolve(entry: Entry) -> tuple[Any, tuple[types.Type, ...]]:
    """The kernel and the signature that an `entry` stands for."""
    name, *arguments = entry
    return pkgutil.resolve_name(name), tuple(map(_parse, arguments))


def describe(kind: types.Type) -> Any:
    """A `kind` of argument as JSON: "int64", "float64 2 C", or a named tuple's class and then its fields."""
    if isinstance(kind, types.BaseNamedTuple):
        return [f"{kind.instance_class.__module__}:{kind.instance_class.__name__}", *map(describe, kind)]
    if isinstance(kind, types.Array):
        return f"{kind.dtype} {kind.ndim} {kind.layout}" + ("" if kind.mutable else " readonly")
    return str(kind)


def _parse(described: Any) -> types.Type:
    if isinstance(described, list):
        name, *fields = described
        return types.BaseTuple.from_types(list(map(_parse, fields)), pkgutil.resolve_name(name))
    name, *array = described.split()
    number = types.boolean if name == "bool" else getattr(types, name)
    return types.Array(number, int(array[0]), array[1], readonly="readonly" in array) if array else number
