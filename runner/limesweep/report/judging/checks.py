"""What `check` found: in words, and as it is stored for later reports."""

import json
from dataclasses import asdict, dataclass
from typing import NamedTuple, Self

from limesweep.analysis.faithfulness import Faithfulness
from limesweep.analysis.misled import Misled
from limesweep.analysis.stability import Objection, StabilityReport
from limesweep.analysis.table import Agreement
from limesweep.methods import method_of, setting_from_columns, setting_to_columns
from limesweep.report.judging.evidence import EXACT, SEED_FREE, effect_text, miss_text, objections_text
from limesweep.report.judging.misleading import misled_text
from limesweep.report.phrases import agreement_text, counted
from limesweep.report.verdict import Finding
from limesweep.settings import Setting
from limesweep.store.validation import read_check


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    """The figures of one check. Released databases hold them as JSON, under these names.

    Attributes:
        sweep: The sweep's name.
        setting_id: The id of the setting that was checked.
        setting: That setting.
        k: How many top features were compared.
        target: The mean Jaccard to reach.
        where: The conditions that chose the rows.
        jaccard: The agreement between seeds.
        reference_jaccard: The agreement with the reference.
        objections: Why the setting does not qualify, apart from its faithfulness.
        checked: How many stored explanations were computed again.
        differences: How many of those differed.
        n_rows: On how many rows faithfulness was measured.
        effect: How far the top k move the model.
        random_effect: How far as many random features do.
        difference_low: The lower end of the 95% interval of their difference.
        difference_high: Its upper end.
        is_exact: Whether the setting's explanations are exact.
        is_seed_free: Whether the seed plays no part in them.
        misled: How many of them mislead, if that could be measured.
        misled_limit: The largest share that may. None in a check by release 0.2, which had no limit.
    """

    sweep: str
    setting_id: int
    setting: Setting
    k: int
    target: float
    where: list[str]
    jaccard: Agreement
    reference_jaccard: Agreement
    objections: list[Objection]
    checked: int = 0
    differences: int = 0
    n_rows: int = 0
    effect: float | None = None
    random_effect: float | None = None
    difference_low: float | None = None
    difference_high: float | None = None
    is_exact: bool = False
    is_seed_free: bool = False
    misled: Misled | None = None
    misled_limit: float | None = None

    @property
    def stable(self) -> bool:
        """Whether the setting qualifies, as `recommend` demands."""
        return not self.objections

    @property
    def verified(self) -> bool:
        """Whether explanations were computed again, and all were the same."""
        return self.checked > 0 and not self.differences

    @property
    def faithful(self) -> bool:
        """Whether its reasons mislead few enough rows, and move the model more than random features do."""
        limit = self.misled_limit
        misleads_few = limit is None or (self.misled is not None and self.misled.share <= limit)
        return misleads_few and (self.difference_low or 0) > 0

    @property
    def finding(self) -> Finding:
        """The outcome, with the evidence for each condition under a caption that says whether it holds."""
        passed = self.stable and self.verified and self.faithful
        rows = f", where {' and '.join(self.where)}" if self.where else ""
        fault = "Not stable" if Objection.UNSTABLE in self.objections else "Not qualified"
        facts = {
            "Stable" if self.stable else fault: self._stability(),
            "Verified" if self.verified else "Not verified": self._verification(),
            "Faithful" if self.faithful else "Not faithful": self._faithfulness(),
        }
        headline = f"{'Passed' if passed else 'Failed'}: {self.setting}, top {self.k}{rows}."
        return Finding(headline, passed=passed, facts=facts)

    def to_json(self) -> str:
        """The text to store."""
        fields = asdict(self)
        fields["setting"] = setting_to_columns(self.setting)
        fields["objections"] = [each.name for each in self.objections]
        return json.dumps(fields)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """The result for which `to_json` gave `text`."""
        fields = json.loads(text)
        fields["jaccard"] = Agreement(*fields["jaccard"])
        fields["reference_jaccard"] = Agreement(*fields["reference_jaccard"])
        fields["setting"] = setting_from_columns(fields["setting"])
        fields["objections"] = [Objection[name] for name in fields["objections"]]
        if fields.get("misled"):
            fields["misled"] = Misled(*fields["misled"])
        return cls(**fields)

    def _stability(self) -> str:
        if self.is_exact:
            return f"its weights are {EXACT}. {objections_text(self.objections)}".rstrip()
        if self.is_seed_free:
            return f"its weights are {SEED_FREE}. {objections_text(self.objections)}".rstrip()
        if self.jaccard.mean is None:
            return "no row has two explanations to compare."
        reach = "does not reach" if Objection.UNSTABLE in self.objections else "reaches"
        agreement = (
            f"its seeds agree at {agreement_text(self.jaccard)}; the interval {reach} {self.target:g}."
        )
        if Objection.MISSES_TRUTH in self.objections and Objection.UNSTABLE not in self.objections:
            miss = miss_text(self.reference_jaccard, self.target)
            agreement += f" It misses the top {self.k} of lime's limit too often: {miss}."
        return f"{agreement} {objections_text(self.objections)}".rstrip()

    def _verification(self) -> str:
        oracle = method_of(self.setting).oracle
        again = f"again by {oracle}" if oracle else "again"
        outcome = f"{self.differences:,} differed" if self.differences else "none differed"
        return f"of {counted(self.checked, 'stored explanation')} computed {again}, {outcome}."

    def _faithfulness(self) -> str:
        if self.effect is None or self.random_effect is None:
            return "it has no list whose effect could be measured."
        effects = Faithfulness(
            sweep=self.sweep,
            setting_id=self.setting_id,
            setting=self.setting,
            k=self.k,
            n_rows=self.n_rows,
            effect=self.effect,
            random_effect=self.random_effect,
            difference_low=self.difference_low,
            difference_high=self.difference_high,
        )
        moves = effect_text(effects)
        if self.misled_limit is None:
            return f"{moves}."
        misled = "how many rows it misleads could not be measured"
        if self.misled:
            misled = misled_text(self.misled, self.misled_limit, self.k, self.setting)
        return f"{misled}. O{moves[1:]}."


class LatestCheck(NamedTuple):
    """The check that is stored for a sweep.

    Attributes:
        check: What it found.
        checked_at: When, in seconds since 1970.
        outdated: Why it no longer speaks for the sweep, or None if it does.
    """

    check: CheckResult
    checked_at: float
    outdated: str | None


def latest_check(report: StabilityReport) -> LatestCheck | None:
    """The check that is stored for the sweep of `report`, if there is one."""
    stored = report.database.read(read_check, report.sweep.id)
    if stored is None:
        return None
    check, outdated = CheckResult.from_json(stored.result), None
    if report.sweep.in_use_setting_id not in (None, check.setting_id):
        outdated = "another setting is in use"
    elif stored.revision != report.sweep.revision:
        outdated = "settings, seeds or rows were added"
    elif Objection.INCOMPLETE in check.objections and check.setting_id not in report.summary.unfinished:
        outdated = "its jobs were finished"
    elif check.misled_limit is None:
        outdated = "it did not count the rows that are misled"
    elif _has_moved(check, report):
        outdated = "its pairs of seeds or its chosen rows are others"
    return LatestCheck(check, stored.checked_at, outdated)


def _has_moved(check: CheckResult, report: StabilityReport) -> bool:
    """Whether the report asks the check's question, and finds another Jaccard."""
    if (check.k, check.where) != (report.k, list(report.where)) or report.in_use is None:
        return False
    return abs((check.jaccard.mean or 0) - (report.in_use.jaccard.mean or 0)) > 1e-9
