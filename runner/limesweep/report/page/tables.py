"""Records as a page's table, in which a column's name decides how it is headed, worded and drawn."""

from collections.abc import Callable, Mapping, Sequence
from math import ceil, floor
from typing import Any, NamedTuple

from limesweep.analysis.grid import HasSetting, varying_options
from limesweep.analysis.table import Agreement
from limesweep.methods import GRID_KEYS
from limesweep.report.answer import Answer
from limesweep.report.phrases import interval_text, percent, setting_name
from limesweep.store.measures import MEASURES
from limesweep.text import formatted

Record = Mapping[str, Any]

_HEADINGS = {
    "jaccard_mean": "Agreement between runs",
    "top1_mean": "Same first reason",
    "reference_jaccard": "With the reference",
    "misled_share": "Rows misled",
    "r2_mean": "Fit, R²",
    "n_rows": "Rows",
    "gap": "Gap to the other rows",
    "random_effect": "Effect at random",
    "what_if": "What-if",
    "output_change": "Change of the output",
    "changed_share": "Rows changed",
    "jaccard_between": "Agreement of A with B",
    "jaccard_within_a": "Within A",
    "jaccard_within_b": "Within B",
    "baseline_score": "A constant guess",
}
_SIGNED = {"weight": "+#.3g", "what_if": "+#.3g", "difference": "+#.3g", "gap": "+.3f"}  # with their formats
_LESSER = ("top1_mean", "reference_jaccard")  # agreements that get no bar
_NOTHING = "–"
_MOST_ACROSS = 8  # columns of a shaded table


class Bar(NamedTuple):
    """A bar under a figure. Each place is a share of the cell's width.

    Attributes:
        start: Where 0 lies.
        end: Where the figure lies, if there is one.
        interval: Where its interval begins and ends, if it has one.
        mark: Where a line stands for its limit, or for 0.
    """

    start: float
    end: float | None
    interval: tuple[float, float] | None = None
    mark: float | None = None


class Cell(NamedTuple):
    """What a table shows in one place.

    Attributes:
        text: A figure, or words.
        aside: What stands beside it in small type, such as its interval.
        passed: Whether it is good news, or None if it is neither.
        bar: The figure as a bar.
        shade: The figure as the depth of the cell's colour, from 0 to 1.
    """

    text: str
    aside: str = ""
    passed: bool | None = None
    bar: Bar | None = None
    shade: float | None = None


class Table(NamedTuple):
    """A table whose first column names its lines. A line whose name has an aside stands out.

    Attributes:
        headings: Each column's heading.
        lines: Each line's cells.
        is_shaded: Whether all of its other columns hold one kind of figure, by depth of colour.
    """

    headings: list[str]
    lines: list[list[Cell]]
    is_shaded: bool = False


def option_columns(lines: Sequence[HasSetting]) -> list[str]:
    """The grid keys by which a page names the settings of `lines`."""
    return ["method", *varying_options(lines)]


def answer_table(
    answer: Answer,
    lines: Sequence[HasSetting],
    limits: Mapping[str, float] | None = None,
    headings: Mapping[str, str] | None = None,
) -> Table:
    """What `answer` shows, on a page about `lines`. `limits` and `headings` are as for `table`."""
    figures = [name for name in answer.shown if name not in GRID_KEYS]
    return table(answer.table.records(), [*option_columns(lines), *figures], limits, headings)


def table(
    records: Sequence[Record],
    columns: Sequence[str],
    limits: Mapping[str, float] | None = None,
    headings: Mapping[str, str] | None = None,
) -> Table:
    """Make a table. A setting's keys become one column, and an interval's ends join their figure.

    Args:
        records: Each line's values by name, which may be cells already. A "role" stands beside its setting.
        columns: The names to show. One that has no value at all is left out.
        limits: The figure that a column is to reach or stay under, by its name.
        headings: The headings that are not the usual ones, by name.
    """
    options = [name for name in columns if name in GRID_KEYS]
    names = dict.fromkeys("setting" if name in options else _figure_name(name, columns) for name in columns)
    shown = {}
    for name in names:
        if name == "setting":
            cells = [Cell(setting_name(each.get, options), each.get("role", "")) for each in records]
        else:
            cells = _cells(records, name, (limits or {}).get(name))
        if any(cell.text not in ("", _NOTHING) for cell in cells):
            shown[(headings or {}).get(name) or _heading(name)] = cells
    return Table(list(shown), [list(line) for line in zip(*shown.values(), strict=True)])


def shaded(
    corner: str, down: Sequence[str], across: Sequence[str], cell: Callable[[int, int], Cell | None]
) -> list[Table]:
    """A heat map, in as many tables as it takes for each to fit a page.

    Args:
        corner: The heading of the first column.
        down: The names of the lines.
        across: The headings of the other columns.
        cell: Gives the cell at a place in `down` and one in `across`, if there is one.
    """
    tables = []
    width = ceil(len(across) / ceil(len(across) / _MOST_ACROSS))
    for start in range(0, len(across), width):
        places = range(len(across))[start : start + width]
        lines = [[Cell(name), *(cell(y, x) or Cell(_NOTHING) for x in places)] for y, name in enumerate(down)]
        tables.append(Table([corner, *across[start : start + width]], lines, is_shaded=True))
    return tables


def _heading(name: str) -> str:
    words = _stem(name).replace("_", " ")
    return _HEADINGS.get(name) or words[0].upper() + words[1:]


def _stem(name: str) -> str:
    return name.removesuffix("_mean").removesuffix("_share")


def _figure_name(name: str, columns: Sequence[str]) -> str:
    """The column in which `name` is shown: its own or, for an end of an interval, its figure's."""
    stem, _, end = name.rpartition("_")
    if end not in ("low", "high"):
        return name
    return next((each for each in columns if _stem(each) == stem), stem)


def _cells(records: Sequence[Record], name: str, limit: float | None) -> list[Cell]:
    stem = _stem(name)
    figures = [
        Agreement(each.get(name), each.get(f"{stem}_low"), each.get(f"{stem}_high")) for each in records
    ]
    if stem in _SIGNED:
        reach = max((abs(value) for each in figures for value in each if value), default=1)
        return [_signed(each, reach, _SIGNED[stem]) for each in figures]
    if name.endswith("_share"):
        return [_share(each, limit) for each in figures]
    if name in _LESSER:
        return [Cell(_NOTHING if each.mean is None else f"{each.mean:.3f}") for each in figures]
    if name.startswith(tuple(MEASURES)):
        return [_agreement(each, limit) for each in figures]
    return [_plain(each.mean) for each in figures]


def _plain(value: Any) -> Cell:
    if isinstance(value, Cell):
        return value
    if isinstance(value, bool):
        return Cell("yes" if value else "no", passed=value)
    if isinstance(value, int | float):
        return Cell(formatted(value, "," if isinstance(value, int) else "#.3g") if value else "0")
    return Cell(_NOTHING if value is None else str(value))


def _ends(figure: Agreement) -> tuple[float, float] | None:
    return None if figure.low is None or figure.high is None else (figure.low, figure.high)


def _agreement(figure: Agreement, limit: float | None) -> Cell:
    if figure.mean is None:
        return Cell(_NOTHING)
    interval = "" if figure.low == figure.high else interval_text(figure, "–") or ""
    bar = Bar(0, figure.mean, _ends(figure), limit) if min(figure.mean, figure.low or 0) >= 0 else None
    return Cell(f"{figure.mean:.3f}", interval, bar=bar)


def _share(figure: Agreement, limit: float | None) -> Cell:
    if figure.mean is None:
        return Cell(_NOTHING)
    ends = _ends(figure)
    interval = f"{floor(100 * ends[0])}–{ceil(100 * ends[1])}%" if ends else ""
    is_over = limit is not None and figure.mean > limit
    return Cell(percent(figure.mean), interval, False if is_over else None, Bar(0, figure.mean, ends, limit))


def _signed(figure: Agreement, reach: float, form: str) -> Cell:
    """A bar from the middle of the cell, whose edges stand for `reach` and its negative."""

    def place(value: float) -> float:
        return (1 + value / reach) / 2

    texts, ends = [], _ends(figure)
    if figure.mean is not None:
        texts.append(formatted(figure.mean, form) if figure.mean else "0")
    if ends and (ends[0] != ends[1] or not texts):
        texts.append(" to ".join(dict.fromkeys(formatted(end, form) for end in ends)))
    if not texts:
        return Cell(_NOTHING)
    end = None if figure.mean is None else place(figure.mean)
    bar = Bar(0.5, end, (place(ends[0]), place(ends[1])) if ends else None, 0.5)
    return Cell(texts[0], "".join(texts[1:]), bar=bar)
