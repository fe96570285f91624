"""Users' text: showing it safely, and guessing what was meant."""

import re
from collections.abc import Iterable


def printable(text: str) -> str:
    """Return the text with its control characters spelled out, so that it cannot steer a terminal.

    Args:
        text: A user's name or value.
    """
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def formatted(value: float, form: str) -> str:
    """Format a number, but write amounts out: 2791, where ".3g" gives 2.79e+03.

    Args:
        value: The number.
        form: A format specification, as `format` takes it.
    """
    text = format(value, form)
    if "e+" in text and abs(value) < 1e15:
        return f"{value:.0f}"
    return text.removesuffix(".")


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Return the known name that is most like `name` in any letter case, or None if none is close.

    Args:
        name: What the user wrote.
        known: The names that would be right.
        cutoff: The least likeness that counts as close, from 0 to 1.
    """
    from difflib import get_close_matches

    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = get_close_matches(name.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return a suggestion to append to a sentence, or "" if no known name is close.

    Args:
        name: What the user wrote.
        known: The names that would be right.
    """
    close = nearest(name, known)
    return f" Did you mean {close!r}?" if close else ""


def listed(names: Iterable[object], most: int = 12) -> str:
    """Return names for a message: quoted, and separated by commas.

    Args:
        names: The names or values.
        most: How many to show. The rest are counted.
    """
    shown = [repr(name) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def is_one_line(name: str) -> bool:
    """Whether `name` is one line of printable text, as a sweep's name must be."""
    return bool(name.strip()) and not re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", name)
