"""Matching the data's columns with those that a ready model was trained on."""

from dataclasses import replace
from typing import Any

from limesweep.errors import InputError
from limesweep.inputs import boosters
from limesweep.inputs.boosters import Schema
from limesweep.inputs.categories import from_json, level_to_json
from limesweep.inputs.dataset import Column, text_of, tidy
from limesweep.inputs.estimators import parts_of
from limesweep.inputs.model_input import InputForm
from limesweep.inputs.wording import listed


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
    form = replace(form, spellings=_spellings(estimator, ordered))
    if form.container == "array" or not any(column.holds_text for column in ordered):
        return [form]
    # A file does not say which text was `category`, which a Pipeline that ends in a booster needs.
    return [
        form,
        replace(form, levels=[_own_levels(column) if column.holds_text else None for column in ordered]),
    ]


def absent_columns(estimator: Any, form: InputForm) -> list[str]:
    return [name for name in schema_of(estimator).names or () if name not in form.labels]


def _spellings(estimator: Any, columns: list[Column]) -> dict[str, str]:
    """An encoder that learnt " Private" would take the file's tidied "Private" for an unknown category."""
    known = {
        value
        for part in parts_of(estimator)
        for values in getattr(part, "categories_", ())
        for value in values
        if isinstance(value, str)
    }
    unknown = {text for column in columns for text in column.categories or ()} - known
    return {tidy(value): value for value in sorted(known) if tidy(value) in unknown}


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
    if numeric := [columns[i].name for i in sorted(schema.categorical) if columns[i].categories is None]:
        raise InputError(
            f"The model takes {listed(numeric)} as categories. List them under data.categorical."
        )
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
        texts = [tidy(text_of(from_json(value))) for value in values]
        seen = [tidy(text) for text in columns[i].categories or () if text is not None]
        if seen and set(texts).isdisjoint(seen):
            raise InputError(
                f"Column {columns[i].name!r} has none of the model's categories: {listed(texts)}."
            )
    return replace(form, levels=[known.get(i) for i in range(len(columns))])
