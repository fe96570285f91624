"""Numbers and names as they appear in sentences."""

from collections.abc import Callable, Sequence
from math import ceil, floor
from shutil import get_terminal_size
from textwrap import fill
from typing import TYPE_CHECKING, Any

from limesweep.methods import method_of
from limesweep.settings import Setting
from limesweep.text import formatted, printable

if TYPE_CHECKING:  # `status` needs a few of these phrases, and starts sooner without scipy
    from limesweep.analysis.stability import StabilityReport
    from limesweep.analysis.table import Agreement, Stability
    from limesweep.store.queries.rows import Row

_NARROWEST, _USUAL_WIDTH, _WIDEST = 20, 80, 100  # of a terminal
_MOST_NAMES = 6
_SHORT_FORMS = {
    "method": "{}",
    "kernel_multiplier": "width {:.4g}",
    "num_samples": "{:,} samples",
    "options": "{}",
}


def terminal_width() -> int:
    """How many columns to fill: the terminal's, within limits."""
    return min(max(get_terminal_size((_USUAL_WIDTH, 0)).columns, _NARROWEST), _WIDEST)


def wrapped(sentence: str) -> str:
    """`sentence` in lines that fit a terminal, where some characters take two columns."""
    from rich.cells import cell_len

    room = terminal_width()
    for width in range(room, 0, -2):
        text = fill(printable(sentence), width, break_on_hyphens=False)
        if all(cell_len(line) <= room for line in text.splitlines()):
            break
    return text


def counted(number: int, noun: str) -> str:
    """`number` and `noun`, which is plural unless there is one."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float) -> str:
    """`share` as a percentage, which is never 0% or 100% unless it is exactly that."""
    if 0 < share < 0.01:
        return "under 1%"
    if 0.99 < share < 1:
        return "over 99%"
    return f"{share:.0%}"


def clipped(text: str, width: int) -> str:
    """`text` in at most `width` columns. Its middle gives way, since names often differ at the end."""
    from rich.cells import cell_len

    text = shown = printable(text)
    kept = min(len(text), width) // 2
    while cell_len(shown) > width:
        shown = f"{text[:kept]}…{text[len(text) - kept :]}"
        kept -= 1
    return shown


def joined(names: Sequence[str]) -> str:
    """The first few of `names`, as "a, b and c"."""
    shown = [printable(name) for name in names[:_MOST_NAMES]]
    if len(names) > _MOST_NAMES:
        shown.append(f"{len(names) - _MOST_NAMES:,} more")
    if len(shown) < 2:
        return "".join(shown)
    return f"{', '.join(shown[:-1])} and {shown[-1]}"


def option_text(value: object) -> str:
    """A grid key's `value`, or a dash if the method doesn't use the key."""
    if value is None:
        return "-"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def setting_name(value_of: Callable[[str], Any], options: Sequence[str]) -> str:
    """A short name, as "lime, width 1, 500 samples", with the `options` that tell a setting from others.

    `value_of` gives the setting's value of a grid key.
    """
    parts = []
    for key in dict.fromkeys(["method", *options, "num_samples"]):
        if (value := value_of(key)) is not None:
            form = _SHORT_FORMS.get(key)
            parts.append(form.format(value) if form else f"{key}={option_text(value)}")
    return ", ".join(parts)


def interval_text(agreement: "Agreement", between: str = " to ") -> str | None:
    """The ends of the interval of `agreement`, if it has one, with `between` in the middle.

    They are rounded outwards, so that an end that misses a target is never shown as meeting it.
    """
    if agreement.low is None or agreement.high is None:
        return None
    return f"{floor(agreement.low * 1000) / 1000:.3f}{between}{ceil(agreement.high * 1000) / 1000:.3f}"


def agreement_text(agreement: "Agreement") -> str:
    """The mean of `agreement`, with its interval if it has one."""
    interval = interval_text(agreement)
    return f"{agreement.mean:.3f}" + (f" (95% interval {interval})" if interval else "")


def top(k: int, setting: Setting) -> str:
    """What to call the first `k` entries of a list under `setting`."""
    return f"top {k}" if setting.direction == "any" else f"top {k} {setting.direction} reasons"


def reference_top(report: "StabilityReport") -> str:
    """What to call the lists of the reference of `report`."""
    reference = report.summary.reference
    limit_of = method_of(reference.setting).limit_of if reference else None
    return f"the top {report.k} of {limit_of}'s limit" if limit_of else f"the reference's top {report.k}"


def flags(record: "Stability", *, brief: bool = False) -> str:
    """What is wrong with `record`, a line of the stability table. If `brief`, "starved" has no share."""
    quality = ""
    if record.starved_share:
        quality = "starved" if brief else f"{percent(record.starved_share)} starved"
    if record.empty_share:
        quality = f"{percent(record.empty_share)} empty"
    return f"{'' if record.complete else 'partial'} {quality}".strip()


def row_text(row: "Row") -> str:
    """The id of `row`, and its key if that says more."""
    key = f" ({printable(row.row_key)})" if row.row_key not in (None, str(row.row_id)) else ""
    return f"Row {row.row_id}{key}"


def scale_text(scale: str | None) -> str:
    """What weights on this `scale` explain. It is empty for a method that has no choice of scale."""
    if scale == "margin":
        return "in the model's raw score, such as log-odds, and not in its output"
    return "in the model's output" if scale else ""


def prediction_text(row: "Row") -> str:
    """What the model says of `row`."""
    if row.prediction is None:
        return "the model failed on it"
    if row.label is None:
        return f"the model predicts {formatted(row.prediction, '.4g')}"
    return f"the model gives class {printable(row.label)} a probability of {row.prediction:.3g}"
