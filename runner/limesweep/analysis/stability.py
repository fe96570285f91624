"""Judging a sweep's settings: which qualify, which is the cheapest, and whether the one in use passes."""

from collections.abc import Sequence
from enum import Enum, auto
from functools import cached_property

from limesweep.analysis import USUAL_MISLED, USUAL_TARGET
from limesweep.analysis.faithfulness import Faithfulness, stored_faithfulness
from limesweep.analysis.grid import cost, gap_from_defaults, is_wider, width_gap
from limesweep.analysis.question import check_measure, check_misled, check_target, choose_k, is_trivial
from limesweep.analysis.rows import (
    ListSummary,
    RowStability,
    matching_share,
    row_stabilities,
    summarise_lists,
)
from limesweep.analysis.table import Stability, measure_settings
from limesweep.methods import is_limit, limit_method, method_of
from limesweep.methods.bins import SPLIT
from limesweep.store.db.connection import Database
from limesweep.store.queries.lists import Lists, read_lists
from limesweep.store.queries.rows import read_rows
from limesweep.store.queries.slices import choose_slice, whole_slice
from limesweep.store.queries.summary import SweepSummary, features_with_bins, read_summary

FEWEST_SEEDS = 5
_NEARLY_CONSTANT = 0.95  # of the training rows hold one value
_CLEARLY_FEWER = 0.025  # of the rows


class Objection(Enum):
    """Why a setting does not qualify."""

    TRIVIAL = auto()  # k takes in every feature
    FEW_SEEDS = auto()  # fewer than FEWEST_SEEDS are in pairs
    UNSTABLE = auto()  # its interval is not wholly at or above the target
    MISSES_TRUTH = auto()  # its interval of agreement with its own limit is wholly under the target
    INCOMPLETE = auto()
    EMPTY = auto()
    STARVED = auto()
    SHORT_LISTS = auto()  # of fewer than k features, other than by a direction
    TOO_WIDE = auto()
    LOW_R2 = auto()  # or no R² at all, when one is asked for
    NOT_FAITHFUL = auto()  # it was measured, and is not above chance


def expense(line: Stability) -> tuple[float, ...]:
    """A sort key that is least for the `line` whose setting is cheapest, and then nearest to the default."""
    setting = line.setting
    return (
        0 if line.is_exact else cost(setting),
        width_gap(setting),
        is_wider(setting),
        -(line.jaccard.low or 0),
    )


def least_misleading(lines: Sequence[Stability], limit: float) -> list[Stability]:
    """The `lines` that are not known to be over the `limit`, else those that no other clearly beats."""
    shares = [line.misled.share if line.misled else 0 for line in lines]
    least = min(shares, default=0)
    most = limit if least <= limit else least + _CLEARLY_FEWER
    return [line for line, share in zip(lines, shares, strict=True) if share <= most]


class StabilityReport:
    """What is known about a sweep, or a slice of it, at one k. Each part is read when it is first needed.

    Args:
        database: The sweep's database.
        sweep: The sweep's name, None for the only one, or its summary if that has been read.
        k: How many features of each list are compared, or None for the default.
        where: Conditions that choose settings and rows.
        by: The columns or attributes that divide the rows into groups.
        measure: A measure to score besides the Jaccard and the top 1.
        target: The mean Jaccard that a setting's interval must reach.
        r2: The mean R² that a setting must reach, if any.
        allow_wider: Whether a kernel that is wider than lime's default may qualify.
        misled: The largest share of a setting's explanations that may mislead.
    """

    def __init__(
        self,
        database: Database,
        sweep: str | SweepSummary | None,
        k: int | None = None,
        *,
        where: Sequence[str] = (),
        by: str | Sequence[str] | None = None,
        measure: str | None = None,
        target: float = USUAL_TARGET,
        r2: float | None = None,
        allow_wider: bool = False,
        misled: float = USUAL_MISLED,
    ) -> None:
        check_target(target)
        if r2 is not None:
            check_target(r2, "R²")
        check_misled(misled)
        check_measure(measure)
        self.database = database
        self.where = where
        self.measure = measure or "jaccard"
        self.target = target
        self.r2 = r2
        self.allow_wider = allow_wider
        self.misled_limit = float(misled)
        # Read before the results, so that a sweep that finishes meanwhile still counts as partial.
        self.summary = sweep if isinstance(sweep, SweepSummary) else database.read(read_summary, sweep)
        self.sweep = self.summary.sweep
        self.k = choose_k(self.summary, k)
        if self.summary is sweep and not (where or by):  # a study has hundreds, and this needs no query
            self.slice = whole_slice(self.summary.settings)
        else:
            self.slice = database.read(choose_slice, self.sweep, where, by)
        by_names = [by] if isinstance(by, str) else by
        self.by = ", ".join(by_names) if by_names else None
        self.positions = self.slice.positions or range(self.sweep.n_rows)
        self._list_summaries: dict[int, ListSummary] = {}
        self._last_read: dict[int, Lists] = {}

    @property
    def is_grouped(self) -> bool:
        """Whether the rows are divided into groups."""
        return bool(self.slice.groups)

    @cached_property
    def settings(self) -> list[Stability]:
        """A line for each setting that `where` leaves."""
        known = self.summary.settings  # another command may have added some since
        return self._measure([key for key in self.slice.settings if key in known])

    @property
    def table(self) -> list[Stability]:
        """A line for each setting, or for each setting and group."""
        return [line for each in self.settings for line in each.groups or [each]]

    @cached_property
    def in_use(self) -> Stability | None:
        """The line of the setting in production, on the chosen rows, even if `where` leaves it out."""
        key = self.sweep.in_use_setting_id
        if key is None:
            return None
        for line in self.settings:
            if line.setting_id == key:
                return line
        return self.line_of(key)

    def line_of(self, setting_id: int) -> Stability:
        """Measure the setting with `setting_id`, without reading the other settings."""
        return self._measure([setting_id])[0]

    @cached_property
    def faithfulness(self) -> dict[int, Faithfulness]:
        """The stored faithfulness on the chosen rows, by setting id: at k, else at the nearest k."""
        found: dict[int, Faithfulness] = {}
        for k in sorted(self.summary.faithfulness_depths, key=lambda k: (-abs(k - self.k), k)):
            lines = stored_faithfulness(self.database, self.summary, k, self.slice.positions)
            found |= {line.setting_id: line for line in lines}
        return found

    def objections(self, line: Stability) -> list[Objection]:
        """The reasons why the setting of `line` does not qualify. It qualifies if there are none."""
        setting = line.setting
        faithfulness = self.faithfulness.get(line.setting_id)
        shortest = line.shortest_list
        if setting.direction != "any":  # which cuts lists short on purpose
            shortest = setting.usual_length(self.sweep.n_features)
        with_limit = line.reference_jaccard.high
        found = {
            Objection.TRIVIAL: is_trivial(self.sweep, self.k),
            Objection.FEW_SEEDS: self.summary.n_paired_seeds < FEWEST_SEEDS and line.uses_seed,
            Objection.UNSTABLE: (line.jaccard.low or 0) < self.target and line.uses_seed,
            Objection.MISSES_TRUTH: self.has_limit(line)
            and with_limit is not None
            and with_limit < self.target,
            Objection.INCOMPLETE: not line.complete,
            Objection.EMPTY: bool(line.empty_share),
            Objection.STARVED: bool(line.starved_share),
            Objection.SHORT_LISTS: shortest is not None and shortest < self.k,
            Objection.TOO_WIDE: is_wider(setting) and not self.allow_wider,
            Objection.LOW_R2: self.r2 is not None and (line.r2_mean or 0) < self.r2,
            Objection.NOT_FAITHFUL: faithfulness is not None and not faithfulness.above_chance,
        }
        return [objection for objection, holds in found.items() if holds]

    def misleads(self, line: Stability) -> bool:
        """Whether the setting of `line` is known to mislead more rows than the limit allows."""
        return line.misled is not None and line.misled.share > self.misled_limit

    def has_limit(self, line: Stability) -> bool:
        """Whether the sweep's reference is the limit of the very setting of `line`."""
        reference = self.summary.reference
        return reference is not None and is_limit(reference.setting, line.setting)

    def is_unchecked(self, line: Stability) -> bool:
        """Whether the setting of `line` tends to a limit with which it was not compared."""
        return limit_method(line.setting.method) is not None and not self.has_limit(line)

    def is_stable_but_wrong(self, line: Stability) -> bool:
        """Whether the only fault of `line` is to miss the top k of its method's limit."""
        tends_to_limit = limit_method(line.setting.method) is not None
        return tends_to_limit and self.objections(line) == [Objection.MISSES_TRUTH]

    def shortfall(self, line: Stability) -> tuple[object, ...]:
        """A sort key that is least for the `line` that comes nearest to qualifying."""
        objections = set(self.objections(line)) - {Objection.UNSTABLE, Objection.MISSES_TRUTH}
        return (
            line.jaccard.mean is None and not line.is_exact,
            bool(objections & {Objection.EMPTY, Objection.STARVED, Objection.SHORT_LISTS}),
            len(objections),
            -(line.jaccard.low or 0),
            -(line.jaccard.mean or 0),
            gap_from_defaults(line.setting),
        )

    @cached_property
    def stable_but_wrong(self) -> Stability | None:
        """The cheapest setting whose only fault is to miss the top k of its method's limit."""
        wrong = filter(self.is_stable_but_wrong, self.settings)
        return min(wrong, key=lambda each: cost(each.setting), default=None)

    @cached_property
    def recommended(self) -> Stability | None:
        """The cheapest setting that qualifies, among those that mislead few enough rows, or else fewest.

        Once a setting is seen to miss lime's limit, those that were not compared with their own come last.
        """

        def price(line: Stability) -> tuple[float, ...]:
            return self.is_unchecked(line) and self.stable_but_wrong is not None, *expense(line)

        qualified = [each for each in self.settings if not self.objections(each)]
        return min(least_misleading(qualified, self.misled_limit), key=price, default=None)

    @cached_property
    def featured(self) -> Stability | None:
        """The setting to go into: the recommended one, else the nearest miss. None without explanations."""
        explained = (each for each in self.settings if each.n_explanations)
        return self.recommended or min(explained, key=self.shortfall, default=None)

    @cached_property
    def group_setting(self) -> Stability | None:
        """The one setting on whose groups a verdict rests, since each further one adds false alarms.

        It is the one in use unless `where` leaves that out, and else the nearest to lime's defaults.
        """
        scored = [each for each in self.settings if each.jaccard.mean is not None or each.is_exact]
        return min(
            scored, key=lambda each: (each is not self.in_use, gap_from_defaults(each.setting)), default=None
        )

    def read_lists(self, line: Stability) -> Lists:
        """The top k of the chosen rows under the setting of `line`. The latest are kept."""
        key = line.setting_id
        if key not in self._last_read:
            [lists] = read_lists(self.database, [self.summary.series[key]], self.positions, self.k)
            self._last_read = {key: lists}
        return self._last_read[key]

    def lists_of(self, line: Stability) -> ListSummary:
        """What the lists of the setting of `line` have in common."""
        if line.setting_id not in self._list_summaries:
            summary = summarise_lists(self.read_lists(line), complete=line.complete)
            self._list_summaries[line.setting_id] = summary
        return self._list_summaries[line.setting_id]

    def reference_share(self, line: Stability) -> float | None:
        """The share of the explanations of `line` that have exactly the reference's top k."""
        reference = self.summary.reference
        if reference is None or line.reference_jaccard.mean is None:
            return None
        [expected] = read_lists(self.database, [[reference.series_id]], self.positions, self.k)
        return matching_share(self.read_lists(line), reference.against, expected)

    def rows(self, line: Stability) -> list[RowStability]:
        """The chosen rows that could be scored under the setting of `line`, least stable first."""
        rows = self.database.read(read_rows, self.sweep)
        chosen = [rows[position] for position in self.positions]
        found = row_stabilities(self.read_lists(line), self.summary.pairs, chosen)
        scored = (each for each in found if each.jaccard_mean is not None)
        return sorted(scored, key=lambda each: (round(each.jaccard_mean or 0, 9), each.row.row_id))

    @property
    def nearly_constant(self) -> dict[str, float]:
        """The nearly constant columns in the featured setting's top k, with the share of lists that has each.

        It is empty unless that setting's method gives such columns noisy weights.
        """
        if self.featured is None or not method_of(self.featured.setting).has_lime_sampling_faults:
            return {}
        features = self.summary.features
        shares = self.lists_of(self.featured).feature_shares
        ranked = sorted(shares.items(), key=lambda entry: (-entry[1], entry[0]))
        return {
            features[n].name: share for n, share in ranked if features[n].commonest_share >= _NEARLY_CONSTANT
        }

    @property
    def sampled_as_zero(self) -> list[str]:
        """The columns with a bin that lime samples as 0, under any of the table's discretizers."""
        return self._badly_binned("", sampled_as_zero=True)

    @property
    def in_one_bin(self) -> list[str]:
        """The columns whose dominant value lime cannot tell from any lower one, likewise."""
        return self._badly_binned(SPLIT, sampled_as_zero=False)

    def _badly_binned(self, suffix: str, *, sampled_as_zero: bool) -> list[str]:
        discretizers = {
            each.setting.get("discretizer") + suffix
            for each in self.settings
            if method_of(each.setting).has_lime_sampling_faults
        }
        numbers = self.database.read(features_with_bins, self.sweep.id, discretizers, sampled_as_zero)
        return [self.summary.features[number].name for number in numbers]

    def _measure(self, setting_ids: list[int]) -> list[Stability]:
        chosen = self.slice._replace(settings={key: self.summary.settings[key] for key in setting_ids})
        return measure_settings(self.database, self.summary, chosen, self.k, self.measure)
