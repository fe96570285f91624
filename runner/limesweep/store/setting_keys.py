"""What the methods' types of setting declare about a grid key: its type, its choices and its defaults."""

from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from limesweep.methods import METHODS


def key_defaults(key: str) -> dict[str, Any]:
    """The default of the grid key `key`, by the name of each built-in method that has it."""
    return {
        name: method.setting_type.default(key)
        for name, method in METHODS.items()
        if key in method.setting_type.grid_keys()
    }


def key_choices(key: str) -> list[Any]:
    """The values that the built-in methods allow for `key`. It is empty if they don't list them."""
    if key == "method":
        return list(METHODS)
    literals = [each for each in _declared_types(key) if get_origin(each) is Literal]
    return [choice for literal in literals for choice in get_args(literal)]


def key_type(key: str) -> type:
    """Whether the values of `key`, a built-in method's key, are of the type str, int, float or bool."""
    choices = key_choices(key)
    return type(choices[0]) if choices else _declared_types(key)[0]


def _declared_types(key: str) -> list[Any]:
    """Each type, other than None, that some built-in method allows for `key`."""
    declared: list[Any] = []
    for name in key_defaults(key):
        hint = get_type_hints(METHODS[name].setting_type)[key]
        declared += get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint]
    return [each for each in dict.fromkeys(declared) if each is not NoneType]
