"""Keeping users' text as text."""


def printable(text: str) -> str:
    """With control characters spelled out, so that a name or a value cannot steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
