"""What is known about a sweep, or a slice of it, at one k. Each part is read when it is first needed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from limesweep.analysis import USUAL_TARGET
from limesweep.analysis.grid import gap_from_defaults, is_wider, width_gap
from limesweep.analysis.measuring import check_target, choose_k, is_trivial, measure
from limesweep.records import Record
from limesweep.store.db.connection import Database
from limesweep.store.queries.row_details import read_slice
from limesweep.store.queries.summary import features_sampled_as_zero, read_summary
from limesweep.store.queries.top_lists import TopLists, top_lists

FEWEST_SEEDS = 5
NEARLY_CONSTANT = 0.95  # of the training rows hold one value
TOO_WIDE = "is wider than lime's default"


class StabilityReport:
    def __init__(
        self,
        database: Database,
        name: str | None,
        k: int | None = None,
        *,
        where: Sequence[str] = (),
        by: str | None = None,
        target: float = USUAL_TARGET,
        allow_wider: bool = False,
    ) -> None:
        check_target(target)
        self.database = database
        self.where, self.by, self.target, self.allow_wider = where, by, target, allow_wider
        # Read before the results, so that a sweep that finishes meanwhile still counts as partial.
        self.outline = database.read(read_summary, name)
        self.sweep = self.outline.sweep
        self.k = choose_k(self.sweep, k)

    @cached_property
    def table(self) -> list[Record]:
        """A row for each setting, or for each setting and group."""
        return measure(self.database, self.sweep, self.k, self.where, self.by)

    @property
    def is_grouped(self) -> bool:
        return bool(self.table) and "group" in self.table[0]

    @cached_property
    def settings(self) -> list[Record]:
        """A row for each setting."""
        return measure(self.database, self.sweep, self.k, self.where) if self.is_grouped else self.table

    def objections(self, setting: Record) -> list[str]:
        """Why a setting could not be recommended, however well its seeds agreed."""
        reasons = {
            "is not complete": not setting["complete"],
            "has empty explanations": setting["empty_share"],
            "has starved explanations": setting["starved_share"],
            TOO_WIDE: is_wider(setting) and not self.allow_wider,
        }
        return [reason for reason, holds in reasons.items() if holds]

    def reaches_target(self, setting: Record) -> bool:
        return setting["jaccard_low"] is not None and setting["jaccard_low"] >= self.target

    @cached_property
    def recommended(self) -> Record | None:
        """The cheapest setting that qualifies."""
        if self.outline.n_paired_seeds < FEWEST_SEEDS or is_trivial(self.sweep, self.k):
            return None
        return min(
            (each for each in self.settings if self.reaches_target(each) and not self.objections(each)),
            key=lambda each: (each["num_samples"], width_gap(each), is_wider(each), -each["jaccard_low"]),
            default=None,
        )

    @cached_property
    def featured(self) -> Record | None:
        """The setting to go into: the recommended one, else the nearest miss. None without explanations."""

        def shortfall(setting: Record) -> tuple[object, ...]:
            return (
                setting["jaccard_mean"] is None,
                bool(setting["empty_share"] or setting["starved_share"]),
                len(self.objections(setting)),
                -(setting["jaccard_low"] or 0),
                -(setting["jaccard_mean"] or 0),
                gap_from_defaults(setting),
            )

        explained = (setting for setting in self.settings if setting["r2_mean"] is not None)
        return self.recommended or min(explained, key=shortfall, default=None)

    @cached_property
    def positions(self) -> Sequence[int]:
        return self.database.read(read_slice, self.sweep, self.where)

    @cached_property
    def lists(self) -> TopLists:
        """Of the featured setting."""
        assert self.featured is not None
        lists = self.database.read(top_lists, self.featured["setting_id"], self.k, self.positions)
        return lists if self.featured["complete"] else replace(lists, unanimous_share=None)

    @property
    def nearly_constant(self) -> dict[str, float]:
        """Such columns in the featured setting's top k, with the share of lists that has each."""
        features = self.outline.features
        ranked = sorted(self.lists.feature_shares.items(), key=lambda entry: (-entry[1], entry[0]))
        return {
            features[n]["name"]: s for n, s in ranked if features[n]["commonest_share"] >= NEARLY_CONSTANT
        }

    @property
    def sampled_as_zero(self) -> list[str]:
        """The columns with a bin that lime samples as 0, under any of the table's discretizers."""
        discretizers = {setting["discretizer"] for setting in self.table}
        numbers = self.database.read(features_sampled_as_zero, self.sweep.id, discretizers)
        return [self.outline.features[number]["name"] for number in numbers]
