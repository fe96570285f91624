"""Pieces of the messages about bad input."""

import warnings
from collections.abc import Iterable

from limesweep.errors import LimesweepWarning


def listed(names: Iterable[object], most: int = 12) -> str:
    shown = [repr(name) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def warn(message: str) -> None:
    warnings.warn(message, LimesweepWarning, stacklevel=2)
