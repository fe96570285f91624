"""The stability table: the setting_stability view for any slice of a sweep, with intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import comb
from typing import NamedTuple

import numpy as np

from limesweep.analysis import intervals
from limesweep.analysis.misled import Misled, misled_shares
from limesweep.analysis.question import at_most, is_trivial
from limesweep.analysis.scoring import Totals, all_pairs, by_pair, by_row
from limesweep.methods import method_of
from limesweep.records import Floats, Ints, Quality
from limesweep.settings import Setting
from limesweep.store.db.connection import Database
from limesweep.store.measures import MEASURES
from limesweep.store.queries.lists import NOT_DONE, Fits, Lists, exact_settings, read_fits, read_lists
from limesweep.store.queries.slices import Slice
from limesweep.store.queries.summary import SweepSummary
from limesweep.store.sweeps import StoredSweep

_FEW_SEEDS = 20


class _Doubt(NamedTuple):
    """The depth at which a measure compares lists, and the chance of a swap there that many rows share."""

    depth: int
    swaps: float


class Agreement(NamedTuple):
    """A measure over pairs of seeds. Each figure is None if it has no value.

    Attributes:
        mean: Its mean over the pairs.
        low: The lower end of the mean's 95% interval.
        high: The upper end.
        min: Its value in the pair that agrees least.
    """

    mean: float | None = None
    low: float | None = None
    high: float | None = None
    min: float | None = None


class Gap(NamedTuple):
    """A 95% interval, over rows and seeds, for a group's mean Jaccard minus that of the other rows.

    Attributes:
        low: Its lower end.
        high: Its upper end.
    """

    low: float
    high: float

    @property
    def differs(self) -> bool:
        """Whether the interval leaves out 0."""
        return self.low > 0 or self.high < 0


@dataclass(frozen=True)
class Stability:
    """How far one setting's seeds agree on the top k of some rows: a line of the stability table.

    Attributes:
        sweep: The sweep's name.
        setting_id: The setting's id.
        setting: The setting.
        k: How many features of each list are compared.
        n_pairs: The pairs of seeds that could be scored.
        n_rows_min: The scored rows of the pair that has the fewest.
        measures: The agreement by "jaccard", "top1" and any other measure that was asked for.
        reference_jaccard: The Jaccard between the seeds and the reference.
        reference_top1: Likewise, how often their first features are the same.
        n_explanations: The explanations that are done.
        r2_mean: The mean R² of their local models.
        neighbour_mass_mean: The mean of their neighbour masses.
        starved_share: The share of them that are starved.
        empty_share: The share of them that are empty.
        shortest_list: The length of the shortest list, up to k.
        complete: Whether all of the setting's jobs are done.
        swaps: How often, at most, a new seed would change the top k of many rows at once.
        is_exact: Whether its method computed every explanation with no samples, and so with no error.
        ignores_seed: Whether several seeds all gave the very same weights, on a sample of the rows.
        misled: How many of its explanations mislead, if a fair sample of the rows has what-ifs.
        group: The label of these rows, if they are a group.
        gap: How the group differs from the other rows, if it is large enough to judge.
        groups: The same setting on each group of these rows.
    """

    sweep: str
    setting_id: int
    setting: Setting
    k: int
    n_pairs: int
    n_rows_min: int | None
    measures: dict[str, Agreement]
    reference_jaccard: Agreement
    reference_top1: Agreement
    n_explanations: int
    r2_mean: float | None
    neighbour_mass_mean: float | None
    starved_share: float | None
    empty_share: float | None
    shortest_list: int | None
    complete: bool
    swaps: float
    is_exact: bool = False
    ignores_seed: bool = False
    misled: Misled | None = None
    group: str | None = None
    gap: Gap | None = None
    groups: tuple["Stability", ...] = ()

    @property
    def uses_seed(self) -> bool:
        """Whether the seed may play a part, so that more seeds would tell more."""
        return not (self.is_exact or (self.ignores_seed and self.jaccard.min == 1))

    @property
    def jaccard(self) -> Agreement:
        """The overlap of the top k between seeds."""
        return self.measures["jaccard"]

    @property
    def top1(self) -> Agreement:
        """How often two seeds have the same first feature."""
        return self.measures["top1"]


class LineResults(NamedTuple):
    """The stored results from which one line of the table is made.

    Attributes:
        lists: The setting's lists for the line's rows, down to rank k.
        reference: The reference's lists for those rows, if the sweep has one.
        fits: How well the setting's local models fit on them.
        sample: The lists of a few of the rows, with weights, down to rank k + 1.
    """

    lists: Lists
    reference: Lists | None
    fits: Fits
    sample: Lists


class _Part(NamedTuple):
    """The rows of one line: their places among the chosen rows, and the positions of a sample of them."""

    places: Ints | slice
    sample: list[int]


def measure_settings(
    database: Database,
    summary: SweepSummary,
    chosen: Slice,
    k: int,
    measure: str = "jaccard",
    n_splits: int = 1,
) -> list[Stability]:
    """Read and score a line for each of the chosen settings, with a line for each of its groups.

    Args:
        database: The sweep's database.
        summary: The sweep's plan.
        chosen: The settings, rows and groups.
        k: How many features of each list are compared.
        measure: A measure to score besides the Jaccard and the top 1.
        n_splits: In how many ways the rows are divided in all, as for `group_gaps`.
    """
    positions = chosen.positions or range(summary.sweep.n_rows)
    ascending = np.asarray(positions)
    group_places = [np.searchsorted(ascending, group.positions) for group in chosen.groups]
    parts = [_Part(slice(None), at_most(positions, intervals.MOST_INDEPENDENT_ROWS))]
    for group, places in zip(chosen.groups, group_places, strict=True):
        parts.append(_Part(places, at_most(group.positions, intervals.MOST_INDEPENDENT_ROWS)))
    sampled = np.unique(np.concatenate([part.sample for part in parts]))

    reference = None
    if summary.reference:
        [reference] = read_lists(database, [[summary.reference.series_id]], positions, k)
    series = [summary.series[key] for key in chosen.settings]
    all_lists = read_lists(database, series, positions, k, weights=MEASURES[measure].needs_weights)
    all_fits = read_fits(database, series, positions, group_places)
    all_samples = read_lists(database, series, sampled.tolist(), k + 1, weights=True)
    all_misled = misled_shares(database, summary, chosen, k)
    exact = exact_among(database, chosen.settings)

    table = []
    for key, lists, fits, samples, misled in zip(
        chosen.settings, all_lists, all_fits, all_samples, all_misled, strict=True
    ):
        lines = []
        for part, its_fits, its_misled in zip(parts, fits, misled, strict=True):
            results = LineResults(
                lists=lists.part(rows=part.places),
                reference=reference.part(rows=part.places) if reference else None,
                fits=its_fits,
                sample=samples.part(rows=np.searchsorted(sampled, part.sample)),
            )
            line = replace(measure_line(summary, key, results, measure), misled=its_misled)
            lines.append(as_exact(line) if key in exact else line)
        whole, *groups = lines
        gaps = group_gaps(lists, summary.pairs, group_places, [line.swaps for line in groups], n_splits)
        labelled = [
            replace(line, group=group.label, gap=gap)
            for line, group, gap in zip(groups, chosen.groups, gaps, strict=True)
        ]
        table.append(replace(whole, groups=tuple(labelled)))
    return table


def measure_line(
    summary: SweepSummary, setting_id: int, results: LineResults, measure: str = "jaccard"
) -> Stability:
    """Score one setting on some rows.

    Args:
        summary: The sweep's plan.
        setting_id: The setting.
        results: What is stored for it on those rows.
        measure: A measure to score besides the Jaccard and the top 1.
    """
    setting, lists = summary.settings[setting_id], results.lists
    doubts = _doubts(summary.sweep, setting, results, measure)
    totals = by_pair(lists, summary.pairs, list(doubts))
    with_reference = {}
    if results.reference and summary.reference and summary.reference.judges(setting):
        with_reference = _with_reference(lists, results.reference, summary.reference.against, doubts)
    n_done = int(np.count_nonzero(lists.quality != NOT_DONE))

    def share(quality: Quality) -> float | None:
        return int(np.count_nonzero(lists.quality == quality)) / n_done if n_done else None

    return Stability(
        sweep=summary.sweep.name,
        setting_id=setting_id,
        setting=setting,
        k=len(lists.features),
        n_pairs=int(np.count_nonzero(totals.counts)),
        n_rows_min=int(totals.counts.min()) if len(totals.counts) else None,
        measures=_between_seeds(lists, summary.pairs, totals, doubts),
        reference_jaccard=with_reference.get("jaccard", Agreement()),
        reference_top1=with_reference.get("top1", Agreement()),
        n_explanations=n_done,
        r2_mean=results.fits.r2_mean,
        neighbour_mass_mean=results.fits.neighbour_mass_mean,
        starved_share=share(Quality.STARVED),
        empty_share=share(Quality.EMPTY),
        shortest_list=int(lists.lengths[lists.usable].min()) if lists.usable.any() else None,
        complete=setting_id not in summary.unfinished,
        swaps=doubts["jaccard"].swaps,
        ignores_seed=_ignores_seed(results.sample),
    )


def group_gaps(
    lists: Lists, pairs: Ints, groups: Sequence[Ints], swaps: Sequence[float] = (), n_splits: int = 1
) -> list[Gap | None]:
    """Each group's gap from the other rows, or None if it is too small. The intervals hold all at once.

    Args:
        lists: One setting's lists.
        pairs: The places of each pair's two seeds in `lists`.
        groups: The places of each group's rows, which divide those of `lists`.
        swaps: Each group's result of `shared_swaps`. By default it is 0.
        n_splits: In how many ways the rows are divided in all. The intervals of all of those hold at once.
    """
    judged = {n: rows for n, rows in enumerate(groups) if len(rows) >= intervals.FEWEST_GROUP_ROWS}
    gaps: list[Gap | None] = [None] * len(groups)
    if not judged:
        return gaps
    scores, whole = by_row(lists, pairs).means(), by_pair(lists, pairs)
    # Of two groups, each one's gap is the other's.
    n_comparisons = n_splits * (1 if len(groups) == 2 else len(judged))
    sizes = np.array([len(rows) for rows in groups])
    falls = np.zeros(len(groups))
    for number, each in enumerate(swaps):
        falls[number] = intervals.fall_from_swaps(each, len(lists.features))
    for number, rows in judged.items():
        inside = by_pair(lists.part(rows=rows), pairs)
        pair_gaps = inside.means() - whole.without(inside).means()
        ends = intervals.gap_interval(scores[rows], np.delete(scores, rows), pairs, pair_gaps, n_comparisons)
        if ends is None:
            continue
        # Either side may be less stable than these seeds happen to show.
        low, high = ends
        gap = (low + high) / 2
        fall = float(falls[number])
        rise = float(np.average(np.delete(falls, number), weights=np.delete(sizes, number)))
        gaps[number] = Gap(max(min(low, gap - fall), -1.0), min(max(high, gap + rise), 1.0))
    return gaps


def exact_among(database: Database, settings: Mapping[int, Setting]) -> set[int]:
    """The ids of those `settings` whose explanations in `database` were all computed with no samples."""
    candidates = [key for key, setting in settings.items() if method_of(setting).has_std_errors]
    return database.read(exact_settings, candidates) if candidates else set()


def as_exact(line: Stability) -> Stability:
    """The `line` of an exact setting. No further seed could disagree, so the intervals have no width."""
    if not line.n_explanations:
        return line
    measures = {name: each._replace(low=each.mean, high=each.mean) for name, each in line.measures.items()}
    return replace(line, is_exact=True, measures=measures, swaps=0.0)


def _ignores_seed(sample: Lists) -> bool:
    assert sample.weights is not None
    same = (sample.weights == sample.weights[:, :1]) & (sample.features == sample.features[:, :1])
    return len(sample.quality) > 1 and bool(sample.weights.any() and same.all())


def _doubts(sweep: StoredSweep, setting: Setting, results: LineResults, measure: str) -> dict[str, _Doubt]:
    """The measures to score, each with what its interval must allow for."""
    k = len(results.lists.features)
    depths = {"jaccard": k, "top1": 1}
    depths.setdefault(measure, k)
    # Only sequential seeding gives each row random numbers of its own.
    rows_share_numbers = not method_of(setting).follows_seeding or sweep.seeding == "per_row"
    doubts = {}
    for name, depth in depths.items():
        can_swap = rows_share_numbers and not is_trivial(sweep, depth) and not MEASURES[name].is_continuous
        doubts[name] = _Doubt(depth, intervals.shared_swaps(results.sample, depth) if can_swap else 0.0)
    return doubts


def _between_seeds(
    lists: Lists, pairs: Ints, totals: Totals, doubts: dict[str, _Doubt]
) -> dict[str, Agreement]:
    """The agreement over `pairs` by each measure, whose scores are in `totals`."""
    n_seeds = len(lists.quality)
    # A few pairs can be alike by luck, which the pairs that were not asked for would show.
    all_totals = None
    if n_seeds <= _FEW_SEEDS and 1 < len(pairs) < comb(n_seeds, 2):
        all_totals = by_pair(lists, all_pairs(n_seeds), list(doubts))
    found = {}
    for name, (depth, swaps) in doubts.items():
        n_rows = None if MEASURES[name].is_continuous else int(totals.counts.min(initial=lists.quality.size))
        ends = intervals.pairs_interval(pairs, totals.means(name), n_rows, depth, swaps)
        if ends and all_totals:
            wider = intervals.pairs_interval(all_pairs(n_seeds), all_totals.means(name), n_rows, depth, swaps)
            if wider:
                ends = min(ends[0], wider[0]), max(ends[1], wider[1])
        found[name] = _agreement(totals.means(name), ends)
    return found


def _with_reference(
    lists: Lists, reference: Lists, seeds: Sequence[int], doubts: dict[str, _Doubt]
) -> dict[str, Agreement]:
    """The agreement of some seeds with the reference, by the Jaccard and the top 1."""
    pairs = np.array([(place, len(lists.quality)) for place in seeds]).reshape(-1, 2)
    totals = by_pair(lists.then(reference), pairs, ("jaccard", "top1"))
    n_rows = int(totals.counts.min(initial=lists.quality.size))
    found = {}
    for name in totals.sums:
        means, (depth, swaps) = totals.means(name), doubts[name]
        found[name] = _agreement(means, intervals.reference_interval(means, n_rows, depth, swaps))
    return found


def _agreement(means: Floats, ends: intervals.Interval | None) -> Agreement:
    means = means[~np.isnan(means)]
    if not len(means):
        return Agreement()
    low, high = ends or (None, None)
    return Agreement(float(means.mean()), low, high, float(means.min()))
