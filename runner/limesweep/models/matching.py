"""Matching the data's columns with those that a ready model was trained on."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from limesweep.data.categories import from_json, level_to_json
from limesweep.data.dataset import Column, as_read, text_of, tidy
from limesweep.errors import InputError
from limesweep.models.decode import InputForm, is_fraction, places_among
from limesweep.models.encoders import all_categories, encoded_columns
from limesweep.models.libraries import parts_of, schemas_of
from limesweep.models.libraries.function import Schema
from limesweep.models.libraries.xgboost import trained_levels
from limesweep.text import listed

_NOT_FOR_COLUMNS = ("LabelEncoder", "IsotonicRegression")
_TYPED = "Give the data as a DataFrame or a Parquet file"


def input_forms(
    source: Any, schema: Schema, columns: tuple[Column, ...], labels: list[Any] | None
) -> Iterator[InputForm]:
    """The forms that a model may take, the likeliest first. `labels` are None if the data was an array."""
    if schema.reads != "any":
        yield _booster_form(schema, columns, labels)
        return
    schemas = schemas_of(source)
    boosters = [each for each in schemas if each.reads != "any"]
    if boosters and _passes_columns_on(source, schema, boosters[0], columns):
        yield _booster_form(boosters[0], columns, labels)
    if schema.names is None and schema.n_columns is None:
        # A first step may record nothing and pass the columns on to one that reads them by position.
        schema = next((each for each in schemas if _names_all(each, columns)), schema)
    form = _ordered(schema, columns, labels, strict=False)
    form = replace(form, spellings=_spellings(source, form, [columns[j] for j in form.order]))
    yield form
    # A file does not say which columns were `category`, which a booster behind other steps needs.
    categorical = [column for column in columns if column.categories is not None]
    if form.container == "frame" and len(schemas) > 1 and categorical:
        if any(each.reads == "code" and each.levels is None for each in boosters):
            _require_own_levels([column for column in categorical if column.dtype != "bool"])
        yield with_categories(form, columns, [column for column in categorical if column.holds_text])
        yield with_categories(form, columns, [column for column in categorical if column.dtype != "bool"])
    # The user's own code may raise on a category that a file's reader has tidied.
    written = [column for column in categorical if column.format]
    for chosen in ([column for column in written if column.holds_text and column.spellings], written):
        if chosen:
            yield replace(form, as_written=[column.name for column in chosen])


def with_categories(form: InputForm, columns: tuple[Column, ...], chosen: list[Column]) -> InputForm:
    """The form in which the `chosen` columns have the `category` dtype."""
    names = {column.name for column in chosen}
    return replace(
        form, levels=[_own_levels(columns[j]) if columns[j].name in names else None for j in form.order]
    )


def mismatch(absent: list[str], extra: list[str]) -> str:
    message = "The data's columns don't match the model's."
    if absent:
        message += f" The model needs {listed(absent)}, which the features lack."
    if extra:
        message += (
            f" It was not trained on {listed(extra)}: leave such columns out, "
            "or name them in data.target, data.id or data.drop."
        )
    return message


def require_categorical(columns: list[Column]) -> None:
    """lime would draw fractions for them, none of which is a category that the model knows."""
    if numeric := [column.name for column in columns if column.categories is None]:
        raise InputError(
            f"The model takes {listed(numeric)} as categories. List them under data.categorical "
            "(in Python, categorical=)."
        )


def _passes_columns_on(wrapper: Any, schema: Schema, booster: Schema, columns: tuple[Column, ...]) -> bool:
    """As calibration, a search or a vote does."""
    inner = list(parts_of(wrapper))[1:]
    if any(hasattr(part, "transform") and type(part).__name__ not in _NOT_FOR_COLUMNS for part in inner):
        return False
    unnamed = schema.names is None and booster.names is None and booster.n_columns == len(columns)
    return unnamed or _names_all(booster, columns)


def _ordered(
    schema: Schema, columns: tuple[Column, ...], labels: list[Any] | None, strict: bool
) -> InputForm:
    """Unless `strict`, columns may be absent: a Pipeline need not be given those that it drops."""
    unnamed = all(column.name == f"c{j}" for j, column in enumerate(columns))
    if schema.names is not None and (labels is not None or not unnamed):
        found = _places(schema.names, columns)
        if found or not unnamed or len(schema.names) != len(columns):
            absent = [name for name in schema.names if name not in found]
            used = set(found.values())
            extra = [column.name for j, column in enumerate(columns) if j not in used]
            if extra or (absent and strict):
                raise InputError(mismatch(absent, extra))
            return InputForm("frame", list(found.values()), list(found))
    if schema.n_columns not in (None, len(columns)):
        raise InputError(
            f"The model takes {schema.n_columns} columns and the data has {len(columns)} features: "
            f"{listed(column.name for column in columns)}. "
            "Name any others in data.target, data.id or data.drop."
        )
    # A function, or an estimator that records nothing, gets the data as the user gave it.
    names = schema.names or (labels if schema.n_columns is None else None)
    order = list(range(len(columns)))
    return InputForm("array", order) if names is None else InputForm("frame", order, list(names))


def _places(names: list[str], columns: tuple[Column, ...]) -> dict[str, int]:
    place = {column.name.replace(" ", "_"): j for j, column in enumerate(columns)}  # as LightGBM spells them
    place |= {column.name: j for j, column in enumerate(columns)}
    place = {f"_{name}": j for name, j in place.items()} | place  # LightGBM's spelling of " age"
    return {name: j for name in names if (j := place.get(name, place.get(tidy(name)))) is not None}


def _names_all(schema: Schema, columns: tuple[Column, ...]) -> bool:
    return len(schema.names or ()) == len(columns) == len(_places(schema.names or [], columns))


def _spellings(estimator: Any, form: InputForm, columns: list[Column]) -> dict[str, list[Any]]:
    """An encoder takes a category that is spelt otherwise for an unknown one, often in silence."""
    by_label = encoded_columns(estimator)
    labelled = zip(form.labels, columns, strict=False)  # an array has no labels
    encoded = {column.name: by_label[label] for label, column in labelled if label in by_label}
    require_categorical([column for column in columns if column.name in encoded])
    for column in columns:
        _refuse_text_for_other_values(column, encoded.get(column.name, []))
    anywhere = all_categories(estimator)
    spellings = {
        column.name: _spelt(encoded[column.name])
        if column.name in encoded
        else _texts_among(anywhere, column)
        for column in columns
    }
    return {name: texts for name, texts in spellings.items() if any(texts)}


def _refuse_text_for_other_values(column: Column, known: list[Any]) -> None:
    """A file holds intervals and dates as text, none of which their encoder knows."""
    values = [value for value in known if not pd.isna(value)]
    if values and not any(isinstance(value, str) for value in values) and isinstance(column.values[0], str):
        raise InputError(
            f"Column {column.name!r} holds text, and the model was trained on values such as {values[0]!r}. "
            f"{_TYPED}, with the types of training."
        )


def _spelt(known: list[Any]) -> list[Any]:
    """The categories that a file may have otherwise."""
    texts = [value for value in known if value is None or isinstance(value, str)]
    return texts + [float(value) for value in known if is_fraction(value)]


def _texts_among(known: list[Any], column: Column) -> list[Any]:
    """The column's categories among those of any column. Numbers were text only if all are known as text."""
    own = set(column.categories or ()) - {None}
    if not own:
        return []
    texts = [value for value in known if isinstance(value, str)]
    met = [texts[place] for place in places_among(texts, column) if place >= 0]
    numbers = {text_of(value) for value in known if not isinstance(value, str)}
    return met if column.holds_text or (len(met) == len(own) and not own <= numbers) else []


def _own_levels(column: Column) -> list[Any]:
    return list(column.levels) or [value for value in column.values if value is not None]


def _require_own_levels(columns: list[Column]) -> None:
    if untyped := [column.name for column in columns if column.dtype != "category"]:
        raise InputError(
            f"The model does not record its categories, as XGBoost did not before 3.1, so the codes of "
            f"{listed(untyped)} are unknown. {_TYPED} with the `category` dtypes that it was trained on. "
            "If it was trained on the codes themselves, the categories are 0, 1, ... up to the largest."
        )


def _as_trained(column: Column, recorded: list[Any]) -> list[Any]:
    if (levels := trained_levels(recorded, _own_levels(column))) is None:
        raise InputError(
            f"XGBoost does not keep the names of non-ASCII categories, so column {column.name!r} must "
            f"have the very categories that it was trained on, in order. {_TYPED}, which keep them."
        )
    return list(map(level_to_json, levels))


def _booster_form(schema: Schema, columns: tuple[Column, ...], labels: list[Any] | None) -> InputForm:
    form = _ordered(schema, columns, labels, strict=True)
    ordered = [columns[j] for j in form.order]
    flagged = [ordered[i] for i in sorted(schema.categorical)]
    require_categorical(flagged)
    if schema.reads == "text":
        _refuse_text(ordered, schema.categorical)
        if gaps := [column.name for column in flagged if None in (column.categories or ())]:
            raise InputError(
                f"The model takes no missing category, and the data has some in {listed(gaps)}. Fill them in "
                "as for training. If a word such as NA is a category there, leave it out of data.missing."
            )
        return form
    form = replace(form, numeric=True)
    if schema.levels is not None:
        return replace(form, levels=_recorded_levels(ordered, schema.levels, schema.categorical))
    if form.container == "array" and not any(column.dtype == "category" for column in flagged):
        _refuse_text(ordered, frozenset())
        return form  # the numbers are the codes
    _require_own_levels(flagged)
    return with_categories(form, columns, flagged)


def _refuse_text(columns: list[Column], allowed: frozenset[int]) -> None:
    if text := [column.name for i, column in enumerate(columns) if column.holds_text and i not in allowed]:
        raise InputError(f"The model was trained on numbers in {listed(text)}, where the data has text.")


def _likeness(column: Column, recorded: list[set[str]]) -> float:
    own = set(column.categories or ()) - {None}
    return max((len(own & texts) / max(len(own | texts), 1) for texts in recorded), default=0)


def _recorded_levels(
    columns: list[Column], recorded: list[list[Any]], flagged: frozenset[int]
) -> list[list[Any] | None]:
    # LightGBM records the categories of its `category` columns, but not which columns those were.
    # An ordered one is not even flagged, and shows only by having much the same categories.
    texts = [{as_read(text_of(level)) for level in levels} for levels in recorded]
    evidence = {
        i: (column.holds_text, i in flagged, column.dtype == "category", _likeness(column, texts))
        for i, column in enumerate(columns)
        if column.categories is not None
    }
    is_flag = {i for i in evidence if all(value in (0, 1, None) for value in columns[i].values)}
    possible = (
        i for i, (*signs, likeness) in evidence.items() if any(signs) or i not in is_flag or likeness > 0.7
    )
    likeliest = sorted(possible, key=evidence.__getitem__, reverse=True)
    chosen = sorted(likeliest[: len(recorded)])
    if len(chosen) < len(recorded):
        raise InputError(
            f"The model was trained on {len(recorded)} category columns and the data has {len(chosen)}. "
            "List the others under data.categorical."
        )
    _refuse_text(columns, frozenset(chosen))
    known = {i: _as_trained(columns[i], values) for i, values in zip(chosen, recorded, strict=True)}
    for i, values in known.items():
        column, levels = columns[i], list(map(from_json, values))
        if column.categories != (None,) and max(places_among(levels, column)) < 0:
            raise InputError(
                f"Column {column.name!r} has none of the model's categories: {listed(map(text_of, levels))}."
            )
    return [known.get(i) for i in range(len(columns))]
