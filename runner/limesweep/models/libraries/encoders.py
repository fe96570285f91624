"""Reading the categories that the encoders of scikit-learn, feature-engine and category_encoders learnt."""

from typing import Any

from limesweep.models.libraries.base import package_of


def learnt_categories(encoder: Any, receiver: Any) -> dict[str | int, list[Any]]:
    """Return an encoder's categories, by the name or else the place of their column.

    Args:
        encoder: Any part of a model. One that is no encoder has learnt none.
        receiver: The part that knows the columns' names: the encoder, or the Pipeline that it begins.
    """
    state = getattr(encoder, "__dict__", {})
    arrays = state.get("categories_")
    if isinstance(arrays, list) and all(hasattr(array, "tolist") for array in arrays):
        names = getattr(receiver, "feature_names_in_", ())
        keys = names if len(names) == len(arrays) else range(len(arrays))
        return {key: list(array) for key, array in zip(keys, arrays, strict=True)}
    if isinstance(state.get("encoder_dict_"), dict):  # feature-engine
        return {name: list(values) for name, values in state["encoder_dict_"].items()}
    # Where such an encoder holds an ordinal one, that part knows the categories.
    if package_of(encoder) == "category_encoders" and "ordinal_encoder" not in state:
        return _mapped_categories(state.get("mapping") or {})
    return {}


def changing_steps(part: Any) -> list[Any]:
    """Return a Pipeline's steps, without imputers, which leave the values that are present as they are.

    Args:
        part: Any part of a model. One that is no Pipeline is its own only step.
    """
    if type(part).__name__ != "Pipeline":
        return [part]
    steps = [step for _, step in part.steps if not type(step).__name__.endswith("Imputer")]
    return steps or [part]


def _mapped_categories(mapping: Any) -> dict[str | int, list[Any]]:
    if not isinstance(mapping, dict):
        mapping = {entry["col"]: entry["mapping"] for entry in mapping}
    return {
        name: list(values if isinstance(values, dict) else values.index) for name, values in mapping.items()
    }
