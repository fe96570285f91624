"""Finding one's way among settings, given as records with the grid's keys."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import log
from typing import Any

from limesweep.records import Record
from limesweep.settings import LIME_KEYS, WIDTH_KEYS, Setting

MAIN_OPTIONS = ("kernel_multiplier", "num_samples")
OTHER_OPTIONS = tuple(key for key in LIME_KEYS if key not in (*WIDTH_KEYS, *MAIN_OPTIONS))
OPTIONS = (*OTHER_OPTIONS, *MAIN_OPTIONS)  # in the order that tables are sorted by


def varying_options(records: Sequence[Record], among: Sequence[str] = OPTIONS) -> list[str]:
    return [key for key in among if len({record[key] for record in records}) > 1]


def families(records: Iterable[Record], *differing_in: str) -> list[list[Record]]:
    """The records that agree on all options but these, each family in order of them."""
    found: dict[tuple[Any, ...], list[Record]] = defaultdict(list)
    for record in records:
        found[tuple(record[key] for key in OPTIONS if key not in differing_in)].append(record)
    return [sorted(family, key=lambda r: [r[key] for key in differing_in]) for family in found.values()]


def width_gap(record: Record) -> float:
    """From lime's default width, as a ratio: half is as far as double."""
    return round(abs(log(record["kernel_multiplier"])), 9)


def is_wider(record: Record) -> bool:
    return record["kernel_multiplier"] > 1 and width_gap(record) > 0


def gap_from_defaults(record: Record) -> tuple[int, float, float]:
    """All zeros for lime's own defaults."""
    changed = sum(record[key] != getattr(Setting, key) for key in OTHER_OPTIONS)
    return changed, width_gap(record), abs(log(record["num_samples"] / Setting.num_samples))


def hides_runner_up(record: Record, k: int) -> bool:
    """Its lists end within the top k, so the weight of the next feature is not known."""
    return record["num_features"] <= k and record["feature_selection"] != "none"


def option_text(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def setting_text(record: Record) -> str:
    """The width and the samples, and whichever other options are not lime's defaults."""
    shown = [key for key in OPTIONS if key in MAIN_OPTIONS or record[key] != getattr(Setting, key)]
    return ", ".join(f"{key}={option_text(record[key])}" for key in shown)
