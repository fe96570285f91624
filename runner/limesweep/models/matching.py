"""Matching the data's columns with those that a ready model was trained on."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from limesweep.data.categories import dtype_from_text, from_json, level_to_json, to_json
from limesweep.data.dataset import Column, as_read, text_of, tidy
from limesweep.data.tables import TableKind
from limesweep.errors import InputError
from limesweep.models.decode import InputForm, is_fraction, places_among
from limesweep.models.description import ModelDescription
from limesweep.models.libraries.base import Schema
from limesweep.models.libraries.xgboost import trained_levels
from limesweep.text import listed

_ALIKE = 0.7  # the share of categories in common that shows a column to be one that a booster recorded
_TYPED = "Give the data as a DataFrame or a Parquet file"


def input_forms(
    model: ModelDescription, columns: tuple[Column, ...], labels: list[Any] | None, kind: TableKind | None
) -> Iterator[InputForm]:
    """Yield the forms that a model may take, the likeliest first.

    Each is made only once those before it have failed, since making it may refuse the data.

    Args:
        model: What the model says about itself.
        columns: The data's own columns, with a one-hot feature as its dummies.
        labels: The data's column labels, or None if it came as an array.
        kind: The user's kind of table, unless that is a DataFrame or a plain array.
    """
    for form in _plain_forms(model, columns, labels):
        if kind is None or (form.container == "frame") != (labels is not None):
            yield form
            continue
        own = replace(form, kind=kind)
        if labels is not None:
            own = replace(own, labels=[to_json(labels[j]) for j in form.order])
        # The libraries treat all tables with names alike, and are quickest with pandas.
        yield from (own, form) if model.runs_own_code or labels is None else (form, own)


def _plain_forms(
    model: ModelDescription, columns: tuple[Column, ...], labels: list[Any] | None
) -> Iterator[InputForm]:
    """The likely arrays and frames."""
    if model.schema.reads != "any":
        yield _booster_form(model.schema, columns, labels)
        return
    boosters = [schema for schema in model.inner_schemas if schema.reads != "any"]
    if boosters and _passes_columns_to(boosters[0], model, columns):
        yield _booster_form(boosters[0], columns, labels)

    # A Pipeline need not be given the columns that it drops.
    form = _ordered(_first_with_columns(model, columns), columns, labels, allow_absent=True)
    form = replace(form, spellings=_spellings(model, form, [columns[j] for j in form.order]))
    yield form
    if form.container == "array" and _are_whole_codes(columns):
        yield replace(form, array_dtype=columns[0].dtype)
    if form.container == "array" and labels is not None:  # scikit-learn records no labels but text
        form = replace(form, container="frame", labels=list(map(to_json, labels)))
        yield form
    if own_types := {column.name: str(column.own_type) for column in columns if _loses_its_type(column)}:
        yield replace(form, own_types=own_types)

    # A file does not say which columns were `category`, which a booster behind other steps needs.
    categorical = [column for column in columns if column.categories is not None]
    if form.container == "frame" and model.inner_schemas and categorical:
        not_boolean = [column for column in categorical if column.dtype != "bool"]
        if any(booster.reads == "code" and booster.levels is None for booster in boosters):
            _require_own_levels(not_boolean)
        yield with_categories(form, columns, [column for column in categorical if column.holds_text])
        yield with_categories(form, columns, not_boolean)

    # The user's own code may raise on a category that a file's reader has tidied.
    from_file = [column for column in categorical if column.format]
    tidied_texts = [column for column in from_file if column.holds_text and column.spellings]
    for chosen in (tidied_texts, from_file):
        if chosen:
            yield replace(form, as_written=[column.name for column in chosen])


def with_categories(form: InputForm, columns: tuple[Column, ...], chosen: list[Column]) -> InputForm:
    """Return a form in which some columns have the `category` dtype.

    Args:
        form: The form to start from.
        columns: The data's own columns, to which `form.order` refers.
        chosen: Those that are to have the dtype.
    """
    names = {column.name for column in chosen}
    ordered = [columns[j] for j in form.order]
    return replace(form, levels=[_own_levels(column) if column.name in names else None for column in ordered])


def mismatch(absent: list[str], extra: list[str]) -> str:
    """Return the message for data whose columns are not the model's.

    Args:
        absent: The model's columns that the data lacks.
        extra: The data's features that the model was not trained on.
    """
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
    """Refuse columns that are numbers in the data. Lime would draw fractions, which are no category.

    Args:
        columns: Those that the model takes as categories.
    """
    if numeric := [column.name for column in columns if column.categories is None]:
        raise InputError(
            f"The model takes {listed(numeric)} as categories. List them under data.categorical "
            "(in Python, categorical=)."
        )


def _are_whole_codes(columns: tuple[Column, ...]) -> bool:
    """Whether all columns are categories of one integer or boolean dtype, as in an array of such."""
    dtype = columns[0].dtype
    return dtype.startswith(("bool", "int", "uint")) and all(column.dtype == dtype for column in columns)


def _loses_its_type(column: Column) -> bool:
    """Whether the user's numbers or times are of another type than numpy's, in which they arrive."""
    if column.own_type in ("decimal", "date"):
        return True
    if column.own_type in (None, "object", column.dtype):
        return False
    return column.dtype != "float64" or not isinstance(dtype_from_text(str(column.own_type)), np.dtype)


def _passes_columns_to(booster: Schema, model: ModelDescription, columns: tuple[Column, ...]) -> bool:
    """Whether a booster inside the model gets all of the data's columns, as they are."""
    if model.transforms_columns:
        return False
    if model.schema.names is None and booster.names is None:
        return booster.n_columns == len(columns)
    return _names_all(booster, columns)


def _first_with_columns(model: ModelDescription, columns: tuple[Column, ...]) -> Schema:
    """The model's schema. If its first step records nothing, that of a later one that gets all columns."""
    if model.schema.names is None and model.schema.n_columns is None:
        for schema in model.inner_schemas:
            if _names_all(schema, columns):
                return schema
    return model.schema


def _ordered(
    schema: Schema, columns: tuple[Column, ...], labels: list[Any] | None, *, allow_absent: bool
) -> InputForm:
    """The data's columns in the model's order: by name if both have names, and else by position."""
    schema = _without_absent_constant(schema, columns)
    if schema.names is None or not _goes_by_name(schema.names, columns, labels):
        return _by_position(schema, columns, labels)
    found = _places(schema.names, columns)
    if labels and isinstance(labels[0], tuple):  # XGBoost joins the levels of a label
        joined = {" ".join(map(str, label)): j for j, label in enumerate(labels)} | found
        found = {name: joined[name] for name in schema.names if name in joined}
    used = set(found.values())
    absent = [name for name in schema.names if name not in found]
    extra = [column.name for j, column in enumerate(columns) if j not in used]
    if extra or (absent and not allow_absent):
        raise InputError(mismatch(absent, extra))
    return InputForm("frame", list(found.values()), list(found))


def _without_absent_constant(schema: Schema, columns: tuple[Column, ...]) -> Schema:
    names = [name for name in schema.names or () if name != schema.constant]
    if schema.constant and len(names) == len(columns) and not _places([schema.constant], columns):
        return schema._replace(n_columns=len(names), names=names)
    return schema


def _goes_by_name(names: list[str], columns: tuple[Column, ...], labels: list[Any] | None) -> bool:
    """Whether the data has names to match. c0, c1, ... are made up for data that has none."""
    if any(column.name != f"c{j}" for j, column in enumerate(columns)):
        return True
    if labels is None:
        return False
    return len(names) != len(columns) or bool(_places(names, columns))


def _by_position(schema: Schema, columns: tuple[Column, ...], labels: list[Any] | None) -> InputForm:
    if schema.n_columns not in (None, len(columns)):
        raise InputError(
            f"The model takes {schema.n_columns} columns and the data has {len(columns)} features: "
            f"{listed(column.name for column in columns)}. "
            "Name any others in data.target, data.id or data.drop."
        )
    order = list(range(len(columns)))
    if schema.names:
        return InputForm("frame", order, list(schema.names))
    # A function, or an estimator that records nothing, gets the data as the user gave it.
    if schema.n_columns is None and labels is not None:
        return InputForm("frame", order, list(map(to_json, labels)))
    return InputForm("array", order)


def _places(names: list[str], columns: tuple[Column, ...]) -> dict[str, int]:
    """Where each of a model's names is among the data's columns, for those that are."""
    exact = {column.name: j for j, column in enumerate(columns)}
    # LightGBM writes "_" for a space, also for the one in " age" that a file's reader strips.
    spelt = {name.replace(" ", "_"): j for name, j in exact.items()} | exact
    spelt = {f"_{name}": j for name, j in spelt.items()} | spelt
    found = {}
    for name in names:
        if name in spelt:
            found[name] = spelt[name]
        elif tidy(name) in spelt:
            found[name] = spelt[tidy(name)]
    return found


def _names_all(schema: Schema, columns: tuple[Column, ...]) -> bool:
    """Whether the schema names all of the data's columns, and no others."""
    names = schema.names or []
    return len(names) == len(columns) and len(_places(names, columns)) == len(columns)


def _spellings(model: ModelDescription, form: InputForm, columns: list[Column]) -> dict[str, list[Any]]:
    """The model's own spelling of each column's categories. An encoder takes another for a new category."""
    encoded = {
        column.name: model.categories_by_column[label]
        for label, column in zip(form.labels, columns, strict=False)  # an array has no labels
        if isinstance(label, str) and label in model.categories_by_column
    }
    require_categorical([column for column in columns if column.name in encoded])
    spellings = {}
    for column in columns:
        if column.name in encoded:
            _refuse_text_for_other_values(column, encoded[column.name])
            known = _texts_and_fractions(encoded[column.name])
        else:
            known = _texts_among(model.all_categories, column)
        if any(known):
            spellings[column.name] = known
    return spellings


def _refuse_text_for_other_values(column: Column, known: list[Any]) -> None:
    """A file holds intervals and dates as text, none of which their encoder knows."""
    values = [value for value in known if not pd.isna(value)]
    if values and not any(isinstance(value, str) for value in values) and isinstance(column.values[0], str):
        raise InputError(
            f"Column {column.name!r} holds text, and the model was trained on values such as {values[0]!r}. "
            f"{_TYPED}, with the types of training."
        )


def _texts_and_fractions(known: list[Any]) -> list[Any]:
    """Those of an encoder's categories that a file may spell otherwise."""
    texts = [value for value in known if value is None or isinstance(value, str)]
    return texts + [float(value) for value in known if is_fraction(value)]


def _texts_among(known: list[Any], column: Column) -> list[Any]:
    """The column's categories among those of any column. Numbers were text only if all are known as text."""
    own = set(column.categories or ()) - {None}
    if not own:
        return []
    texts = [value for value in known if isinstance(value, str)]
    met = [texts[place] for place in places_among(texts, column) if place >= 0]
    if column.holds_text:
        return met
    numbers = {text_of(value) for value in known if not isinstance(value, str)}
    if len(met) == len(own) and not own <= numbers:
        return met
    return []


def _own_levels(column: Column) -> list[Any]:
    return list(column.levels) or [value for value in column.values if value is not None]


def _require_own_levels(columns: list[Column]) -> None:
    if untyped := [column.name for column in columns if column.dtype != "category"]:
        raise InputError(
            f"The model does not record its categories, as XGBoost did not before 3.1, so the codes of "
            f"{listed(untyped)} are unknown. {_TYPED} with the `category` dtypes that it was trained on. "
            "If it was trained on the codes themselves, the categories are 0, 1, ... up to the largest."
        )


def _booster_form(schema: Schema, columns: tuple[Column, ...], labels: list[Any] | None) -> InputForm:
    """The one form that a booster takes, since it has recorded its columns and which are categories."""
    form = _ordered(schema, columns, labels, allow_absent=False)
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


def _recorded_levels(
    columns: list[Column], recorded: list[list[Any]], flagged: frozenset[int]
) -> list[list[Any] | None]:
    """For each column, the categories that the booster recorded for it, or None if it took numbers."""
    chosen = _category_columns(columns, recorded, flagged)
    if len(chosen) < len(recorded):
        raise InputError(
            f"The model was trained on {len(recorded)} category columns and the data has {len(chosen)}. "
            "List the others under data.categorical."
        )
    _refuse_text(columns, frozenset(chosen))
    known = {i: _as_trained(columns[i], levels) for i, levels in zip(chosen, recorded, strict=True)}
    return [known.get(i) for i in range(len(columns))]


def _category_columns(columns: list[Column], recorded: list[list[Any]], flagged: frozenset[int]) -> list[int]:
    """The places of the columns that most likely had the `category` dtype in training.

    LightGBM records the categories of such columns, but not which columns those were. An ordered one is
    not even flagged, and shows only by having much the same categories.
    """
    recorded_texts = [{as_read(text_of(level)) for level in levels} for levels in recorded]
    evidence = {}
    for i, column in enumerate(columns):
        if column.categories is None:
            continue
        signs = (column.holds_text, i in flagged, column.dtype == "category")  # the strongest first
        likeness = _likeness(column, recorded_texts)
        is_flag = all(value in (0, 1, None) for value in column.values)
        if any(signs) or not is_flag or likeness > _ALIKE:
            evidence[i] = (*signs, likeness)
    likeliest = sorted(evidence, key=lambda i: evidence[i], reverse=True)
    return sorted(likeliest[: len(recorded)])


def _likeness(column: Column, recorded: list[set[str]]) -> float:
    """The largest share of categories that the column has in common with any recorded one."""
    own = set(column.categories or ()) - {None}
    return max((len(own & texts) / max(len(own | texts), 1) for texts in recorded), default=0)


def _as_trained(column: Column, recorded: list[Any]) -> list[Any]:
    """A column's categories in training, as JSON. Refuses a column that cannot be given them."""
    trained = trained_levels(recorded, _own_levels(column))
    if trained is None:
        raise InputError(
            f"XGBoost does not keep the names of non-ASCII categories, so column {column.name!r} must "
            f"have the very categories that it was trained on, in order. {_TYPED}, which keep them."
        )
    as_json = [level_to_json(level) for level in trained]
    levels = [from_json(level) for level in as_json]
    if column.categories != (None,) and max(places_among(levels, column)) < 0:
        raise InputError(
            f"Column {column.name!r} has none of the model's categories: {listed(map(text_of, levels))}."
        )
    return as_json
