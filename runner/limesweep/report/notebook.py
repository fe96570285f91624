"""How an answer looks in a notebook."""

from collections.abc import Mapping, Sequence
from html import escape

from limesweep.text import printable

_COLOURS = {True: "#1b7048", False: "#c2570c", None: "#9aa5b1"}


def card(
    headline: str,
    sentences: Sequence[str] = (),
    *,
    passed: bool | None = None,
    facts: Mapping[str, str] | None = None,
    code: Sequence[str] = (),
) -> str:
    """It sets no colour of text or background, so that it suits a dark theme too."""

    def text(words: str) -> str:
        return escape(printable(words))

    parts = [f"<p><strong>{text(headline)}</strong></p>", *(f"<p>{text(each)}</p>" for each in sentences)]
    if facts:
        left = 'style="text-align:left"'
        rows = (f"<tr><th {left}>{text(a)}</th><td {left}>{text(b)}</td></tr>" for a, b in facts.items())
        parts.append(f"<table>{''.join(rows)}</table>")
    parts += [f'<pre style="margin:1em 0">{escape(each)}</pre>' for each in code]
    style = f"border-left:4px solid {_COLOURS[passed]};padding:0 1em;max-width:55em"
    return without_maths(f'<div style="{style}">{"".join(parts)}</div>')


def without_maths(html: str) -> str:
    """Jupyter would set whatever stands between two dollar signs as a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'
