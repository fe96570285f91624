"""A study's table: each setting's figures for a data set and a model, pooled over the model's seeds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from statistics import fmean
from typing import Any

from limesweep.analysis.intervals import pooled_interval
from limesweep.analysis.misled import Misled
from limesweep.analysis.question import choose_k
from limesweep.analysis.stability import Objection, StabilityReport, expense, least_misleading
from limesweep.analysis.study_lines import measure_sweeps
from limesweep.analysis.table import Agreement, Stability
from limesweep.errors import InputError
from limesweep.membership import Membership
from limesweep.settings import Setting
from limesweep.store.db.connection import Database
from limesweep.store.queries.slices import SliceError
from limesweep.store.queries.summary import SweepSummary, read_study_summaries
from limesweep.store.queue.status import Counts
from limesweep.store.sweeps import StoredSweep, SweepDeletedError, find_study


@dataclass(frozen=True)
class Pooled:
    """One setting on one data set and model.

    Attributes:
        line: Its figures, pooled over the model's seeds.
        n_sweeps: How many sweeps have explanations under it.
        is_stable: Whether it is exact, or the whole interval of its Jaccard reaches the target.
        misleads: Whether it is known to mislead more rows than the limit allows.
        objections: Why it does not qualify, when pooled or in any one of its sweeps.
        is_unchecked: Whether it tends to a limit with which some sweep did not compare it.
        is_stable_but_wrong: Whether its only fault in some sweep is to miss that limit.
    """

    line: Stability
    n_sweeps: int
    is_stable: bool
    misleads: bool
    objections: frozenset[Objection]
    is_unchecked: bool
    is_stable_but_wrong: bool

    @property
    def setting(self) -> Setting:
        """Its setting."""
        return self.line.setting


@dataclass(frozen=True)
class DataAndModel:
    """One data set and one model.

    Attributes:
        data: The data set's name.
        model: The model's name.
        sweeps: A sweep for each of the model's seeds.
        settings: What each setting comes to.
        misled_limit: The largest share of a setting's explanations that may mislead.
    """

    data: str
    model: str
    sweeps: list[StoredSweep]
    settings: list[Pooled]
    misled_limit: float

    @property
    def name(self) -> str:
        """What a sentence calls it."""
        return f"{self.data}/{self.model}"

    @property
    def score(self) -> float | None:
        """The model's mean held-out score, if it was trained here."""
        return _mean(sweep.score for sweep in self.sweeps)

    @property
    def baseline_score(self) -> float | None:
        """That of a constant guess."""
        return _mean(sweep.baseline_score for sweep in self.sweeps)

    @property
    def score_name(self) -> str | None:
        """The measure of those two."""
        return next((sweep.score_name for sweep in self.sweeps if sweep.score_name), None)

    def price(self, pooled: Pooled) -> tuple[float, ...]:
        """A sort key that is least for the `pooled` setting that is cheapest, as a single sweep has it.

        Once a setting is seen to miss lime's limit, those that were not compared with their own come last.
        """
        return pooled.is_unchecked and self._misses_limit, *expense(pooled.line)

    @cached_property
    def _misses_limit(self) -> bool:
        return any(each.is_stable_but_wrong for each in self.settings)

    @cached_property
    def recommended(self) -> Pooled | None:
        """The cheapest setting that qualifies, among those that mislead few enough rows, or else fewest."""
        qualified = {each.setting: each for each in self.settings if not each.objections}
        lines = least_misleading([each.line for each in qualified.values()], self.misled_limit)
        return min((qualified[line.setting] for line in lines), key=self.price, default=None)

    @cached_property
    def featured(self) -> Pooled | None:
        """The recommended setting, else the steadiest. None without explanations."""
        explained = (each for each in self.settings if each.n_sweeps)
        return self.recommended or max(explained, key=lambda each: each.line.jaccard.mean or 0, default=None)


@dataclass(frozen=True)
class StudyReport:
    """What is known about a study, or a slice of it.

    Attributes:
        name: The study's name.
        sweeps: The report of each sweep that is included. They were all asked the same.
        cells: Each data set and model.
        left_out: The names of the other sweeps, which cannot meet the conditions.
        absent: The names that the study lacks, of each of its data sets with each of its models and seeds.
    """

    name: str
    sweeps: list[StabilityReport]
    cells: list[DataAndModel]
    left_out: list[str]
    absent: list[str]

    @property
    def asked(self) -> StabilityReport:
        """One sweep's report, for the question and the limits that all share."""
        return self.sweeps[0]

    @property
    def lines(self) -> list[Stability]:
        """The figures of each data set, model and setting."""
        return [each.line for cell in self.cells for each in cell.settings]

    @property
    def depths(self) -> list[int]:
        """Each k of the table. By default, a data set with short lists has a smaller one."""
        return sorted({sweep.k for sweep in self.sweeps})

    @property
    def counts(self) -> Counts:
        """The jobs of all the sweeps, by state."""
        return sum((sweep.summary.counts for sweep in self.sweeps), Counts())


def measure_study(database: Database, name: str, k: int | None, **question: Any) -> StudyReport:
    """Measure every setting of every sweep of a study, and pool them.

    Args:
        database: The study's database.
        name: The study's name.
        k: How many features of each list are compared, or None for the default.
        **question: Further arguments of `StabilityReport`.
    """
    summaries = database.read(read_study_summaries, name)
    reports, left_out = [], {}
    for _, group in groupby(summaries, lambda summary: (summary.sweep.data, summary.sweep.model)):
        seeds = list(group)
        depth = _depth(seeds, k)
        for summary in seeds:
            try:
                reports.append(StabilityReport(database, summary, depth, **question))
            except SliceError as error:
                left_out[summary.sweep.name] = str(error)
    if not reports:
        sweep, reason = next(iter(left_out.items()))
        raise InputError(f"no sweep of the study meets the conditions. In {sweep}, {reason}")

    measured = zip(reports, measure_sweeps(reports), strict=True)
    by_cell = groupby(measured, lambda each: (str(each[0].sweep.data), str(each[0].sweep.model)))
    cells = [_cell(data, model, list(sweeps)) for (data, model), sweeps in by_cell]
    if {each.sweep.id for each in reports} - {each.id for each in database.read(find_study, name)}:
        raise SweepDeletedError  # its results would have looked like jobs that are not done
    return StudyReport(
        name, reports, cells, list(left_out), _absent(name, [each.sweep for each in summaries])
    )


def pool(lines: Sequence[Stability]) -> Stability:
    """One line of the `lines` that a setting has under each seed of a model. Each seed counts the same."""
    explained = [line for line in lines if line.n_explanations] or lines
    first = explained[0]
    return replace(
        first,
        measures={name: _agreement([line.measures[name] for line in explained]) for name in first.measures},
        reference_jaccard=_agreement([line.reference_jaccard for line in explained]),
        reference_top1=_agreement([line.reference_top1 for line in explained]),
        n_explanations=sum(line.n_explanations for line in lines),
        starved_share=_mean(line.starved_share for line in lines),
        empty_share=_mean(line.empty_share for line in lines),
        complete=all(line.complete for line in lines),
        is_exact=all(line.is_exact for line in explained),
        misled=_misled([line.misled for line in explained if line.misled]),
    )


def _depth(seeds: list[SweepSummary], k: int | None) -> int:
    """One k for all of a model's seeds, since a sweep that has not begun does not know its lists' length."""
    try:
        return min(choose_k(summary, k) for summary in seeds)
    except InputError as error:
        raise InputError(f"{seeds[0].sweep.data}/{seeds[0].sweep.model}: {error}") from None


def _cell(data: str, model: str, sweeps: list[tuple[StabilityReport, list[Stability]]]) -> DataAndModel:
    by_setting = defaultdict(list)
    for report, lines in sweeps:
        for line in lines:
            by_setting[line.setting].append((report, line))
    settings = [_pooled(each) for each in by_setting.values()]
    return DataAndModel(
        data, model, [report.sweep for report, _ in sweeps], settings, sweeps[0][0].misled_limit
    )


def _pooled(sweeps: list[tuple[StabilityReport, Stability]]) -> Pooled:
    asked, line = sweeps[0][0], pool([line for _, line in sweeps])
    is_stable = line.is_exact or (line.jaccard.low or 0) >= asked.target
    objections = {objection for report, own in sweeps for objection in report.objections(own)}
    return Pooled(
        line=line,
        n_sweeps=sum(own.n_explanations > 0 for _, own in sweeps),
        is_stable=is_stable,
        misleads=asked.misleads(line),
        objections=frozenset(objections if is_stable else {*objections, Objection.UNSTABLE}),
        is_unchecked=any(report.is_unchecked(own) for report, own in sweeps),
        is_stable_but_wrong=any(report.is_stable_but_wrong(own) for report, own in sweeps),
    )


def _agreement(figures: list[Agreement]) -> Agreement:
    means = [each.mean for each in figures if each.mean is not None]
    if not means:
        return Agreement()
    ends = [(each.low, each.high) for each in figures if each.low is not None and each.high is not None]
    low, high = pooled_interval(means, ends) if len(ends) == len(means) else (None, None)
    return Agreement(fmean(means), low, high, min(each.min for each in figures if each.min is not None))


def _misled(figures: list[Misled]) -> Misled | None:
    if not figures:
        return None
    shares = [each.share for each in figures]
    low, high = pooled_interval(shares, [(each.low, each.high) for each in figures])
    return Misled(fmean(shares), low, high, min(each.n_rows for each in figures))


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _absent(study: str, sweeps: list[StoredSweep]) -> list[str]:
    """A model whose training fails leaves no sweep, so only a gap in the grid shows it."""
    data_sets = dict.fromkeys(str(sweep.data) for sweep in sweeps)
    models = dict.fromkeys((str(sweep.model), sweep.model_seed) for sweep in sweeps)
    present = {sweep.name for sweep in sweeps}
    names = (Membership(study, data, *model).sweep for data in data_sets for model in models)
    return [name for name in names if name not in present]
