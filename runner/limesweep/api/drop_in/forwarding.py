"""Finding the model's method behind a function such as `lambda x: model.predict_proba(x)`."""

import dis
import inspect
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

_BOOKKEEPING = ("RESUME", "COPY_FREE_VARS", "PRECALL", "NOP")


def forwarded_to(function: Any) -> Any:
    """The bound method to which `function` hands its argument, if it does nothing else. Otherwise itself."""
    names = _owner_and_method(function.__code__) if isinstance(function, FunctionType) else None
    if names is None:
        return function
    owner, method = names
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    found = cells[owner].cell_contents if owner in cells else function.__globals__.get(owner)
    bound = getattr(found, method, None)
    return bound if inspect.ismethod(bound) else function


@lru_cache(64)
def _owner_and_method(code: CodeType) -> tuple[str, str] | None:
    """The two names, if the instructions of `code` are exactly `return owner.method(argument)`."""
    steps = [(each.opname, each.argval) for each in dis.get_instructions(code)]
    match [step for step in steps if step[0] not in _BOOKKEEPING]:
        case [
            ("LOAD_GLOBAL" | "LOAD_DEREF", owner),
            ("LOAD_METHOD" | "LOAD_ATTR", method),
            ("LOAD_FAST" | "LOAD_FAST_BORROW", argument),
            ("CALL", 1),
            ("RETURN_VALUE", _),
        ] if code.co_varnames[: code.co_argcount] == (argument,):
            return owner, method
    return None
