"""Reading conditions such as `age < 30`. One that might not mean what it seems to is refused.

Cells are compared here and not in SQL, so that the user's text is in no query and no collation matters.
"""

import json
import operator
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from limesweep.data.dataset import SECONDS_A_DAY
from limesweep.errors import InputError
from limesweep.store.queries.slice_columns import SliceColumn, SweepColumns, as_number, unquoted
from limesweep.text import listed, nearest

MISSING = "missing"
# Two-character operators come first, so that `<=` is not read as `<`.
_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<>": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_EVERY_OPERATOR = re.compile(f"(?=({'|'.join(_OPERATORS)}))")
_JOINING = re.compile(r"(?:(?P<and>\sand\s|&&?)|\sor\s|\|\|?)(?=.*[=<>])", re.IGNORECASE)
_BOOLEANS = {"true": 1.0, "false": 0.0}
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_YEAR_OR_DIGITS_OF_DATE = re.compile(r"(19|20)\d\d(\d{4})?")
_VALUES_SHOWN = 8


class Condition(NamedTuple):
    """A condition, with what meets it.

    Attributes:
        text: The condition as the user wrote it.
        of_setting: Whether it is on settings, and not on rows.
        meeting: The setting ids, or else the rows' positions, that meet it. There is at least one.
    """

    text: str
    of_setting: bool
    meeting: set[int]


def parse_conditions(text: str, columns: SweepColumns) -> list[Condition]:
    """The conditions on `columns` in `text`: one, or several joined by `and`.

    A name or a category may hold that word too, so the text is first tried as a whole.
    """
    try:
        return [_condition(text, columns)]
    except InputError as error:
        whole_refusal = error
    first_refusal = None  # of a part before a joining word, which says more than that of the whole
    for joint in _JOINING.finditer(text):
        first = text[: joint.start()]
        if not _EVERY_OPERATOR.search(first):
            continue
        try:
            condition = _condition(first, columns)
        except InputError as error:
            first_refusal = first_refusal or error
            continue
        if not joint["and"]:
            raise InputError(f"{text!r}: conditions can only be joined by `and`. To compare groups, use --by")
        return [condition, *parse_conditions(text[joint.end() :], columns)]
    raise first_refusal or whole_refusal


def _condition(text: str, columns: SweepColumns) -> Condition:
    """Parse one condition. Of several columns with its name, it is on the first for which it holds."""
    name, symbol, given = _split_at_operator(text, columns)
    text = text.strip()
    refusals = []
    for column in columns.named(name) or [columns.find(name)]:
        try:
            holds = _test(column, _OPERATORS[symbol], given.strip())
        except ValueError as error:
            refusals.append(f"{text!r}: {error}")
            continue
        meeting = {key for key, cell in column.cells.items() if holds(cell)}
        if meeting:
            return Condition(text, column.of_setting, meeting)
        refusals.append(f"no {noun(column.of_setting)} has {text}. {_describe(column, unquoted(given))}")
    raise InputError(refusals[0])


def _split_at_operator(text: str, columns: SweepColumns) -> tuple[str, str, str]:
    """The name, operator and value. Either side may hold an operator too, so the longest known name wins."""
    splits = [
        (text[: found.start()], found[1], text[found.end(1) :]) for found in _EVERY_OPERATOR.finditer(text)
    ]
    if not splits:
        raise InputError(f"{text!r} is not COLUMN OP VALUE, as in 'age < 30'. OP is one of = != < <= > >=")
    for name, symbol, given in reversed(splits):
        if columns.named(name):
            return name, symbol, given
    return splits[0]


def noun(of_setting: bool) -> str:
    """What a message calls the things that a condition chooses: settings if `of_setting`, or else rows."""
    return "setting" if of_setting else "explained row"


def _test(column: SliceColumn, compare: Callable[[Any, Any], bool], given: str) -> Callable[[Any], bool]:
    """A function that says whether a cell meets a comparison. As in SQL, no missing cell meets a value."""
    is_ordering = compare not in (operator.eq, operator.ne)
    value = unquoted(given)
    if not given:
        raise ValueError("the value is left out")
    if given == MISSING and (None in column.cells.values() or MISSING not in column.values):
        if is_ordering:
            raise ValueError(f"{MISSING} goes only with = and !=")
        return lambda cell: compare(cell is None, True)
    if not column.values:
        return lambda _cell: False
    if column.holds_text and not is_ordering:
        category = _category(column, value, must_exist=compare is operator.ne)
        return lambda cell: cell is not None and compare(cell, category)
    if _DATE.match(value) and _may_hold_dates(column):
        return _date_test(compare, value)
    if column.holds_text and None in map(as_number, (value, *column.values)):
        raise ValueError(f"{column.name} holds categories, which have no order: use = or !=")
    if _YEAR_OR_DIGITS_OF_DATE.fullmatch(value) and column.is_date():
        raise ValueError(f"{column.name} holds dates, which are written as 2024-01-31")
    number = _number(column, value)
    return lambda cell: cell is not None and compare(float(cell), number)


def _may_hold_dates(column: SliceColumn) -> bool:
    if column.holds_text:
        return all(_DATE.match(value) for value in column.values)
    return column.is_date() is not False


def _date_test(compare: Callable[[Any, Any], bool], value: str) -> Callable[[Any], bool]:
    """A date stands for its whole day, and a time for its second."""
    unit = SECONDS_A_DAY if _DATE.fullmatch(value) else 1
    moment = _seconds(value) // unit
    return lambda cell: cell is not None and compare(_seconds(cell) // unit, moment)


def _seconds(value: str | float) -> float:
    """The seconds since 1970 of a stored number of days, or of a text, which is in UTC unless it says."""
    if not isinstance(value, str):
        return round(value * SECONDS_A_DAY, 3)
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        raise ValueError(f"{value!r} is not a date, as 2024-01-31 or 2024-01-31 14:30 is") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _category(column: SliceColumn, value: str, *, must_exist: bool) -> str:
    """The category of `column` that `value` spells."""
    if value in column.values:
        return value
    meaning = _meaning(value)
    alike = [category for category in column.values if _meaning(category) == meaning]
    if len(alike) == 1:
        return str(alike[0])
    if must_exist:
        known = [*column.values, *(each for each in column.other_categories() if each)]
        if alike or meaning not in map(_meaning, known):
            closest = nearest(value, known, cutoff=0)
            raise ValueError(f"{column.name} has no category {value!r}. The nearest is {closest!r}")
    return value


def _meaning(text: str) -> Any:
    """Equal for spellings of one value: `true` and `True`, `10` and `10.0`, or JSON with other spaces."""
    if text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return unicodedata.normalize("NFC", text)


def _number(column: SliceColumn, value: str) -> float:
    """The number that `value` means. One that is written as a stored one is printed stands for that one."""
    number = _BOOLEANS.get(value.lower(), as_number(value))
    if isinstance(column.values[0], bool) and number not in (0, 1):
        raise ValueError(f"{column.name} is true or false, not {value!r}")
    if number is None or (value.lower() in _BOOLEANS and not set(column.values) <= {0, 1}):
        raise ValueError(f"{column.name} holds numbers, and {value!r} is not one")
    if column.holds_text or number in column.values:
        return number
    printed = _printed_as(column, number)
    return float(printed[0]) if len(printed) == 1 else number


def _printed_as(column: SliceColumn, number: float) -> list[float]:
    """The values that are shown as `number`: a setting's with four digits, and a row's as a float32."""
    if column.of_setting:
        return [cell for cell in column.values if isinstance(cell, float) and float(f"{cell:.4g}") == number]
    with np.errstate(over="ignore"):
        single = np.float32(number)
    if number.is_integer() or float(str(single)) != number:
        return []
    return [cell for cell in column.values if cell == float(single)]


def _describe(column: SliceColumn, given: str) -> str:
    """A sentence on the values that `column` has, for a user whose condition nothing meets."""
    values = column.values
    if not values:
        return f"{column.name} is always missing"
    if not column.holds_text and _DATE.match(given):
        first, last = (np.datetime64(int(values[end] // 1), "D") for end in (0, -1))
        return f"Its dates run from {first} to {last}"
    if not column.holds_text and len(values) > _VALUES_SHOWN:
        return f"Its values run from {values[0]:g} to {values[-1]:g}"
    all_values = f"Its values are {listed(values, _VALUES_SHOWN)}"
    if column.holds_text and given not in values:
        return f"The nearest is {nearest(given, values, cutoff=0)!r}. {all_values}"
    return all_values
