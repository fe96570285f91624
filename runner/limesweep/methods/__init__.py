"""The ways of explaining a prediction, by name."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

from limesweep.methods.converged import Converged
from limesweep.methods.function import FunctionMethod
from limesweep.methods.lime import Lime
from limesweep.methods.protocol import Method
from limesweep.settings import Setting

METHODS: dict[str, Method] = {"lime": Lime(), "converged": Converged()}

Functions = Mapping[str, Callable[..., Any]]  # users' own methods, by their settings' `method`


def method_named(name: str, functions: Functions | None = None) -> Method:
    """Any name that is not built in is a user's function, which is needed only to check and to prepare."""
    return METHODS.get(name) or FunctionMethod((functions or {}).get(name))


def method_of(setting: Setting) -> Method:
    return method_named(setting.method)


def shared_by(setting: Setting) -> Hashable:
    """Equal for the settings whose jobs of one seed form a stream."""
    return setting.method, method_of(setting).shared(setting)
