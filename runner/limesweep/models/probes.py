"""Synthetic samples by whose outputs a model is checked and recognised."""

from collections.abc import Iterator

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
    """Depends on the training data alone, and holds no row's own numbers.

    After the first come three equal parts, each of which meets a region of 0.5% five times on average:
    groups that cover every category and bin, samples beside training rows, and lime's normal draws.
    """
    train, first, random = dataset.train, np.random.RandomState(0), np.random.RandomState(1)
    size = _part_size(train.shape[1])
    probes = np.empty((N_FIRST + 3 * size, train.shape[1]), order="F")
    near, others = (train[random.randint(len(train), size=size)] for _ in range(2))
    for j, column in enumerate(dataset.columns):
        values, drawn = np.ascontiguousarray(train[:, j]), random.permutation(others[:, j])
        present = values[~np.isnan(values)]
        if column.categories is None:
            octiles, mean = np.quantile(np.sort(present), _OCTILES, overwrite_input=True), present.mean()
            head = np.interp(_spread(first, N_FIRST), _OCTILES, octiles)
            gap = np.nan if len(present) < len(values) else None
            rest = [
                np.interp(_spread(random, size), _OCTILES, octiles),
                near[:, j] + (mean - near[:, j]) * random.uniform(0, 0.01, size),
                np.where(np.isnan(drawn), np.nan, random.normal(mean, present.std(), size)),
            ]
        else:
            last = int(values.max())
            gap = last if column.categories[last] is None else None
            head = np.floor(_spread(first, N_FIRST) * (last + (gap is None)))
            rest = [_grouped_codes(last + 1, size, random), near[:, j], drawn]
        if gap is not None:
            head[-_N_WITH_GAPS:][first.permutation(_N_WITH_GAPS)[: _N_WITH_GAPS // 2]] = gap
        probes[:, j] = np.concatenate([head, *rest])
    return np.ascontiguousarray(probes)


def groups(columns: tuple[Column, ...]) -> Iterator[slice]:
    """Runs of probes, each with as few categories as can be, that between them have every category."""
    size = _part_size(len(columns)) // _N_GROUPS
    count = min(_N_GROUPS, max(len(column.categories or ()) for column in columns))
    return (slice(N_FIRST + size * i, N_FIRST + size * (i + 1)) for i in range(count))


def beside_rows(columns: tuple[Column, ...]) -> slice:
    """The probes in which each category is as common as in the training data."""
    size = _part_size(len(columns))
    return slice(N_FIRST + size, N_FIRST + 2 * size)


def probe_outputs(predict: Predict, probes: Floats) -> Floats:
    """The model's outputs, with a row of NaN for each probe on which it raises.

    A batch that fails is halved. After too many failures, the later probes are given up too.
    """
    answers, waiting, failures = [], [range(len(probes))], 0
    while waiting and failures < _MOST_FAILED_CALLS:
        part = waiting.pop()
        try:
            answers.append((part.start, predict(probes[part.start : part.stop])))
        except Exception:
            failures += 1
            half = len(part) // 2
            waiting += [part[half:], part[:half]] if half else []
    outputs = np.full((len(probes), max((answer.shape[1] for _, answer in answers), default=1)), np.nan)
    for start, answer in answers:
        outputs[start : start + len(answer), : answer.shape[1]] = answer
    return outputs


def _part_size(n_features: int) -> int:
    return 1024 if n_features <= _WIDE else 512


def _spread(random: np.random.RandomState, size: int) -> Floats:
    return (random.permutation(size) + random.uniform(0.05, 0.95, size)) / size


def _grouped_codes(count: int, size: int, random: np.random.RandomState) -> Floats:
    if count > _N_GROUPS:
        return np.floor(np.arange(size) * count / size)
    rounds = [random.permutation(count) for _ in range(-(-_N_GROUPS // count))]
    return np.repeat(np.concatenate(rounds)[:_N_GROUPS], size // _N_GROUPS).astype(np.float64)
