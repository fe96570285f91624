"""The answer of `verify`: which stored explanations differ when they are computed again."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from limesweep.methods import METHODS, method_of
from limesweep.report.answer_table import tabulate
from limesweep.report.decision import Decision
from limesweep.report.phrases import counted
from limesweep.report.verdict import Finding, Verdict
from limesweep.settings import Setting


@dataclass(frozen=True, kw_only=True, repr=False)
class Verification(Decision):
    """An answer that is true if no explanation differs, unless all are outdated and none was checked.

    Attributes:
        checked: How many explanations were computed again.
        differences: The `setting_id`, `seed`, `row_id` and `difference` of each one that differs.
        outdated: How many others are not counted, since a later version of their method has changed them.
    """

    checked: int
    differences: list[dict[str, Any]]
    outdated: int


def verification_answer(
    checked: int,
    differences: Sequence[Mapping[str, Any]],
    outdated: int,
    settings: Iterable[Setting],
    cause: str | None = None,
) -> Verification:
    """A row for each explanation that differs.

    Args:
        checked: How many explanations were computed again.
        differences: Those that differ.
        outdated: How many others a later version of their method has changed.
        settings: The settings from which they were drawn.
        cause: Why those are outdated, if it is not the method's version.
    """
    oracles = {method_of(setting).oracle for setting in settings}
    if len(oracles) == 1 and None not in oracles:
        [oracle] = oracles
        same, differ = f"the same as {oracle}'s", f"differ from {oracle}'s"
    else:
        uses = [f"by {method.oracle}, for {name}" for name, method in METHODS.items() if method.oracle]
        again = f"when computed again ({'; '.join(uses)})"
        same, differ = f"the same {again}", f"differ {again}"
    table = tabulate(("setting_id", "seed", "row_id", "difference"), differences)
    cautions = [cause or outdated_notice(outdated)] if outdated else []
    if differences:
        verdict = Verdict(
            cautions=cautions, error=f"{len(differences):,} of {checked:,} explanations {differ}"
        )
    elif outdated and not checked:
        verdict = Verdict(cautions=cautions, error="no explanation could be checked, since they are outdated")
    else:
        all_same = Finding(f"All {checked:,} explanations checked are {same}.", passed=True)
        verdict = Verdict([all_same], cautions=cautions)
    return Verification(
        table=table,
        verdict=verdict,
        layout=[table if differences else verdict],
        passed=verdict.error is None,
        checked=checked,
        differences=table.records(),
        outdated=outdated,
    )


def outdated_notice(count: int) -> str:
    """What to say of this `count` of stored explanations, which their method's present version changes."""
    return (
        f"A later version of the method has changed {counted(count, 'stored explanation')}. "
        "That is no damage, but run the sweep under another name to get the present results."
    )
