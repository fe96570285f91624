"""Saving and restoring a sequential explainer's place in its random numbers."""

import json

import numpy as np

from limesweep.records import Batch, Checkpoint


def save(random_state: np.random.RandomState, position: int) -> Checkpoint:
    # A place cannot be computed, because how many numbers a row takes depends on their values.
    return Checkpoint(position, json.dumps(random_state.get_state(), default=np.ndarray.tolist))


def resume(random_state: np.random.RandomState, batch: Batch) -> range:
    """Move a fresh stream to the batch's checkpoint. Returns the rows whose draws must still be skipped."""
    if batch.checkpoint is None:
        return range(batch.positions.start)
    random_state.set_state(tuple(json.loads(batch.checkpoint.state)))
    return range(batch.checkpoint.position, batch.positions.start)
