"""Synthetic samples by whose outputs a model is checked and recognised."""

import math

import numpy as np

from limesweep.data.dataset import Column, Dataset
from limesweep.records import Floats, Predict

N_FIRST = 64  # these tell what kind of model it is, and were all that version 0.1.0 stored
_N_WITH_GAPS = 16  # the others are complete, so a model that cannot take gaps still answers most of the first
_OCTILES = np.linspace(0, 1, 9)
_N_GROUPS = 32
_WIDE = 1_000  # features, above which there are half as many probes
_MOST_FAILED_CALLS = 160


def probe_samples(dataset: Dataset) -> Floats:
    """Return the probes, which depend on the training data alone and hold no row's own numbers.

    After the first come three equal parts, each of which meets a region of 0.5% five times on average:
    groups that cover every category and bin, samples beside training rows, and lime's normal draws.
    Stored sweeps hold these probes, so the order in which random numbers are drawn must not change.

    Args:
        dataset: The data whose training rows they resemble.
    """
    train = dataset.train
    for_first, for_rest = np.random.RandomState(0), np.random.RandomState(1)
    size = _part_size(train.shape[1])
    near_rows = train[for_rest.randint(len(train), size=size)]
    other_rows = train[for_rest.randint(len(train), size=size)]
    probes = np.empty((N_FIRST + 3 * size, train.shape[1]), order="F")
    for j, column in enumerate(dataset.columns):
        values = np.ascontiguousarray(train[:, j])
        near, drawn = near_rows[:, j], for_rest.permutation(other_rows[:, j])
        if column.categories is None:
            parts = _number_parts(values, near, drawn, for_first, for_rest)
        else:
            last = int(values.max())
            first = _first_codes(last, column.categories[last] is None, for_first)
            parts = [first, _grouped_codes(last + 1, size, for_rest), near, drawn]
        probes[:, j] = np.concatenate(parts)
    return np.ascontiguousarray(probes)


def groups(columns: tuple[Column, ...]) -> list[slice]:
    """Return runs of probes, each with as few categories as can be, that between them have every category.

    Args:
        columns: The features of the probes.
    """
    size = _part_size(len(columns)) // _N_GROUPS
    count = min(_N_GROUPS, max(len(column.categories or ()) for column in columns))
    return [slice(N_FIRST + size * i, N_FIRST + size * (i + 1)) for i in range(count)]


def beside_rows(columns: tuple[Column, ...]) -> slice:
    """Return the run of probes in which the categories of `columns` are as common as in training."""
    size = _part_size(len(columns))
    return slice(N_FIRST + size, N_FIRST + 2 * size)


def probe_outputs(predict: Predict, probes: Floats) -> Floats:
    """Return a model's outputs, with a row of NaN for each probe on which it raises.

    A batch that fails is halved. After too many failures, the later probes are given up too.

    Args:
        predict: The model.
        probes: The samples to try it on.
    """
    answers = {}  # by the place of the batch's first probe
    waiting = [range(len(probes))]
    failures = 0
    while waiting and failures < _MOST_FAILED_CALLS:
        batch = waiting.pop()
        try:
            answers[batch.start] = predict(probes[batch.start : batch.stop])
        except Exception:
            failures += 1
            if len(batch) > 1:
                half = len(batch) // 2
                waiting += [batch[half:], batch[:half]]
    width = max((answer.shape[1] for answer in answers.values()), default=1)
    outputs = np.full((len(probes), width), np.nan)
    for start, answer in answers.items():
        outputs[start : start + len(answer), : answer.shape[1]] = answer
    return outputs


def largest_finite(outputs: Floats) -> float:
    """Return the largest finite size among `outputs`, or 0. Rounding is measured as a share of it."""
    return float(np.abs(outputs[np.isfinite(outputs)]).max(initial=0))


def _number_parts(
    values: Floats,
    near: Floats,
    drawn: Floats,
    for_first: np.random.RandomState,
    for_rest: np.random.RandomState,
) -> list[Floats]:
    """A numeric column in the first probes and in each part. `near` and `drawn` are some of its `values`."""
    present = values[~np.isnan(values)]
    octiles = np.quantile(np.sort(present), _OCTILES, overwrite_input=True)
    mean, size = present.mean(), len(near)
    first = np.interp(_spread(for_first, N_FIRST), _OCTILES, octiles)
    if len(present) < len(values):
        _add_gaps(first, np.nan, for_first)
    covering = np.interp(_spread(for_rest, size), _OCTILES, octiles)
    beside = near + (mean - near) * for_rest.uniform(0, 0.01, size)
    normal = np.where(np.isnan(drawn), np.nan, for_rest.normal(mean, present.std(), size))
    return [first, covering, beside, normal]


def _first_codes(last: int, last_is_missing: bool, random: np.random.RandomState) -> Floats:
    """A categorical column in the first probes. `last` is its largest code in the training rows."""
    n_present = last if last_is_missing else last + 1
    codes = np.floor(_spread(random, N_FIRST) * n_present)
    if last_is_missing:
        _add_gaps(codes, last, random)
    return codes


def _add_gaps(first: Floats, gap: float, random: np.random.RandomState) -> None:
    """Make a column missing in half of those first probes that may have gaps."""
    chosen = random.permutation(_N_WITH_GAPS)[: _N_WITH_GAPS // 2]
    first[N_FIRST - _N_WITH_GAPS + chosen] = gap


def _part_size(n_features: int) -> int:
    return 1024 if n_features <= _WIDE else 512


def _spread(random: np.random.RandomState, size: int) -> Floats:
    """One number from each of `size` equal parts of 0 to 1, in random order."""
    return (random.permutation(size) + random.uniform(0.05, 0.95, size)) / size


def _grouped_codes(count: int, size: int, random: np.random.RandomState) -> Floats:
    """A categorical column in the part that covers all `count` codes, with one code a group if it can."""
    if count > _N_GROUPS:
        return np.floor(np.arange(size) * count / size)
    rounds = [random.permutation(count) for _ in range(math.ceil(_N_GROUPS / count))]
    return np.repeat(np.concatenate(rounds)[:_N_GROUPS], size // _N_GROUPS).astype(np.float64)
