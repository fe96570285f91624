"""Comparing the settings of a grid: what tells them apart, what they cost, and how usual they are."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import inf, log
from typing import Any, Protocol, TypeVar

from limesweep.methods import ADDED_KEYS, METHODS, method_of, usual_setting
from limesweep.settings import LEADING_KEYS, TRAILING_KEYS, WIDTH_KEYS, Setting

SAMPLE_KEYS = tuple(dict.fromkeys(method.samples_key for method in METHODS.values() if method.samples_key))
_MAIN_OPTIONS = ("kernel_multiplier", *SAMPLE_KEYS)
OTHER_OPTIONS = tuple(
    key for key in (*TRAILING_KEYS, *LEADING_KEYS, *ADDED_KEYS) if key not in (*WIDTH_KEYS, *_MAIN_OPTIONS)
)
_OPTIONS = (*OTHER_OPTIONS, *_MAIN_OPTIONS)


class HasSetting(Protocol):
    """A record that is about one setting, such as a line of the stability table."""

    @property
    def setting(self) -> Setting:
        """The setting that the record is about."""


T = TypeVar("T", bound=HasSetting)


def varying_options(records: Sequence[HasSetting], among: Sequence[str] = _OPTIONS) -> list[str]:
    """The keys of `among` that take several values in `records`. A key that is not used has no value.

    A key does not count if its values are only the defaults of several methods.
    """
    settings = [each.setting for each in records]

    def varies(key: str) -> bool:
        using = [setting for setting in settings if setting.get(key) is not None]
        is_chosen = key == "method" or any(setting.get(key) != setting.default(key) for setting in using)
        return is_chosen and len({setting.get(key) for setting in using}) > 1

    return [key for key in among if varies(key)]


def shown_options(records: Sequence[HasSetting]) -> list[str]:
    """The keys that tell `records` apart or, if they have one setting, its method, width and samples."""
    if not records:
        return []
    return varying_options(records) or [
        key for key in ("method", *_MAIN_OPTIONS) if records[0].setting.get(key)
    ]


def families(records: Iterable[T], *differing_in: str) -> list[list[T]]:
    """Group `records` whose settings differ only in the keys `differing_in`, and sort each group by those."""
    found: dict[tuple[Any, ...], list[T]] = defaultdict(list)
    for record in records:
        found[tuple(record.setting.get(key) for key in _OPTIONS if key not in differing_in)].append(record)
    return [
        sorted(family, key=lambda each: [each.setting.get(key) or 0 for key in differing_in])
        for family in found.values()
    ]


def cost(setting: Setting) -> float:
    """The samples of one explanation under `setting`. An unknown number counts as the dearest."""
    return method_of(setting).samples(setting) or inf


def width_gap(setting: Setting) -> float:
    """How far the width of `setting` is from lime's default, on a log scale: half is as far as double."""
    return round(abs(log(setting.get("kernel_multiplier") or 1)), 9)


def is_wider(setting: Setting) -> bool:
    """Whether the kernel of `setting` is wider than lime's default, by more than rounding."""
    return (setting.get("kernel_multiplier") or 1) > 1 and width_gap(setting) > 0


def gap_from_defaults(setting: Setting) -> tuple[int, float, float]:
    """A sort key for how far `setting` is from lime's defaults: in other keys, in width and in samples."""
    usual = usual_setting()
    changed = sum(setting.get(key) != usual.get(key) for key in OTHER_OPTIONS)
    samples = abs(log(cost(setting) / cost(usual)))
    return changed, width_gap(setting), samples
