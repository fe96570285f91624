"""The random changes: nudged rows, and training rows that are drawn again. Each depends on its draw alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from limesweep.data.dataset import Dataset
from limesweep.problem.prepared import PreparedModel
from limesweep.records import Floats, Ints

# Each kind of change has random numbers of its own.
_NUDGE, _TRAIN, _BACKGROUND = range(3)


def nudged(dataset: Dataset, positions: Sequence[int], size: float, n_draws: int) -> Floats:
    """Rows with normal noise on their numbers, as (draws, rows, columns).

    Categories and gaps stay. Whole numbers stay whole, as do dates without a time of day, and no number
    is moved out of the training rows' range, where a count could be negative.

    Args:
        dataset: Has the rows, and the training rows that give each column's scale.
        positions: The rows to nudge. A row's noise depends on its row_id, and so not on the others.
        size: The noise's standard deviation, as a share of the column's.
        n_draws: How many times to nudge each row.
    """
    rows = dataset.rows[list(positions)]
    generators = [np.random.default_rng([_NUDGE, dataset.row_ids[position]]) for position in positions]
    noise = np.stack([each.standard_normal((n_draws, rows.shape[1])) for each in generators], axis=1)
    moved = np.repeat(rows[None], n_draws, axis=0)
    for number, column in enumerate(dataset.columns):
        known = dataset.train[np.isfinite(dataset.train[:, number]), number]
        if column.categories is not None or not len(known):
            continue
        own, steps = rows[:, number], size * known.std() * noise[:, :, number]
        if (known % 1 == 0).all():
            steps = np.rint(steps)
        moved[:, :, number] = np.clip(own + steps, np.fmin(own, known.min()), np.fmax(own, known.max()))
    return moved


def redrawn_places(prepared: PreparedModel, draw: int) -> Ints:
    """The places of the training rows of `prepared` that are drawn, with replacement, in a `draw`.

    Every class keeps at least one row, since a model that lacked a class would have other outputs.
    """
    generator, n_rows = np.random.default_rng([_TRAIN, draw]), len(prepared.train)
    places = generator.integers(n_rows, size=n_rows)
    classes = prepared.train_classes
    if classes is None or not prepared.model.classes:
        return places
    lost = np.setdiff1d(classes, classes[places])
    return np.array([*places, *(generator.choice(np.flatnonzero(classes == each)) for each in lost)])


def redrawn(prepared: PreparedModel, places: Ints, draw: int) -> PreparedModel:
    """The `prepared` model with the training rows at `places`, and any separate background of a `draw`."""
    train = background = prepared.train[places]
    if prepared.background is not prepared.train:
        n_rows = len(prepared.background)
        background = prepared.background[
            np.random.default_rng([_BACKGROUND, draw]).integers(n_rows, size=n_rows)
        ]
    classes = None if prepared.train_classes is None else prepared.train_classes[places]
    return replace(prepared, train=train, train_classes=classes, background=background)
