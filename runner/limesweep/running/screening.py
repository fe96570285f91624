"""Predicting real rows, and finding those on which the model raises, gives NaN or crashes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from limesweep.errors import LimesweepError
from limesweep.records import CrashScore, Floats
from limesweep.running.workers.pool import WorkerDiedError
from limesweep.store.queue.leases import MAX_ATTEMPTS

_BLOCK = 4096
_SPLIT = 64  # a block that fails is cut this many ways, since each crash costs a new process
_HOPELESS = 10  # rows that crash before any has worked


def despite_deaths(call: Callable[..., Any], *arguments: Any) -> Any:
    """Repeat a call whose worker dies, since it may only have been pre-empted."""
    score = 0
    while True:
        try:
            return call(*arguments)
        except WorkerDiedError as death:
            if (score := score + death.score) >= MAX_ATTEMPTS * CrashScore.CRASHED:
                raise


def screen_rows(
    predict: Callable[[Floats], Floats | str], rows: Floats, n_outputs: int
) -> tuple[Floats, dict[int, str]]:
    """The outputs of each row, NaN where there are none, and the errors by position."""
    outputs = np.full((len(rows), n_outputs), np.nan)
    errors: dict[int, str] = {}
    crashes = 0
    blocks = _cut(range(len(rows)), _BLOCK)
    while blocks:
        block = blocks.pop()
        samples = rows[block.start : block.stop]
        try:
            result = predict(samples) if len(block) > 1 else _insist(predict, samples)
        except WorkerDiedError as death:
            result, crashes = str(death), crashes + (len(block) == 1)
            if crashes >= _HOPELESS and np.isnan(outputs).all():
                raise LimesweepError(f"the model fails on every row tried: {result}") from None
        if not isinstance(result, str):
            outputs[block.start : block.stop] = result
        elif len(block) > 1:
            blocks += _cut(block, -(-len(block) // _SPLIT))
        else:
            errors[block.start] = result
    for position in np.flatnonzero(~np.isfinite(outputs).all(axis=1)).tolist():
        errors.setdefault(position, "the model returned NaN or infinity for this row")
        outputs[position] = np.nan
    if len(errors) == len(rows):
        raise LimesweepError(f"the model fails on every row: {errors[0]}")
    return outputs, errors


def _insist(predict: Callable[[Floats], Floats | str], row: Floats) -> Floats | str:
    """A row that fails here fails all of its jobs, so it gets as many attempts as a job would."""
    for _ in range(MAX_ATTEMPTS):
        outputs: Floats | str = despite_deaths(predict, row)
        if not isinstance(outputs, str):
            break
    return outputs


def _cut(whole: range, size: int) -> list[range]:
    """Last piece first, for a stack."""
    return [whole[start : start + size] for start in reversed(range(0, len(whole), size))]
