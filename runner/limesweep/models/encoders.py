"""The categories that a model's encoders and boosters have learnt, and how they spell them."""

from typing import Any

from limesweep.models.libraries import package_of, parts_of, schemas_of


def encoded_columns(estimator: Any) -> dict[str, list[Any]]:
    """The categories learnt by those of its encoders that get a column as it is, by the column's name."""
    parts = list(parts_of(estimator))
    downstream = {id(inner) for part in parts for inner in parts_of(_steps(part)[1:])}
    found: dict[str, list[Any]] = {}
    for part in parts:
        if id(part) not in downstream:
            learnt = _learnt(_steps(part)[0], part)
            found = {name: values for name, values in learnt.items() if isinstance(name, str)} | found
    return found


def all_categories(estimator: Any) -> list[Any]:
    """Of any column: behind other steps, an encoder or a booster no longer knows the columns' names."""
    lists = [values for part in parts_of(estimator) for values in _learnt(part, part).values()]
    lists += [levels for schema in schemas_of(estimator) for levels in schema.levels or ()]
    return [value for values in lists for value in values]


def known_categories(source: Any, name: str) -> set[str] | None:
    """The texts that a ready model may know as categories of a column. None if it does not say."""
    known = encoded_columns(source).get(name) or all_categories(source)
    return {value for value in known if isinstance(value, str)} or None


def _steps(part: Any) -> list[Any]:
    """A Pipeline's steps but for imputers, which leave the values that are present as they are."""
    steps = part.steps if type(part).__name__ == "Pipeline" else ()
    return [step for _, step in steps if not type(step).__name__.endswith("Imputer")] or [part]


def _learnt(encoder: Any, receiver: Any) -> dict[str | int, list[Any]]:
    """An encoder's categories, by the name or else the place of the column that `receiver` gets."""
    state = getattr(encoder, "__dict__", {})
    if isinstance(categories := state.get("categories_"), list) and all(
        hasattr(c, "tolist") for c in categories
    ):
        names = getattr(receiver, "feature_names_in_", ())
        keys = names if len(names) == len(categories) else range(len(categories))
        return dict(zip(keys, map(list, categories), strict=True))
    if isinstance(by_column := state.get("encoder_dict_"), dict):  # feature-engine
        return {name: list(values) for name, values in by_column.items()}
    if package_of(encoder) == "category_encoders" and "ordinal_encoder" not in state:  # else that one knows
        mapping = state.get("mapping") or {}
        by_column = (
            mapping if isinstance(mapping, dict) else {each["col"]: each["mapping"] for each in mapping}
        )
        return {
            name: list(values if isinstance(values, dict) else values.index)
            for name, values in by_column.items()
        }
    return {}
