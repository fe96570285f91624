"""Finding the numeric columns that a model takes as codes, whichever encoder it hides and wherever.

Such a model gives one answer for a code and another for the numbers on both sides of it, or none at all.
A smooth model does not jump, and a tree's split has the code on one of its sides.
"""

import math

import numpy as np
import pandas as pd

from limesweep.data.dataset import Dataset
from limesweep.models.model import Model, ProbeScreen
from limesweep.models.probes import N_FIRST, largest_finite
from limesweep.records import Bools, Floats

_ROWS_READ = 4096
_FEW = 20  # distinct values
_STEPS = (1, 2, -1, -2)
_ROUNDING = 1e-5  # of the largest output
_JUMP = 100  # how much more a code's output differs from those beside it than they do from each other


def columns_taken_as_codes(model: Model, dataset: Dataset, screen: ProbeScreen | None) -> list[int]:
    """Return the places of the numeric features that a model takes as codes.

    Args:
        model: A model with its probes.
        dataset: The data whose training values are tried as codes.
        screen: Tries samples in a worker first. A model that crashes on them is not tried here.
    """
    if model.form.container == "codes":  # it was trained here, on the features as they are listed
        return []
    if not model.description.runs_own_code and not model.description.has_inner_categories:
        return []
    candidates = _candidates(dataset)
    if not candidates:
        return []
    trial = _CodeTrial(model, candidates)
    if screen:
        samples = np.vstack([trial.moved(list(candidates), step) for step in (0, *_STEPS)])
        if len(screen.survivable(model, samples)) < len(samples):
            return []
    return trial.search()


def _candidates(dataset: Dataset) -> dict[int, Floats]:
    """Some training values of each numeric feature that holds only integers, or few distinct values."""
    rows = dataset.train[:: math.ceil(len(dataset.train) / _ROWS_READ)]
    candidates = {}
    for j, column in enumerate(dataset.columns):
        if column.categories or column.dtype != "float64":
            continue
        values = rows[~np.isnan(rows[:, j]), j]
        count = len(np.unique(values))
        if count > 1 and (_are_integers(values) or count <= min(_FEW, len(values) // 2)):
            candidates[j] = values
    return candidates


def _are_integers(values: Floats) -> bool:
    return bool(((values % 1 == 0) & (np.abs(values) < 2**53)).all())


class _CodeTrial:
    """Probes that hold training values in the candidate columns."""

    def __init__(self, model: Model, candidates: dict[int, Floats]) -> None:
        assert model.probes is not None
        self._model, self._candidates = model, candidates
        first, random = model.probes[:N_FIRST], np.random.RandomState(0)
        complete = first[~np.isnan(first).any(axis=1)]
        self._samples = np.vstack([complete, complete])
        for j, values in candidates.items():
            evenly = np.resize(random.permutation(np.unique(values)), len(complete))
            self._samples[:, j] = np.concatenate([evenly, random.choice(values, len(complete))])

    def search(self) -> list[int]:
        """Return the coded columns. All candidates are tried at once, and halved only if the model jumps."""
        exact = self._outputs(self._samples)
        if not np.isfinite(exact).any():
            return []
        rounding = _ROUNDING * largest_finite(exact)
        found = []
        waiting = [list(self._candidates)]
        while waiting:
            chosen = waiting.pop()
            outputs = [self._outputs(self.moved(chosen, step)) for step in _STEPS]
            beside = np.array(np.broadcast_arrays(*outputs))  # (steps, samples, outputs)
            limits = 2 * beside[::2] - beside[1::2]  # extrapolated from above and from below
            jumps = np.abs(limits - exact).min(axis=0)
            refused = np.isfinite(exact).all(axis=1) & np.isnan(beside).all(axis=(0, 2))
            if len(chosen) == 1:
                [j] = chosen
                jumped = refused | (jumps > rounding + _JUMP * np.ptp(beside, axis=0)).any(axis=1)
                if self._is_coded(j, jumped, beside[0], rounding) or self._hashes(exact, beside, rounding):
                    found.append(j)
            elif refused.any() or (jumps > rounding).any():
                half = len(chosen) // 2
                waiting += [chosen[half:], chosen[:half]]
        return found

    def moved(self, chosen: list[int], steps: int) -> Floats:
        """Return the samples with some columns moved a very little.

        Args:
            chosen: The places of the columns to move.
            steps: How many steps of about a millionth, up or down.
        """
        samples = self._samples.copy()
        samples[:, chosen] += steps * np.clip(np.abs(samples[:, chosen]) * 1e-6, 1e-6, 0.1)
        return samples

    def _is_coded(self, j: int, jumped: Bools, beside: Floats, rounding: float) -> bool:
        """Whether most values jump, or else some do and the size of the others makes no difference.

        A quantity may have a few special values too, such as -999, but its size also counts.
        """
        n_jumps = len(np.unique(self._samples[jumped, j]))
        n_tried = len(np.unique(self._samples[:, j]))
        if n_jumps > max(1, n_tried / 2):
            return True
        fewest_jumps = 1 if n_tried <= _FEW else 2
        if n_jumps < fewest_jumps:
            return False
        shuffled = self.moved([j], 1)
        shuffled[:, j] = np.roll(shuffled[:, j], 1)
        return not (np.abs(self._outputs(shuffled) - beside) > rounding).any()

    def _hashes(self, exact: Floats, beside: Floats, rounding: float) -> bool:
        """A hashing encoder makes another category of each number, however close, and the same each time."""
        bends = np.abs(beside[0] - beside[1] + beside[2] - beside[3]).max(axis=1)
        erratic = (bends > _JUMP * rounding).mean() > 0.5
        return bool(erratic) and np.array_equal(self._outputs(self._samples), exact)

    def _outputs(self, samples: Floats) -> Floats:
        """The model's outputs, or NaN if it raises."""
        table = self._model.model_input(samples)
        if isinstance(table, pd.DataFrame):
            # Whole numbers go as integers: an encoder may know "3" but not "3.0".
            for place, j in enumerate(self._model.input_features):
                if j in self._candidates and _are_integers(samples[:, j]):
                    table.isetitem(place, samples[:, j].astype(np.int64))
        try:
            return self._model.numbers(table)
        except Exception:
            return np.full((len(samples), 1), np.nan)
