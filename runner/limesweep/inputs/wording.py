"""Pieces of the messages about bad input."""

import difflib
import warnings
from collections.abc import Iterable

from limesweep.errors import LimesweepWarning


def listed(names: Iterable[object], most: int = 12) -> str:
    shown = [repr(name) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def warn(message: str) -> None:
    warnings.warn(message, LimesweepWarning, stacklevel=2)
