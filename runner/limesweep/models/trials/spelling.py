"""Finding how categories were spelt for a model that does not say: CatBoost, or the user's own code.

A file's reader makes "Private" of " Private", 1234 of "01234" and True of "true". A model takes those for new
categories, often in silence, so it is asked which spellings it tells from ones that it cannot have seen.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from limesweep.data.dataset import Column
from limesweep.models.libraries import schemas_of
from limesweep.models.model import Model, ProbeScreen
from limesweep.models.user_code import SpecFunction
from limesweep.records import FLOAT32_TOLERANCE, Bools, Floats

_N_CATEGORIES, _N_PROBES = 16, 24
_UNSEEN = ("qzx", "~j7~", "Wv 0kq")


def with_learnt_spellings(model: Model, screen: ProbeScreen | None) -> Model:
    keeps_hashes = any(schema.reads == "text" for schema in schemas_of(model.source))
    from_python = model.estimator is None and not isinstance(model.source, SpecFunction)  # no file was read
    if model.form.container != "frame" or from_python or not (keeps_hashes or model.may_crash):
        return model
    spellings = dict(model.form.spellings)
    for j, column in enumerate(model.columns):
        if column.categories and not column.dummies and column.name not in spellings:
            with suppress(Exception):  # it need not take text here, or a new category
                if texts := _better_spelling(model, j, keeps_hashes, screen if model.may_crash else None):
                    spellings[column.name] = texts
    return replace(model, form=replace(model.form, spellings=spellings))


def _better_spelling(
    model: Model, j: int, keeps_hashes: bool, screen: ProbeScreen | None
) -> list[str] | None:
    column = model.columns[j]
    options = _options(column)
    codes = range(0, len(options[0]), -(-len(options[0]) // _N_CATEGORIES))
    as_read = _outputs(model, _samples(model, j, codes))
    if not keeps_hashes and _differ(as_read, as_read[0]).any():
        return None
    tried = (*_UNSEEN, *(texts[code] for texts in options for code in codes))
    columns = (*model.columns[:j], Column(column.name, tried, "object", tried), *model.columns[j + 1 :])
    trial, samples = replace(model, columns=columns), _samples(model, j, range(len(tried)))
    if screen and len(screen(trial, samples)) < len(samples):
        return None
    unseen, spelt = np.split(_outputs(trial, samples), [len(_UNSEEN)])
    counts = _differ(spelt, unseen[0]).reshape(len(options), -1).sum(axis=1)
    better = counts.max() > _differ(as_read, unseen[0]).sum() and not _differ(unseen, unseen[0]).any()
    return options[counts.argmax()] if better else None


def _options(column: Column) -> list[list[str]]:
    """The ways in which a file may have had the categories."""
    texts = [text for text in column.categories or () if text is not None]
    if column.holds_text:
        return [[f" {text}" for text in texts], [f"{text} " for text in texts]]
    if all(text.isdigit() for text in texts):
        width = max(map(len, texts))
        padded = [[text.zfill(width + more) for text in texts] for more in range(3)]
        return [texts, *padded, [f"{text}.0" for text in texts]]
    return [texts, list(map(str.lower, texts)), list(map(str.upper, texts))]


def _samples(model: Model, j: int, codes: range) -> Floats:
    assert model.probes is not None
    samples = np.tile(model.probes[:_N_PROBES], (len(codes), 1))
    samples[:, j] = np.repeat(codes, _N_PROBES)
    return samples


def _outputs(model: Model, samples: Floats) -> Floats:
    """A row for each code."""
    outputs = model.call(model.model_input(samples)).astype(np.float64)
    return np.nan_to_num(outputs).reshape(len(samples) // _N_PROBES, -1)


def _differ(outputs: Floats, other: Floats) -> Bools:
    return np.any(np.abs(outputs - other) > FLOAT32_TOLERANCE * np.abs(other).max(), axis=1)
