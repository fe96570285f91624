"""Finding the numeric columns that a model takes as codes, whichever encoder it hides and wherever.

Such a model gives one answer for a code and another for the numbers on both sides of it, or none at all.
A smooth model does not jump, and a tree's split has the code on one of its sides.
"""

from contextlib import suppress

import numpy as np
import pandas as pd

from limesweep.data.dataset import Dataset
from limesweep.models.libraries import parts_of, schemas_of
from limesweep.models.model import Model, ProbeScreen
from limesweep.models.probes import N_FIRST
from limesweep.records import Bools, Floats

_ROWS_READ = 4096
_FEW = 20  # distinct values
_STEPS = (1, 2, -1, -2)
_ROUNDING = 1e-5  # of the largest output
_JUMP = 100  # how much more a code's output differs from those beside it than they do from each other


def columns_taken_as_codes(model: Model, dataset: Dataset, screen: ProbeScreen | None) -> list[int]:
    if not model.may_crash and not _has_categories(model):
        return []
    rows = dataset.train[:: -(-len(dataset.train) // _ROWS_READ)]
    numeric = [
        j for j, column in enumerate(model.columns) if not column.categories and column.dtype == "float64"
    ]
    present = {j: rows[~np.isnan(rows[:, j]), j] for j in numeric}
    candidates = {j: values for j, values in present.items() if _could_be_codes(values)}
    if not candidates:
        return []
    trial = _Trial(model, candidates)
    tried = np.vstack([trial.moved(list(candidates), step) for step in (0, *_STEPS)])
    if screen and model.may_crash and len(screen(model, tried)) < len(tried):
        return []
    return trial.search()


def _has_categories(model: Model) -> bool:
    """A booster that is the whole model has already said which columns are its categories."""
    return any(schema.categorical for schema in schemas_of(model.source)[1:]) or any(
        hasattr(part, "categories_") or np.any(getattr(part, "is_categorical_", False))
        for part in parts_of(model.source)
    )


def _could_be_codes(values: Floats) -> bool:
    count = len(np.unique(values))
    return count > 1 and (_are_integers(values) or count <= min(_FEW, len(values) // 2))


def _are_integers(values: Floats) -> bool:
    return bool(((values % 1 == 0) & (np.abs(values) < 2**53)).all())


class _Trial:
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
        """Tries all candidates at once, and halves them only if the model jumps."""
        exact, found = self._outputs(self._samples), []
        waiting = [list(self._candidates)] if np.isfinite(exact).any() else []
        rounding = _ROUNDING * np.abs(exact[np.isfinite(exact)]).max(initial=0)
        while waiting:
            chosen = waiting.pop()
            beside = np.array(np.broadcast_arrays(*(self._outputs(self.moved(chosen, s)) for s in _STEPS)))
            limits = 2 * beside[::2] - beside[1::2]  # from above and from below
            jumps = np.abs(limits - exact).min(axis=0)
            refused = np.isfinite(exact).all(axis=1) & np.isnan(beside).all(axis=(0, 2))
            if len(chosen) == 1:
                jumped = refused | (jumps > rounding + _JUMP * np.ptp(beside, axis=0)).any(axis=1)
                if self._is_coded(chosen[0], jumped, beside[0], rounding) or self._hashes(
                    exact, beside, rounding
                ):
                    found += chosen
            elif refused.any() or (jumps > rounding).any():
                waiting += [chosen[len(chosen) // 2 :], chosen[: len(chosen) // 2]]
        return found

    def moved(self, chosen: list[int], steps: int) -> Floats:
        samples = self._samples.copy()
        samples[:, chosen] += steps * np.clip(np.abs(samples[:, chosen]) * 1e-6, 1e-6, 0.1)
        return samples

    def _is_coded(self, j: int, jumped: Bools, beside: Floats, rounding: float) -> bool:
        """A quantity may have a few special values too, such as -999, but its size also counts."""
        n_jumps, n_tried = len(np.unique(self._samples[jumped, j])), len(np.unique(self._samples[:, j]))
        if n_jumps > max(1, n_tried / 2):
            return True
        if n_jumps < (1 if n_tried <= _FEW else 2):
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
        """NaN if the model raises. Whole numbers go as integers: an encoder may know "3" but not "3.0"."""
        table = self._model.model_input(samples)
        for place, j in enumerate(self._model.input_features):
            if isinstance(table, pd.DataFrame) and j in self._candidates and _are_integers(samples[:, j]):
                table.isetitem(place, samples[:, j].astype(np.int64))
        with suppress(Exception):
            return self._model.call(table).astype(np.float64).reshape(len(samples), -1)
        return np.full((len(samples), 1), np.nan)
