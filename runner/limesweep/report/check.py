"""The result of `check`: as it is shown, and as it is stored for the report."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Self

from limesweep.analysis.faithfulness import Faithfulness
from limesweep.analysis.stability import Objection
from limesweep.analysis.table import Agreement, Stability
from limesweep.methods import GRID_KEYS, method_of, setting_from_columns, setting_to_columns
from limesweep.report.answer_table import setting_record
from limesweep.report.notebook import card
from limesweep.report.phrases import agreement_text, counted, objections_text, top, wrapped
from limesweep.settings import Setting
from limesweep.text import formatted

_COLUMNS = (
    *("sweep", "setting_id", *GRID_KEYS, "k", "passed", "stable", "verified", "faithful"),
    *("jaccard_mean", "jaccard_low", "jaccard_high", "checked", "differences"),
    *("n_rows", "effect", "random_effect", "difference_low", "difference_high"),
)


@dataclass(frozen=True, repr=False)
class Check:
    """True if the setting is `stable` as `recommend` demands, `verified`, and more `faithful` than chance."""

    sweep: str
    setting_id: int
    setting: Setting
    k: int
    target: float
    where: list[str]
    jaccard: Agreement
    reference_jaccard: Agreement
    objections: list[Objection]  # to its stability
    checked: int  # explanations that were computed again
    differences: int
    n_rows: int  # whose faithfulness was measured
    effect: float | None
    random_effect: float | None
    difference_low: float | None
    difference_high: float | None

    @property
    def stable(self) -> bool:
        return not self.objections

    @property
    def verified(self) -> bool:
        return self.checked > 0 and not self.differences

    @property
    def faithful(self) -> bool:
        return (self.difference_low or 0) > 0

    def __bool__(self) -> bool:
        return self.stable and self.verified and self.faithful

    @property
    def headline(self) -> str:
        rows = f", where {' and '.join(self.where)}" if self.where else ""
        return f"{'Passed' if self else 'Failed'}: {self.setting}, top {self.k}{rows}."

    @property
    def findings(self) -> dict[str, str]:
        """The evidence for each of the three conditions, under a caption that says whether it holds."""
        fault = "Not stable" if Objection.UNSTABLE in self.objections else "Not qualified"
        return {
            "Stable" if self.stable else fault: self._stability(),
            "Verified" if self.verified else "Not verified": self._verification(),
            "Faithful" if self.faithful else "Not faithful": self._faithfulness(),
        }

    def columns(self) -> dict[str, Any]:
        values = vars(self) | setting_record(self.setting) | {"passed": bool(self)}
        values |= {name: getattr(self, name) for name in ("stable", "verified", "faithful")}
        values |= {f"jaccard_{name}": value for name, value in self.jaccard._asdict().items()}
        return {name: values[name] for name in _COLUMNS}

    def to_json(self) -> str:
        return json.dumps(
            asdict(self)
            | {
                "setting": setting_to_columns(self.setting),
                "objections": [each.name for each in self.objections],
            }
        )

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        fields |= {name: Agreement(*fields[name]) for name in ("jaccard", "reference_jaccard")}
        fields["setting"] = setting_from_columns(fields["setting"])
        fields["objections"] = [Objection[name] for name in fields["objections"]]
        return cls(**fields)

    def __repr__(self) -> str:
        return "\n".join(map(wrapped, [self.headline, *(f"{a}: {b}" for a, b in self.findings.items())]))

    def _repr_html_(self) -> str:
        return card(self.headline, passed=bool(self), facts=self.findings)

    def _stability(self) -> str:
        if self.jaccard.mean is None:
            return "no row has two explanations to compare."
        reach = "does not reach" if Objection.UNSTABLE in self.objections else "reaches"
        agreement = (
            f"its seeds agree at {agreement_text(self.jaccard)}; the interval {reach} {self.target:g}."
        )
        if Objection.MISSES_TRUTH in self.objections and Objection.UNSTABLE not in self.objections:
            agreement += f" It misses the true top {self.k} too often: {miss_text(self, self.target)}."
        return f"{agreement} {objections_text(self.objections)}".rstrip()

    def _verification(self) -> str:
        oracle = method_of(self.setting).oracle
        again = f"again by {oracle}" if oracle else "again"
        outcome = f"{self.differences:,} differed" if self.differences else "none differed"
        return f"of {counted(self.checked, 'stored explanation')} computed {again}, {outcome}."

    def _faithfulness(self) -> str:
        if self.effect is None:
            return "it has no list whose effect could be measured."
        return f"{effect_text(self)}."


def miss_text(line: Check | Stability, target: float) -> str:
    agreement = agreement_text(line.reference_jaccard)
    return f"it agrees with the reference at {agreement}, wholly under {target:g}"


def effect_text(line: Check | Faithfulness) -> str:
    effect, random, low, high = (
        None if value is None else formatted(value, ".3g")
        for value in (line.effect, line.random_effect, line.difference_low, line.difference_high)
    )
    ends = "" if low is None else f" (95% interval of the difference {low} to {high})"
    return (
        f"on {counted(line.n_rows, 'row')}, its {top(line.k, line.setting)} move the model by "
        f"{effect} and random features by {random}{ends}"
    )
