"""How a verdict looks in HTML: in a notebook, and on a page."""

import re
from html import escape

from limesweep.report.verdict import Finding, Verdict
from limesweep.text import printable

_COLOURS = {True: "#1b7048", False: "#c2570c", None: "#9aa5b1"}
_CODE = re.compile(r"`(limesweep [^`]+|[a-z_]+)`")  # a command or a key, as verdicts quote them


def verdict_html(verdict: Verdict) -> str:
    """A card for each part of `verdict`."""
    cards = []
    if verdict.partial:
        cards.append(_card(verdict.partial))
    cards += map(finding_html, verdict.findings)
    if verdict.cautions:
        cards.append(finding_html(Finding("Cautions", verdict.cautions)))
    for caption, code in verdict.code.items():
        cards.append(_card(caption, f'<pre style="margin:1em 0">{escape(code)}</pre>'))
    if verdict.error:
        cards.append(_card(verdict.error, passed=False))
    return "".join(cards)


def finding_html(finding: Finding) -> str:
    """A card for `finding`, whose edge has the colour of its outcome."""
    items = [words_html(each) for each in finding.details]
    items += [
        f"<strong>{words_html(name)}:</strong> {words_html(fact)}" for name, fact in finding.facts.items()
    ]
    body = "".join(f"<li>{item}</li>" for item in items)
    return _card(finding.headline, f"<ul>{body}</ul>" if body else "", finding.passed)


def words_html(words: str) -> str:
    """A verdict's `words`, in which nothing is markup but the backticks around a command or a key."""
    return _CODE.sub(r"<code>\1</code>", escape(printable(words)))


def without_maths(html: str) -> str:
    """Keep Jupyter from setting what stands between two dollar signs in `html` as a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto">{html}</div>'


def _card(headline: str, body: str = "", passed: bool | None = None) -> str:
    # It sets no colour of text or background, so that it suits a dark theme too.
    style = f"border-left:4px solid {_COLOURS[passed]};padding:0 1em;max-width:55em"
    headline = f"<p><strong>{words_html(headline)}</strong></p>"
    return without_maths(f'<div class="finding" style="{style}">{headline}{body}</div>')
