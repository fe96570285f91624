"""How a verdict looks in a notebook."""

from html import escape

from limesweep.report.verdict import Finding, Verdict
from limesweep.text import printable

_COLOURS = {True: "#1b7048", False: "#c2570c", None: "#9aa5b1"}
_LEFT = 'style="text-align:left"'


def verdict_html(verdict: Verdict) -> str:
    """A card for each part of `verdict`."""
    cards = []
    if verdict.partial:
        cards.append(_card(verdict.partial))
    cards += map(finding_html, verdict.findings)
    if verdict.cautions:
        cards.append(_card("Cautions", "".join(f"<p>{_text(each)}</p>" for each in verdict.cautions)))
    for caption, code in verdict.code.items():
        cards.append(_card(caption, f'<pre style="margin:1em 0">{escape(code)}</pre>'))
    if verdict.error:
        cards.append(_card(verdict.error, passed=False))
    return "".join(cards)


def finding_html(finding: Finding) -> str:
    """A card for `finding`, whose edge has the colour of its outcome."""
    body = f"<p>{_text(' '.join(finding.details))}</p>" if finding.details else ""
    if finding.facts:
        rows = [
            f"<tr><th {_LEFT}>{_text(caption)}</th><td {_LEFT}>{_text(fact)}</td></tr>"
            for caption, fact in finding.facts.items()
        ]
        body += f"<table>{''.join(rows)}</table>"
    return _card(finding.headline, body, finding.passed)


def without_maths(html: str) -> str:
    """Keep Jupyter from setting what stands between two dollar signs in `html` as a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'


def _card(headline: str, body: str = "", passed: bool | None = None) -> str:
    # It sets no colour of text or background, so that it suits a dark theme too.
    style = f"border-left:4px solid {_COLOURS[passed]};padding:0 1em;max-width:55em"
    return without_maths(f'<div style="{style}"><p><strong>{_text(headline)}</strong></p>{body}</div>')


def _text(words: str) -> str:
    return escape(printable(words))
