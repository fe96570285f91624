"""The categories that a model's encoders and boosters have learnt, and how they spell them."""

from typing import Any

from limesweep.models.libraries import library_of, parts_of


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
    lists: list[list[Any]] = []
    for part in parts_of(estimator):
        lists += _learnt(part, part).values()
        if library_of(part).suffixes and library_of(part).is_fitted(part):
            lists += library_of(part).schema(part).levels or ()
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
    if type(encoder).__module__ == "category_encoders.ordinal":  # which its other encoders hold
        return {entry["col"]: list(entry["mapping"].keys()) for entry in state.get("mapping") or ()}
    return {}
