"""The stability table: the setting_stability view for any slice of a sweep, with intervals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from limesweep.analysis import intervals
from limesweep.analysis.grid import setting_columns
from limesweep.analysis.measures import MEASURES, Totals, all_pairs, by_pair, by_row
from limesweep.analysis.question import at_most, is_trivial
from limesweep.records import Floats, Quality
from limesweep.settings import LIME_KEYS, METHOD_KEYS, Setting
from limesweep.store.db.connection import Database
from limesweep.store.queries.lists import NOT_DONE, Fits, Lists, read_fits, read_lists
from limesweep.store.queries.slices import Slice
from limesweep.store.queries.summary import SweepSummary

# Columns keep their places between releases, so the methods' keys and those of options come after these.
COLUMNS = (
    *("sweep", "setting_id", *LIME_KEYS, "k", "n_pairs", "n_rows_min"),
    *("jaccard_mean", "jaccard_low", "jaccard_high", "jaccard_min"),
    *("top1_mean", "top1_low", "top1_high", "top1_min"),
    *("reference_jaccard", "reference_jaccard_low", "reference_jaccard_high"),
    *("reference_top1", "reference_top1_low", "reference_top1_high"),
    *("r2_mean", "neighbour_mass_mean", "starved_share", "empty_share", "complete"),
)
_USUAL_MEASURES = ("jaccard", "top1")
_FEW_SEEDS = 20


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
    group: str | None = None
    gap: Gap | None = None  # None also for a group that is too small to judge
    groups: tuple["Stability", ...] = ()  # the same setting on each group of these rows

    @property
    def jaccard(self) -> Agreement:
        return self.measures["jaccard"]

    @property
    def top1(self) -> Agreement:
        return self.measures["top1"]

    def columns(self) -> dict[str, Any]:
        """As users get it, in a DataFrame, CSV or JSON."""
        values = vars(self) | setting_columns(self.setting)
        for name in ("reference_jaccard", "reference_top1"):
            values |= dict(zip((name, f"{name}_low", f"{name}_high"), values[name], strict=False))
        for name, agreement in self.measures.items():
            values |= {f"{name}_{part}": value for part, value in agreement._asdict().items()}
        values["gap_low"], values["gap_high"] = self.gap or (None, None)
        grouped = self.group is not None
        names = [*COLUMNS, *["group"] * grouped, *METHOD_KEYS, *["gap_low", "gap_high"] * grouped]
        names += [f"{name}_{part}" for name in self.measures for part in Agreement._fields]
        return {name: values[name] for name in names}


def measure_settings(
    database: Database, summary: SweepSummary, chosen: Slice, k: int, measure: str = "jaccard"
) -> list[Stability]:
    """A line for each of the chosen settings, with its groups."""
    names, positions = (
        list(dict.fromkeys((*_USUAL_MEASURES, measure))),
        chosen.positions or range(summary.sweep.n_rows),
    )
    series = [summary.series[key] for key in chosen.settings]
    weights = MEASURES[measure].needs_weights
    reference = None
    if summary.reference:
        [reference] = read_lists(database, [[summary.reference.series_id]], positions, k)

    def part(rows: Sequence[int]) -> Iterator[tuple[Fits, Lists]]:
        """What each setting's line needs besides its lists."""
        sample = at_most(rows, intervals.MOST_INDEPENDENT_ROWS)
        weighed = read_lists(database, series, sample, k + 1, weights=True)
        return zip(read_fits(database, series, rows), weighed, strict=True)

    groups = chosen.groups
    ascending = np.asarray(positions)
    places = [np.searchsorted(ascending, rows) for _, rows in groups]
    table = []
    for key, lists, whole, *parts in zip(
        chosen.settings,
        read_lists(database, series, positions, k, weights=weights),
        part(positions),
        *(part(rows) for _, rows in groups),
        strict=True,
    ):
        totals = by_pair(lists, summary.pairs, names)
        line, lines = _line(summary, key, lists, totals, reference, *whole), []
        scores = by_row(lists, summary.pairs).means() if groups else np.empty(0)
        # With two groups, each one's gap is the other's.
        n_judged = sum(len(rows) >= intervals.FEWEST_GROUP_ROWS for rows in places) if len(groups) > 2 else 1
        for (label, _), rows, details in zip(groups, places, parts, strict=True):
            own = lists.part(rows=rows)
            inside = by_pair(own, summary.pairs, names)
            outside = Totals(
                totals.counts - inside.counts, {"jaccard": totals.sums["jaccard"] - inside.sums["jaccard"]}
            )
            gap = intervals.gap_interval(
                scores[rows],
                np.delete(scores, rows),
                summary.pairs,
                inside.means() - outside.means(),
                n_judged,
            )
            group = _line(summary, key, own, inside, reference and reference.part(rows=rows), *details)
            lines.append(replace(group, group=label, gap=gap and Gap(*gap)))
        table.append(replace(line, groups=tuple(lines)))
    return table


def agreements(
    summary: SweepSummary, lists: Lists, totals: Totals, swaps: dict[str, float]
) -> dict[str, Agreement]:
    """Each measure of `totals`, which are those of the sweep's pairs."""
    k, n_seeds, pairs = len(lists.features), len(summary.seeds), summary.pairs
    designs = [(pairs, totals)]
    if n_seeds <= _FEW_SEEDS and 1 < len(pairs) < n_seeds * (n_seeds - 1) // 2:
        # A few pairs can be alike by luck. The pairs that were not asked for show that they are.
        designs.append((all_pairs(n_seeds), by_pair(lists, all_pairs(n_seeds), list(totals.sums))))
    found = {}
    for name in totals.sums:
        n_rows = None if MEASURES[name].is_continuous else int(totals.counts.min(initial=lists.quality.size))
        rest = (n_rows, 1 if name == "top1" else k, swaps.get(name, 0.0))
        ends = [intervals.pairs_interval(design, each.means(name), *rest) for design, each in designs]
        widest = ends[0] and (min(each[0] for each in ends if each), max(each[1] for each in ends if each))
        found[name] = _agreement(totals.means(name), widest)
    return found


def _line(
    summary: SweepSummary,
    setting_id: int,
    lists: Lists,
    totals: Totals,
    reference: Lists | None,
    fits: Fits,
    sample: Lists,
) -> Stability:
    sweep, setting, k = summary.sweep, summary.settings[setting_id], len(lists.features)
    # Only lime can give each row random numbers of its own.
    rows_share_numbers = setting.method != "lime" or sweep.seeding == "per_row"
    depths = {name: 1 if name == "top1" else k for name in totals.sums if not MEASURES[name].is_continuous}
    swaps = {
        name: intervals.shared_swaps(sample, depth)
        for name, depth in depths.items()
        if rows_share_numbers and not is_trivial(sweep, depth)
    }
    against = dict(zip(_USUAL_MEASURES, repeat(Agreement())))
    if reference and summary.reference and summary.reference.against and summary.reference.judges(setting):
        pairs = np.array([(place, len(summary.seeds)) for place in summary.reference.against])
        compared = by_pair(lists.then(reference), pairs, _USUAL_MEASURES)
        for name in _USUAL_MEASURES:
            means, n_rows = compared.means(name), int(compared.counts.min())
            ends = intervals.reference_interval(means, n_rows, depths[name], swaps.get(name, 0.0))
            against[name] = _agreement(means, ends)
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
        measures=agreements(summary, lists, totals, swaps),
        reference_jaccard=against["jaccard"],
        reference_top1=against["top1"],
        n_explanations=n_done,
        r2_mean=fits.r2_mean,
        neighbour_mass_mean=fits.neighbour_mass_mean,
        starved_share=starved,
        empty_share=empty,
        shortest_list=int(lists.lengths[lists.usable].min()) if lists.usable.any() else None,
        complete=setting_id not in summary.unfinished,
    )


def _agreement(means: Floats, ends: intervals.Interval | None) -> Agreement:
    means = means[~np.isnan(means)]
    return (
        Agreement(float(means.mean()), *(ends or (None, None)), float(means.min()))
        if len(means)
        else Agreement()
    )
