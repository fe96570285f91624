"""Users' text: showing it safely, and guessing what was meant."""

from collections.abc import Iterable


def printable(text: str) -> str:
    """With control characters spelled out, so that a name or a value cannot steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def formatted(value: float, form: str) -> str:
    """`format`, but with amounts written out: 2791, where ".3g" gives 2.79e+03."""
    text = format(value, form)
    return f"{value:.0f}" if "e+" in text and abs(value) < 1e15 else text.removesuffix(".")


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    from difflib import get_close_matches

    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = get_close_matches(name.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to follow another, or nothing if no known name is close."""
    return f" Did you mean {close!r}?" if (close := nearest(name, known)) else ""


def listed(names: Iterable[object], most: int = 12) -> str:
    shown = [repr(name) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest
