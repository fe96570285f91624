"""Finding how categories were spelt for a model that keeps only their hashes, as CatBoost does.

A file's reader makes "Private" of " Private", 1234 of "01234" and True of "true". Such a model takes those
for new categories, in silence, so it is asked which spellings it tells from one that it cannot have seen.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from limesweep.data.dataset import Column
from limesweep.models.libraries import schemas_of
from limesweep.models.model import Model

_N_CATEGORIES, _N_PROBES = 24, 24
_UNSEEN = "\x01"


def with_learnt_spellings(model: Model) -> Model:
    if model.form.container != "frame" or all(each.reads != "text" for each in schemas_of(model.source)):
        return model
    spellings = dict(model.form.spellings)
    for place, j in enumerate(model.input_features):
        column = model.columns[j]
        if column.categories and not column.dummies and column.name not in spellings:
            with suppress(Exception):  # a step before it may take no text here
                options = _options(column)
                counts = [_count_known(model, place, texts) for texts in options]
                if max(counts) > counts[0]:
                    spellings[column.name] = options[int(np.argmax(counts))]
    return replace(model, form=replace(model.form, spellings=spellings))


def _options(column: Column) -> list[list[str]]:
    """The categories as they were read, and then as a file may have had them."""
    texts = [text for text in column.categories or () if text is not None]
    if column.holds_text:
        others = [[f" {text}" for text in texts], [f"{text} " for text in texts]]
    elif all(text.isdigit() for text in texts):
        width = max(map(len, texts))
        others = [[text.zfill(width + more) for text in texts] for more in range(3)]
        others.append([f"{text}.0" for text in texts])
    else:
        others = [list(map(str.lower, texts)), list(map(str.upper, texts))]
    return [texts, *others]


def _count_known(model: Model, place: int, texts: list[str]) -> int:
    assert model.probes is not None
    tried = [_UNSEEN, *texts[:: -(-len(texts) // _N_CATEGORIES)]]
    probes = model.probes[:_N_PROBES]
    table = model.model_input(np.tile(probes, (len(tried), 1)))
    table.isetitem(place, pd.Series(np.repeat(tried, len(probes)), dtype=object))
    outputs = model.call(table).reshape(len(tried), -1)
    return int((outputs[1:] != outputs[0]).any(axis=1).sum())
