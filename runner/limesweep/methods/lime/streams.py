"""Saving and restoring a sequential explainer's place in its random numbers."""

import json

import numpy as np

from limesweep.records import Batch, Checkpoint


def save(random_state: np.random.RandomState, position: int) -> Checkpoint:
    """The place of `random_state`, as the checkpoint before the row at `position`."""
    # A place cannot be computed, because how many numbers a row takes depends on their values.
    return Checkpoint(position, json.dumps(random_state.get_state(), default=np.ndarray.tolist))


def resume(random_state: np.random.RandomState, batch: Batch) -> range:
    """Move a fresh `random_state` to the checkpoint of `batch`. Returns the rows still to be skipped."""
    if batch.checkpoint is None:
        return range(batch.positions.start)
    random_state.set_state(tuple(json.loads(batch.checkpoint.state)))
    return range(batch.checkpoint.position, batch.positions.start)
