"""Messages that name a key as its caller writes it, in a spec or as an argument in Python."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from limesweep.errors import InputError
from limesweep.text import nearest

Layout = dict[str, list[str]]  # the keys of each section; "" is the top level

_LIME_ARGUMENTS = {
    "model_regressor": "For lime's model_regressor=Ridge(alpha), set grid.ridge_alpha",
    "discretize_continuous": 'For lime\'s discretize_continuous=False, set grid.discretizer = "none"',
    "kernel": "The kernel is always lime's own. grid.kernel_width or grid.kernel_multiplier sets its width",
    "random_state": "The seeds are repeat.seeds (in Python, seeds=)",
    "mode": "lime's mode is model.task (in Python, task=)",
    "categorical_features": "List such columns under data.categorical (in Python, categorical=)",
    "categorical_names": "Categories keep the names that they have in the data",
    "class_names": "Classes keep the model's names. model.label (in Python, label=) picks one to explain",
    "labels": "model.label (in Python, label=) picks the class to explain",
    "top_labels": "Of three or more classes, the predicted one is explained unless model.label picks another",
    "training_data": "The training data is data.path",
    "training_labels": "The training labels are data.target (in Python, y_train=)",
    "training_data_stats": "The statistics are always computed from the training data",
    "feature_names": "Features take their names from the file's header (in Python, feature_names=)",
    "predict_fn": "A function is model.function (in Python, the first argument)",
}
_STUDY_KEYS = ("data.name", "model.name", "model.seeds")
_SPEC_KEY = re.compile(
    r"\b(?:data|model|repeat|grid)\.(?P<key>\w+)\b(?: \(in Python, (?P<keyword>\w+)=\))?(?P<ending>:| =|\()?"
)


@contextmanager
def in_python_terms(keywords: Collection[str]) -> Iterator[None]:
    """Have the block's InputError name a spec's keys as the caller's `keywords`, where it has such a one."""
    try:
        yield
    except InputError as error:
        error.args = (_with_keywords(str(error), keywords),)
        raise


@contextmanager
def prefixing_errors(prefix: str) -> Iterator[None]:
    """Begin the block's InputError with a `prefix`, which says where in a spec the mistake is."""
    try:
        yield
    except InputError as error:
        error.args = (f"{prefix}{error}",)
        raise


def refuse_unknown_keywords(given: Collection[str], keywords: Collection[str]) -> None:
    """Refuse any name in `given` that is not among the `keywords` of a caller that takes one seed."""
    for name in given:
        if name not in keywords:
            meant = "seed" if name == "random_state" else nearest(name, keywords, cutoff=0)
            hint = f"{_LIME_ARGUMENTS[name]}." if name in _LIME_ARGUMENTS and meant != "seed" else None
            raise InputError(f"Unknown argument {name!r}. {hint or f'Did you mean {meant!r}?'}")


def _with_keywords(message: str, keywords: Collection[str]) -> str:
    def keyword(found: re.Match[str]) -> str:
        name = found["keyword"] or found["key"]
        if name not in keywords or found["ending"] == "(":
            return found[0]
        return name + (found["ending"] or "=")

    return _SPEC_KEY.sub(keyword, message)


def complaint(error: ValidationError, layout: Layout, within: str = "") -> str:
    """One sentence on the likeliest cause of an error.

    Args:
        error: What pydantic found.
        layout: The keys that may have been meant.
        within: The section that was checked, if not the whole spec.
    """
    # A misspelt key also counts as a missing one, and the spelling is the cause.
    problem: Any = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    location = [part for part in (within, *problem["loc"]) if part and isinstance(part, str)]
    key = ".".join(location)
    subject = f"[{key}]" if key in layout else key
    given = f"{problem['input']!r:.80}"
    match problem["type"]:
        case "extra_forbidden" if key in _STUDY_KEYS:
            return f"{key} is only for a study. To make this spec one, write [[{location[0]}]]."
        case "extra_forbidden" if location[-1] in _LIME_ARGUMENTS:
            return f"Unknown key {key!r}. {_LIME_ARGUMENTS[location[-1]]}."
        case "extra_forbidden":
            return f"Unknown key {key!r}. Did you mean {_nearest_key(location, layout)!r}?"
        case "missing":
            return f"The spec needs {subject}."
        case "model_type" | "dict_type":
            return f"{subject} should be a table of keys and values, not {given}."
        case "too_short":
            return f"{subject} should not be empty."
        case "value_error":
            return f"{subject} {problem['ctx']['error']}."
        case "greater_than_equal":
            return f"{subject} should be at least {problem['ctx']['ge']:g}, not {given}."
        case "less_than_equal":
            return f"{subject}: {given} is over the limit of {problem['ctx']['le']:,}."
    return f"{subject} {problem['msg'].partition(' ')[2]}, not {given}."


def _nearest_key(location: list[str], layout: Layout) -> str:
    """Prefers the key's own section, unless the key is spelt right and belongs in another."""
    section, key = "".join(location[:-1]), location[-1]
    own = layout[section]
    paths = {
        name: f"{home}.{name}".lstrip(".") for home in [*reversed(layout), section] for name in layout[home]
    }
    if key in paths:
        return paths[key]
    return paths[nearest(key, own) or nearest(key, paths) or nearest(key, own, cutoff=0) or own[0]]
