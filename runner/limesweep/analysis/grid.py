"""Finding one's way among settings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import inf, log
from typing import Any, Protocol, TypeVar

from limesweep.methods import GRID_KEYS, method_of, usual_setting
from limesweep.settings import LEADING_KEYS, TRAILING_KEYS, WIDTH_KEYS, Setting

SAMPLE_KEYS = ("num_samples", "max_samples")
MAIN_OPTIONS = ("kernel_multiplier", *SAMPLE_KEYS)
OTHER_OPTIONS = tuple(
    key for key in (*TRAILING_KEYS, *LEADING_KEYS) if key not in (*WIDTH_KEYS, *MAIN_OPTIONS)
)
OPTIONS = (*OTHER_OPTIONS, *MAIN_OPTIONS)


class HasSetting(Protocol):
    @property
    def setting(self) -> Setting: ...


T = TypeVar("T", bound=HasSetting)


def setting_columns(setting: Setting) -> dict[str, Any]:
    return {key: setting.get(key) for key in GRID_KEYS}


def varying_options(records: Sequence[HasSetting], among: Sequence[str] = OPTIONS) -> list[str]:
    """Those that take several values. A method that doesn't use a key gives it no value."""
    return [key for key in among if len({each.setting.get(key) for each in records} - {None}) > 1]


def shown_options(records: Sequence[HasSetting]) -> list[str]:
    """Those that tell the records apart or, for one setting, its method, width and samples."""
    main = ("method", *MAIN_OPTIONS)
    return varying_options(records) or [key for key in main if records and records[0].setting.get(key)]


def families(records: Iterable[T], *differing_in: str) -> list[list[T]]:
    """The records whose settings agree on all options but these, each family in order of them."""
    found: dict[tuple[Any, ...], list[T]] = defaultdict(list)
    for record in records:
        found[tuple(record.setting.get(key) for key in OPTIONS if key not in differing_in)].append(record)
    return [
        sorted(family, key=lambda each: [each.setting.get(key) or 0 for key in differing_in])
        for family in found.values()
    ]


def cost(setting: Setting) -> float:
    """In samples. A function's is not known, so it counts as the dearest."""
    return method_of(setting).samples(setting) or inf


def width_gap(setting: Setting) -> float:
    """From lime's default width, as a ratio: half is as far as double."""
    return round(abs(log(setting.get("kernel_multiplier") or 1)), 9)


def is_wider(setting: Setting) -> bool:
    return (setting.get("kernel_multiplier") or 1) > 1 and width_gap(setting) > 0


def gap_from_defaults(setting: Setting) -> tuple[int, float, float]:
    """All zeros for lime's own defaults."""
    usual = usual_setting()
    changed = sum(setting.get(key) != usual.get(key) for key in OTHER_OPTIONS)
    samples = abs(log(cost(setting) / cost(usual)))
    return changed, width_gap(setting), samples
