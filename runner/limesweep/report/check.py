"""The result of `check`: as it is shown, and as it is stored for the report."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Self

from limesweep.analysis.grid import setting_columns
from limesweep.analysis.stability import FEWEST_SEEDS, Objection
from limesweep.analysis.table import Agreement
from limesweep.report.phrases import agreement_text, counted, joined, wrapped
from limesweep.report.verdict import OBJECTIONS
from limesweep.settings import Setting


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
    def findings(self) -> dict[str, tuple[bool, str]]:
        """Each of the three conditions: whether it holds, and the evidence."""
        return {
            "Stable": (self.stable, self._stability()),
            "Verified": (self.verified, self._verification()),
            "Faithful": (self.faithful, self._faithfulness()),
        }

    def columns(self) -> dict[str, Any]:
        names = (
            "checked",
            "differences",
            "n_rows",
            "effect",
            "random_effect",
            "difference_low",
            "difference_high",
        )
        return {
            **{
                "sweep": self.sweep,
                "setting_id": self.setting_id,
                **setting_columns(self.setting),
                "k": self.k,
            },
            **{
                "passed": bool(self),
                "stable": self.stable,
                "verified": self.verified,
                "faithful": self.faithful,
            },
            **{f"jaccard_{name}": getattr(self.jaccard, name) for name in ("mean", "low", "high")},
            **{name: getattr(self, name) for name in names},
        }

    def to_json(self) -> str:
        return json.dumps(asdict(self) | {"objections": [each.name for each in self.objections]})

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        fields["setting"], fields["jaccard"] = Setting(**fields["setting"]), Agreement(*fields["jaccard"])
        fields["objections"] = [Objection[name] for name in fields["objections"]]
        return cls(**fields)

    def __repr__(self) -> str:
        lines = [
            f"{name if holds else f'Not {name.lower()}'}: {evidence}"
            for name, (holds, evidence) in self.findings.items()
        ]
        return "\n".join(map(wrapped, [self.headline, *lines]))

    def _stability(self) -> str:
        if self.jaccard.mean is None:
            return "no row has two explanations to compare."
        words = OBJECTIONS | {
            Objection.FEW_SEEDS: f"has fewer than {FEWEST_SEEDS} seeds in pairs",
        }
        others = [words[each] for each in self.objections if each in words and each != Objection.UNSTABLE]
        reach = "does not reach" if Objection.UNSTABLE in self.objections else "reaches"
        but = f" It {joined(others)}." if others else ""
        return (
            f"its seeds agree at {agreement_text(self.jaccard)}; the interval {reach} {self.target:g}.{but}"
        )

    def _verification(self) -> str:
        again = "by stock lime" if self.setting.method == "lime" else "again"
        outcome = f"{self.differences:,} differ" if self.differences else "none differs"
        return f"of {counted(self.checked, 'stored explanation')} computed {again}, {outcome}."

    def _faithfulness(self) -> str:
        if self.effect is None:
            return "it has no list whose effect could be measured."
        ends = (
            f" The difference is {self.difference_low:.3g} to {self.difference_high:.3g}."
            if self.n_rows > 1
            else ""
        )
        return (
            f"on {counted(self.n_rows, 'row')}, its top {self.k} move the model by {self.effect:.3g}, "
            f"and random features by {self.random_effect:.3g}.{ends}"
        )
