"""Finding a job that is done, in order to do it again."""

from typing import Any

from limesweep.records import Batch, Explanations
from limesweep.settings import Setting
from limesweep.store.queue.leases import nearest_checkpoint
from limesweep.store.queue.results import read_result


def done_job(connection: Any, series: Any, setting: Setting, index: int) -> tuple[Batch, Explanations]:
    """A batch of just the index-th done job of `series`, and the explanation that is stored for it."""
    stored = read_result(connection, series.id, index)
    position = int(stored.positions[0])
    checkpoint = nearest_checkpoint(connection, series.stream_id, position)
    return Batch((setting,), series.seed, range(position, position + 1), checkpoint), stored
