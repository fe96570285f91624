"""pydantic's findings about a spec as one message that names the key."""

from typing import Any

from pydantic import ValidationError

from limesweep.text import nearest

Layout = dict[str, list[str]]  # the keys of each section; "" is the top level


def complaint(error: ValidationError, layout: Layout) -> str:
    # A misspelt key also counts as a missing one, and the spelling is the cause.
    problem: Any = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    location = [part for part in problem["loc"] if isinstance(part, str)]
    key = ".".join(location)
    subject = f"[{key}]" if key in layout else key
    given = f"{problem['input']!r:.80}"
    match problem["type"]:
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
