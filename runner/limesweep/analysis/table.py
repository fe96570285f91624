"""The stability table: the setting_stability view for any slice of a sweep, with intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from limesweep.analysis import intervals
from limesweep.analysis.question import at_most, is_trivial
from limesweep.analysis.scoring import Totals, all_pairs, by_pair, by_row
from limesweep.methods import method_of
from limesweep.records import Floats, Ints, Quality
from limesweep.settings import Setting
from limesweep.store.db.connection import Database
from limesweep.store.measures import MEASURES
from limesweep.store.queries.lists import NOT_DONE, Fits, Lists, read_fits, read_lists
from limesweep.store.queries.slices import Slice
from limesweep.store.queries.summary import SweepSummary

_FEW_SEEDS = 20
_Doubts = dict[str, tuple[int, float]]  # for each measure, its depth and the chance of a shared swap there


class Agreement(NamedTuple):
    """A mean over pairs of seeds, its 95% interval and the least pair. Each is None if it has no value."""

    mean: float | None = None
    low: float | None = None
    high: float | None = None
    min: float | None = None


class Gap(NamedTuple):
    """A 95% interval, over rows and seeds, for a group's mean Jaccard minus that of the other rows."""

    low: float
    high: float

    @property
    def differs(self) -> bool:
        return self.low > 0 or self.high < 0


@dataclass(frozen=True)
class Stability:
    """How far one setting's seeds agree on the top k of some rows: a line of the stability table."""

    sweep: str
    setting_id: int
    setting: Setting
    k: int
    n_pairs: int  # that could be scored
    n_rows_min: int | None  # scored, in the pair with the fewest
    measures: dict[str, Agreement]  # jaccard, top1, and any other that was asked for
    reference_jaccard: Agreement
    reference_top1: Agreement
    n_explanations: int
    r2_mean: float | None
    neighbour_mass_mean: float | None
    starved_share: float | None
    empty_share: float | None
    shortest_list: int | None  # up to k
    complete: bool
    swaps: float  # how often, at most, a new seed would change the top k of many rows at once
    group: str | None = None
    gap: Gap | None = None  # None also for a group that is too small to judge
    groups: tuple["Stability", ...] = ()  # the same setting on each group of these rows

    @property
    def jaccard(self) -> Agreement:
        return self.measures["jaccard"]

    @property
    def top1(self) -> Agreement:
        return self.measures["top1"]


class Results(NamedTuple):
    """What one line of the table is made from."""

    lists: Lists  # down to rank k
    reference: Lists | None
    fits: Fits
    sample: Lists  # of a few of the rows, with weights, down to rank k + 1


def measure_settings(
    database: Database,
    summary: SweepSummary,
    chosen: Slice,
    k: int,
    measure: str = "jaccard",
    n_splits: int = 1,
) -> list[Stability]:
    """A line for each of the chosen settings, with its groups, whose gaps are as in `group_gaps`."""
    positions = chosen.positions or range(summary.sweep.n_rows)
    series, reference = [summary.series[key] for key in chosen.settings], None
    if summary.reference:
        [reference] = read_lists(database, [[summary.reference.series_id]], positions, k)

    place_of = np.zeros(positions[-1] + 1, np.int64)
    place_of[np.asarray(positions)] = np.arange(len(positions))
    places = [place_of[group.positions] for group in chosen.groups]
    selections: list[Ints | slice] = [slice(None), *places]
    parts = [positions, *(group.positions for group in chosen.groups)]
    samples = [at_most(rows, intervals.MOST_INDEPENDENT_ROWS) for rows in parts]
    sampled, table = np.unique(np.concatenate(samples)), []
    for key, lists, fits, weighed in zip(
        chosen.settings,
        read_lists(database, series, positions, k, weights=MEASURES[measure].needs_weights),
        read_fits(database, series, positions, places),
        read_lists(database, series, sampled.tolist(), k + 1, weights=True),
        strict=True,
    ):
        lines = []
        for rows, its_fits, sample in zip(selections, fits, samples, strict=True):
            own = (lists.part(rows=rows), reference and reference.part(rows=rows))
            results = Results(*own, its_fits, weighed.part(rows=np.searchsorted(sampled, sample)))
            lines.append(measure_line(summary, key, results, measure))
        gaps = group_gaps(lists, summary.pairs, places, [line.swaps for line in lines[1:]], n_splits)
        groups = zip(lines[1:], chosen.groups, gaps, strict=True)
        labelled = tuple(replace(line, group=group.label, gap=gap) for line, group, gap in groups)
        table.append(replace(lines[0], groups=labelled))
    return table


def measure_line(
    summary: SweepSummary, setting_id: int, results: Results, measure: str = "jaccard"
) -> Stability:
    sweep, setting, lists = summary.sweep, summary.settings[setting_id], results.lists
    k = len(lists.features)
    depths = {"jaccard": k, "top1": 1} | ({} if measure == "top1" else {measure: k})
    # Only lime can give each row random numbers of its own.
    rows_share_numbers = not method_of(setting).follows_seeding or sweep.seeding == "per_row"
    doubts = {}
    for name, depth in depths.items():
        can_swap = rows_share_numbers and not is_trivial(sweep, depth) and not MEASURES[name].is_continuous
        doubts[name] = (depth, intervals.shared_swaps(results.sample, depth) if can_swap else 0.0)

    totals = by_pair(lists, summary.pairs, list(depths))
    with_reference = [Agreement(), Agreement()]
    if results.reference and summary.reference and summary.reference.judges(setting):
        with_reference = _with_reference(lists, results.reference, summary.reference.against, doubts)
    n_done = int(np.count_nonzero(lists.quality != NOT_DONE))
    starved, empty = (
        int(np.count_nonzero(lists.quality == quality)) / n_done if n_done else None
        for quality in (Quality.STARVED, Quality.EMPTY)
    )
    return Stability(
        sweep=sweep.name,
        setting_id=setting_id,
        setting=setting,
        k=k,
        n_pairs=int(np.count_nonzero(totals.counts)),
        n_rows_min=int(totals.counts.min()) if len(totals.counts) else None,
        measures=_between_seeds(lists, summary.pairs, totals, doubts),
        reference_jaccard=with_reference[0],
        reference_top1=with_reference[1],
        n_explanations=n_done,
        r2_mean=results.fits.r2_mean,
        neighbour_mass_mean=results.fits.neighbour_mass_mean,
        starved_share=starved,
        empty_share=empty,
        shortest_list=int(lists.lengths[lists.usable].min()) if lists.usable.any() else None,
        complete=setting_id not in summary.unfinished,
        swaps=doubts["jaccard"][1],
    )


def group_gaps(
    lists: Lists, pairs: Ints, groups: Sequence[Ints], swaps: Sequence[float] = (), n_splits: int = 1
) -> list[Gap | None]:
    """`groups` divide the rows of `lists`, and each has its `swaps`.

    The intervals hold all at once, together with those of the other splits if there are `n_splits` in all.
    """
    judged = {n: rows for n, rows in enumerate(groups) if len(rows) >= intervals.FEWEST_GROUP_ROWS}
    gaps: list[Gap | None] = [None] * len(groups)
    if not judged:
        return gaps
    scores, whole = by_row(lists, pairs).means(), by_pair(lists, pairs)
    # Of two groups, each one's gap is the other's.
    n_comparisons = n_splits * (1 if len(groups) == 2 else len(judged))
    sizes = np.array([len(rows) for rows in groups])
    falls = np.array([intervals.fall_from_swaps(each, len(lists.features)) for each in swaps] or 0 * sizes)
    for number, rows in judged.items():
        inside = by_pair(lists.part(rows=rows), pairs)
        outside = Totals(
            whole.counts - inside.counts, {"jaccard": whole.sums["jaccard"] - inside.sums["jaccard"]}
        )
        sides = (scores[rows], np.delete(scores, rows))
        if ends := intervals.gap_interval(*sides, pairs, inside.means() - outside.means(), n_comparisons):
            # Either side may be less stable than these seeds happen to show.
            gap, others = sum(ends) / 2, np.arange(len(groups)) != number
            rise = float(np.average(falls[others], weights=sizes[others]))
            low, high = min(ends[0], gap - float(falls[number])), max(ends[1], gap + rise)
            gaps[number] = Gap(max(low, -1.0), min(high, 1.0))
    return gaps


def _between_seeds(lists: Lists, pairs: Ints, totals: Totals, doubts: _Doubts) -> dict[str, Agreement]:
    n_seeds, designs = len(lists.quality), [(pairs, totals)]
    if n_seeds <= _FEW_SEEDS and 1 < len(pairs) < n_seeds * (n_seeds - 1) // 2:
        # A few pairs can be alike by luck, which the pairs that were not asked for would show.
        designs.append((all_pairs(n_seeds), by_pair(lists, all_pairs(n_seeds), list(doubts))))
    found = {}
    for name, doubt in doubts.items():
        n_rows = None if MEASURES[name].is_continuous else int(totals.counts.min(initial=lists.quality.size))
        ends = [
            intervals.pairs_interval(design, each.means(name), n_rows, *doubt) for design, each in designs
        ]
        lows, highs = zip(*filter(None, ends), strict=True) if ends[0] else ((), ())
        found[name] = _agreement(totals.means(name), ends[0] and (min(lows), max(highs)))
    return found


def _with_reference(lists: Lists, reference: Lists, seeds: Sequence[int], doubts: _Doubts) -> list[Agreement]:
    """The Jaccard and the top 1."""
    pairs = np.array([(place, len(lists.quality)) for place in seeds]).reshape(-1, 2)
    totals = by_pair(lists.then(reference), pairs, ("jaccard", "top1"))
    n_rows = int(totals.counts.min(initial=lists.quality.size))
    return [
        _agreement(
            totals.means(name), intervals.reference_interval(totals.means(name), n_rows, *doubts[name])
        )
        for name in totals.sums
    ]


def _agreement(means: Floats, ends: intervals.Interval | None) -> Agreement:
    means, (low, high) = means[~np.isnan(means)], ends or (None, None)
    return Agreement(float(means.mean()), low, high, float(means.min())) if len(means) else Agreement()
