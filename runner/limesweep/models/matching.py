"""Matching the data's columns with those that a ready model was trained on."""

from dataclasses import replace
from typing import Any

from limesweep.data.categories import from_json, level_to_json
from limesweep.data.dataset import MISSING_TEXTS, Column, text_of, tidy
from limesweep.errors import InputError, warn
from limesweep.models import boosters
from limesweep.models.boosters import Schema
from limesweep.models.decode import InputForm, places_among
from limesweep.models.estimators import encoded_columns, parts_of
from limesweep.text import listed


def schema_of(estimator: Any) -> Schema:
    if boosters.library_of(estimator):
        return boosters.booster_schema(boosters.booster_of(estimator))
    names = getattr(estimator, "feature_names_in_", None)
    return Schema(
        getattr(estimator, "n_features_in_", None), None if names is None else list(map(str, names))
    )


def own_form(columns: tuple[Column, ...], labels: list[Any] | None) -> InputForm:
    """The data as the user gave it: a frame with these labels, or an array."""
    order = list(range(len(columns)))
    return InputForm("array", order) if labels is None else InputForm("frame", order, labels)


def input_forms(estimator: Any, columns: tuple[Column, ...], labels: list[Any] | None) -> list[InputForm]:
    """The forms that the estimator may take, the likeliest first."""
    schema = schema_of(estimator)
    if schema.names is not None and (labels is not None or not _unnamed(columns)):
        form = _by_name(schema.names, columns, strict=boosters.library_of(estimator) is not None)
    elif schema.n_columns in (None, len(columns)):
        # An estimator that records nothing is the user's own, and is treated like a function.
        form = own_form(columns, list(schema.names or ()) or (labels if schema.n_columns is None else None))
    else:
        raise InputError(
            f"The model takes {schema.n_columns} columns and the data has {len(columns)} features: "
            f"{listed(column.name for column in columns)}. "
            "Name any others in data.target, data.id or data.drop."
        )
    ordered = [columns[j] for j in form.order]
    if boosters.library_of(estimator):
        return [replace(_with_booster_levels(form, ordered, schema), numeric=True)]
    form = replace(form, spellings=_spellings(estimator, form, ordered))
    if form.container == "array" or not any(column.holds_text for column in ordered):
        return [form]
    # A file does not say which text was `category`, which a Pipeline that ends in a booster needs.
    return [
        form,
        replace(form, levels=[_own_levels(column) if column.holds_text else None for column in ordered]),
    ]


def absent_columns(estimator: Any, form: InputForm) -> list[str]:
    return [name for name in schema_of(estimator).names or () if name not in form.labels]


def _spellings(estimator: Any, form: InputForm, columns: list[Column]) -> dict[str, list[Any]]:
    """An encoder takes a category that is spelt otherwise for an unknown one, often in silence."""
    by_label = encoded_columns(estimator)
    labelled = zip(form.labels, columns, strict=False)  # an array has no labels
    encoded = {column.name: by_label[label] for label, column in labelled if label in by_label}
    _require_categorical([column for column in columns if column.name in encoded])
    # Behind other steps, an encoder no longer knows its columns' names.
    anywhere = [
        value for part in parts_of(estimator) for each in getattr(part, "categories_", ()) for value in each
    ]
    spellings = {}
    for column in columns:
        known = encoded.get(
            column.name, [value for value in anywhere if column.holds_text and value is not None]
        )
        texts = [value for value in known if value is None or isinstance(value, str)]
        if any(texts):
            spellings[column.name] = texts if column.name in encoded else _met_in(column, texts)
            _warn_of_lost_categories(column, spellings[column.name])
    return spellings


def _met_in(column: Column, texts: list[Any]) -> list[Any]:
    return [texts[place] for place in places_among(texts, column) if place >= 0]


def _require_categorical(columns: list[Column]) -> None:
    """lime would draw fractions for them, none of which is a category that the model knows."""
    if numeric := [column.name for column in columns if column.categories is None]:
        raise InputError(
            f"The model takes {listed(numeric)} as categories. List them under data.categorical "
            "(in Python, categorical=)."
        )


def _warn_of_lost_categories(column: Column, known: list[Any]) -> None:
    categories = column.categories or ()
    lost = sorted(set(known).intersection(MISSING_TEXTS).difference(categories))
    if lost and None in categories:
        warn(
            f"The model knows {listed(lost)} as categories of {column.name!r}, but a CSV or a workbook gives "
            "them as missing values, and the model gets those. Parquet and DataFrames keep them."
        )


def _unnamed(columns: tuple[Column, ...]) -> bool:
    return all(column.name == f"c{j}" for j, column in enumerate(columns))


def _by_name(names: list[str], columns: tuple[Column, ...], strict: bool) -> InputForm:
    """Unless `strict`, columns may be absent: a Pipeline need not be given those that it drops."""
    place = {column.name.replace(" ", "_"): j for j, column in enumerate(columns)}  # as LightGBM spells them
    place |= {column.name: j for j, column in enumerate(columns)}
    place = {f"_{name}": j for name, j in place.items()} | place  # LightGBM's spelling of " age"
    found = {name: j for name in names if (j := place.get(name, place.get(tidy(name)))) is not None}
    absent = [name for name in names if name not in found]
    used = set(found.values())
    extra = [column.name for j, column in enumerate(columns) if j not in used]
    if extra and len(names) == len(columns) and not found and _unnamed(columns):
        return own_form(columns, list(names))
    if extra or (absent and strict):
        raise InputError(mismatch(absent, extra))
    return InputForm("frame", list(found.values()), list(found))


def mismatch(absent: list[str], extra: list[str]) -> str:
    message = "The data's columns don't match the model's."
    if absent:
        message += f" The model needs {listed(absent)}, which the features lack."
    if extra:
        message += (
            f" It was not trained on {listed(extra)}: remove, or name in data.target, data.id or data.drop."
        )
    return message


def _own_levels(column: Column) -> list[Any]:
    return list(column.levels) or [value for value in column.values if value is not None]


def _as_trained(column: Column, recorded: list[Any]) -> list[Any]:
    if not any(isinstance(level, bytes) for level in recorded):
        return list(map(level_to_json, recorded))
    own = _own_levels(column)
    if recorded not in (boosters.garbled_by_xgboost(own), [str(level).encode() for level in own]):
        raise InputError(
            f"XGBoost does not keep the names of non-ASCII categories, so column {column.name!r} must "
            "have the very categories that it was trained on, in order. Parquet and DataFrames keep them."
        )
    return own


def _with_booster_levels(form: InputForm, columns: list[Column], schema: Schema) -> InputForm:
    _require_categorical([columns[i] for i in sorted(schema.categorical)])
    if schema.levels is None:
        levels = [
            _own_levels(column) if i in schema.categorical else None for i, column in enumerate(columns)
        ]
        return replace(form, levels=levels if form.container == "frame" else [])
    # LightGBM records the categories of its `category` columns, but not which columns those were.
    likeliest = sorted(
        (i for i, column in enumerate(columns) if column.categories is not None),
        key=lambda i: (
            not columns[i].holds_text,
            i not in schema.categorical,
            columns[i].dtype != "category",
        ),
    )
    chosen = sorted(likeliest[: len(schema.levels)])
    if len(chosen) < len(schema.levels):
        raise InputError(
            f"The model was trained on {len(schema.levels)} category columns and the data has {len(chosen)}. "
            "List the others under data.categorical."
        )
    if text := [column.name for i, column in enumerate(columns) if column.holds_text and i not in chosen]:
        raise InputError(f"The model was trained on numbers in {listed(text)}, where the data has text.")
    known = {i: _as_trained(columns[i], values) for i, values in zip(chosen, schema.levels, strict=True)}
    for i, values in known.items():
        column, levels = columns[i], list(map(from_json, values))
        if column.categories != (None,) and max(places_among(levels, column)) < 0:
            raise InputError(
                f"Column {column.name!r} has none of the model's categories: {listed(map(text_of, levels))}."
            )
        _warn_of_lost_categories(column, levels)
    return replace(form, levels=[known.get(i) for i in range(len(columns))])
