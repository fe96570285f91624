"""One row under each setting: its features across seeds, and a verdict."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt

from limesweep.analysis.diagnosis import diagnose
from limesweep.analysis.grid import OPTIONS, families
from limesweep.analysis.measuring import choose_k, is_trivial
from limesweep.records import Record
from limesweep.settings import LIME_KEYS
from limesweep.store.db.connection import Database
from limesweep.store.queries import row_details
from limesweep.store.queries.summary import SweepSummary, read_summary

FEATURE_COLUMNS = (
    "feature",
    "inclusion_rate",
    "weight_mean",
    "weight_sd",
    "weight_variance",
    "sign_agreement",
)
INSPECTION_COLUMNS = (
    *("sweep", "setting_id", *LIME_KEYS, "k", "row_id", "row_key", "n_seeds", "complete"),
    *("jaccard_mean", "jaccard_min", "top1_mean", "verdict", "reason", "samples_needed"),
    *FEATURE_COLUMNS,
    "tied",
)


@dataclass(frozen=True)
class Inspection:
    row: Record  # of ls_rows
    k: int
    is_trivial: bool
    settings: list[Record]  # each with its verdict, and its `features` in order of inclusion

    @property
    def records(self) -> list[Record]:
        """A row for each setting and feature. A setting with no features still has one."""
        nothing = dict.fromkeys((*FEATURE_COLUMNS, "tied"))
        return [
            setting | feature for setting in self.settings for feature in setting["features"] or [nothing]
        ]


def inspect_row(
    database: Database, name: str | None, row_name: str, k: int | None, where: Sequence[str]
) -> Inspection:
    outline = database.read(read_summary, name)
    sweep, k = outline.sweep, choose_k(outline.sweep, k)
    row = database.read(row_details.find_row, sweep, row_name)
    chosen = database.read(row_details.read_chosen_settings, sweep, where)
    settings = judge_row(database, outline, row, k, {setting["setting_id"] for setting in chosen})
    return Inspection(row, k, is_trivial(sweep, k), settings)


def judge_row(
    database: Database, outline: SweepSummary, row: Record, k: int, chosen: set[int]
) -> list[Record]:
    """Under the chosen settings. A verdict draws on those with other sample counts, chosen or not."""
    sweep = outline.sweep
    grid = families(database.read(row_details.read_chosen_settings, sweep, ()), "num_samples")
    needed = [family for family in grid if any(setting["setting_id"] in chosen for setting in family)]
    ids = [setting["setting_id"] for family in needed for setting in family]
    fits, spreads, agreements = database.read(
        lambda connection: (
            _by_setting(row_details.fits(connection, sweep, ids, [row["row_id"]])),
            _by_setting(row_details.feature_stability(connection, k, ids, row["row_id"])),
            _by_setting(row_details.row_stability(connection, k, ids, [row["row_id"]])),
        )
    )
    for family in needed:
        for setting in family:
            key = setting["setting_id"]
            setting.update(
                dict.fromkeys(("jaccard_mean", "jaccard_min", "top1_mean")), **dict(*agreements[key])
            )
            setting.update(sweep=sweep.name, k=k, row_id=row["row_id"], row_key=row["row_key"])
            setting.update(n_seeds=len(fits[key]), complete=len(fits[key]) == len(outline.seeds))
            setting.update(qualities=[fit["quality"] for fit in fits[key]], features=_ranked(spreads[key]))
        for setting, found in zip(family, diagnose(family, k), strict=True):
            setting.update(verdict=found.verdict, reason=found.reason, samples_needed=found.samples_needed)
            for feature in setting["features"]:
                feature["tied"] = feature["feature"] in found.tied_features
    judged = [setting for family in needed for setting in family if setting["setting_id"] in chosen]
    return sorted(judged, key=lambda setting: [setting[option] for option in OPTIONS])


def _by_setting(records: list[Record]) -> dict[int, list[Record]]:
    found = defaultdict(list)
    for record in records:
        found[record["setting_id"]].append(record)
    return found


def _ranked(features: list[Record]) -> list[Record]:
    for feature in features:
        feature["weight_sd"] = feature["weight_variance"] and sqrt(feature["weight_variance"])
    return sorted(features, key=lambda f: (-f["inclusion_rate"], -abs(f["weight_mean"]), f["feature"]))
