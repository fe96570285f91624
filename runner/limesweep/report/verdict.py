"""What an answer comes to, in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from limesweep.report.phrases import wrapped


@dataclass(frozen=True)
class Finding:
    """One statement, with its evidence.

    Attributes:
        headline: The statement.
        details: The sentences that support it.
        passed: Whether it is good news, or None if it is neither or that cannot be told.
        facts: Further evidence, under captions.
    """

    headline: str
    details: Sequence[str] = ()
    passed: bool | None = None
    facts: Mapping[str, str] = field(default_factory=dict)

    @property
    def sentences(self) -> list[str]:
        """The headline and all of its evidence."""
        return [self.headline, *self.details, *(f"{caption}: {fact}" for caption, fact in self.facts.items())]


@dataclass(frozen=True)
class Verdict:
    """The words of an answer.

    Attributes:
        findings: The statements, the most important first.
        partial: A notice that the results are partial, if they are.
        cautions: What else the reader should know.
        code: Python to paste, under captions.
        error: Why the answer is a failure, if a command should end with that as its error.
    """

    findings: Sequence[Finding] = ()
    partial: str | None = None
    cautions: Sequence[str] = ()
    code: Mapping[str, str] = field(default_factory=dict)
    error: str | None = None

    @property
    def paragraphs(self) -> list[list[str]]:
        """The sentences of the notice, of each finding and of the cautions."""
        paragraphs = [finding.sentences for finding in self.findings]
        if self.partial:
            paragraphs.insert(0, [self.partial])
        if self.cautions:
            paragraphs.append(list(self.cautions))
        return paragraphs

    def text(self) -> str:
        """The paragraphs and the code, to fit a terminal."""
        blocks = ["\n".join(map(wrapped, paragraph)) for paragraph in self.paragraphs]
        blocks += [f"# {caption}:\n{code.rstrip()}" for caption, code in self.code.items()]
        return "\n\n".join(blocks)

    def __str__(self) -> str:
        return f"{self.text()}\n\n{self.error or ''}".strip()
