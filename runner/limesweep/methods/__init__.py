"""The ways of explaining a prediction, by name, and their settings as the database holds them."""

import json
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

from limesweep.methods.converged import Converged
from limesweep.methods.function import FunctionMethod
from limesweep.methods.kernel_setting import KernelSetting
from limesweep.methods.lime import Lime
from limesweep.methods.protocol import Method
from limesweep.methods.shapley import Shapley
from limesweep.settings import STORED_KEYS, Setting

METHODS: dict[str, Method[Any]] = {"lime": Lime(), "converged": Converged(), "shapley": Shapley()}
SWEEP_METHOD = "lime"  # of a grid that names none
EXPLAINER_METHOD = "shapley"  # of an Explainer that is given none, and no key that only LIME has

# The keys that have no column of their own. They are stored in `options`, and shown after all other columns.
ADDED_KEYS = tuple(
    dict.fromkeys(
        key for each in METHODS.values() for key in each.setting_type.grid_keys() if key not in STORED_KEYS
    )
)
GRID_KEYS = (*STORED_KEYS, *ADDED_KEYS)

Functions = Mapping[str, Callable[..., Any]]  # users' own methods, by their settings' `method`


def method_named(name: str, functions: Functions | None = None) -> Method[Any]:
    """The method called `name`. Any name that is not built in is a user's function.

    Args:
        name: A setting's `method`.
        functions: The users' functions. They are needed only to check a setting and to prepare for it.
    """
    return METHODS.get(name) or FunctionMethod((functions or {}).get(name))


def explainer_method(keys: Iterable[str]) -> str:
    """The method of an Explainer that is given these grid `keys`, and no method."""
    only_lime = set(METHODS["lime"].setting_type.grid_keys()) - set(Shapley.setting_type.grid_keys())
    return "converged" if only_lime.intersection(keys) else EXPLAINER_METHOD


def method_of(setting: Setting) -> Method[Any]:
    """The method of `setting`, to be asked what it declares."""
    return method_named(setting.method)


def usual_setting() -> Setting:
    """The setting of an empty grid, which has stock lime's defaults."""
    setting: Setting = METHODS[SWEEP_METHOD].setting_type()
    return setting


def shared_by(setting: Setting) -> Hashable:
    """A value that is equal for `setting` and the others that share its stream under each seed."""
    return setting.method, method_of(setting).shared(setting)


def limit_method(name: str) -> str | None:
    """The name of the method that the method `name` tends to as its samples grow, if there is one."""
    return next((other for other, method in METHODS.items() if method.limit_of == name), None)


def is_limit(limit: Setting, setting: Setting) -> bool:
    """Whether `limit` gives the explanation that `setting` tends to as its samples grow."""
    if method_of(limit).limit_of is None:
        return False
    return (
        isinstance(limit, KernelSetting)
        and isinstance(setting, KernelSetting)
        and limit.limit == setting.limit
    )


def setting_to_columns(setting: Setting) -> dict[str, Any]:
    """The value of each of STORED_KEYS for `setting`. Keys with no column go into `options`, as JSON."""
    columns = {key: setting.get(key) for key in STORED_KEYS}
    if added := {key: setting.get(key) for key in setting.grid_keys() if key not in STORED_KEYS}:
        columns["options"] = json.dumps(added, sort_keys=True)
    return columns


def setting_from_columns(columns: Mapping[str, Any]) -> Setting:
    """The setting for which `setting_to_columns` gave `columns`. Further items are ignored."""
    setting_type = method_named(columns["method"]).setting_type
    keys = setting_type.grid_keys()
    values = {key: columns[key] for key in keys if key in STORED_KEYS}
    if "options" not in keys:
        values |= json.loads(columns["options"] or "{}")
    setting: Setting = setting_type(**values)
    return setting
