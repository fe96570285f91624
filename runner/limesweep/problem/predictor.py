"""Calling a model, by its own code or by the tree kernel, in a worker or in the user's own process."""

import logging
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from limesweep.errors import InputError, LimesweepError, describe, quietly
from limesweep.models.fingerprint import ModelFingerprint
from limesweep.models.probes import beside_rows
from limesweep.problem.parts import Data, Fetch
from limesweep.records import Floats, Ints, Predict
from limesweep.trees.forest import Forest

if TYPE_CHECKING:
    from limesweep.models.model import Model

_log = logging.getLogger(__name__)
KERNEL_DIFFERS = "The tree kernel differs from the model on this host, so the model's own predict is used"


class ModelError(LimesweepError):
    """The model gave no outputs for the samples of one call."""


class ConvertedTrees(NamedTuple):
    """A model's trees, and the test that the tree kernel must pass on each host.

    Attributes:
        forest: The trees.
        expected: The model's own outputs for the probes, and for any category that they lack.
        scores_real_rows: False if the model gets real rows as float32, which the trees don't follow.
    """

    forest: Forest
    expected: ModelFingerprint
    scores_real_rows: bool


class Predictor:
    """A prepared model in the process that calls it.

    Each part is fetched when it is first needed, so a worker that scores trees never loads the model itself.

    Args:
        fetch: Gives the prepared model's parts.
        is_checked: Whether the fingerprint was taken from this very model, in this process.
    """

    def __init__(self, fetch: Fetch, *, is_checked: bool = False) -> None:
        self._fetch = fetch
        self._is_checked = is_checked

    def try_out(self, samples: Floats) -> None:
        """Call a model that is not yet examined on `samples`, only to see whether the process survives."""
        self.model.try_out(samples)

    def check(self) -> None:
        """Raise an error unless the model gives its fingerprint's outputs on this host."""
        if self._is_checked:
            return
        predict = self.model.predict
        if difference := self.fingerprint.difference(predict):
            raise InputError(
                f"the model on this host is not deterministic, or is not the sweep's: {difference}"
            )
        if error := self.fingerprint.error(predict):
            raise LimesweepError(f"the model fails on every probe sample: {error}")
        self._is_checked = True

    def predict(self, samples: Floats, as_given: bool = False) -> Floats:
        """The model's own outputs for `samples`. If it raises anything, that becomes a ModelError.

        With `as_given` they are real rows: see `Model.as_given`.
        """
        return outputs_of(self.predict_as_given if as_given else self.own_predict, samples)

    @property
    def predict_as_given(self) -> Predict:
        """The model itself, for rows that are made of real cells."""
        self.check()
        return self.model.as_given.predict

    @property
    def rounds_real_rows(self) -> bool:
        """Whether `predict_as_given` may differ from `own_predict`, and so from the tree kernel."""
        return not self._trees.scores_real_rows if self._trees else bool(self.model.form.real_dtypes)

    @property
    def own_predict(self) -> Predict:
        """The model itself, once it has passed `check`."""
        self.check()
        return self.model.predict

    @cached_property
    def fingerprint(self) -> ModelFingerprint:
        """The outputs by which the model is recognised."""
        fingerprint: ModelFingerprint = self._fetch(Data.FINGERPRINT)
        return fingerprint

    @cached_property
    def kernel(self) -> Predict | None:
        """The tree kernel, if the model has trees and the kernel reproduces it on this host."""
        trees = self._trees
        if trees is None:
            return None
        from limesweep.trees.scorer import TreeScorer  # which imports numba

        scorer = TreeScorer(trees.forest)
        with quietly(), np.errstate(all="ignore"):
            if trees.expected.reproduced_by(scorer):
                return scorer
        _log.info(KERNEL_DIFFERS)
        return None

    @cached_property
    def _trees(self) -> ConvertedTrees | None:
        trees: ConvertedTrees | None = self._fetch(Data.TREES)
        return trees

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the parts, and not their owner. They are checked again on the host that loads it.

        The probes that lie beside training rows would give those rows away, so only earlier ones are kept.
        """
        kept = slice(beside_rows(self.model.columns).start)
        fingerprint = _part_of(self.fingerprint, kept)
        trees = self._trees
        if trees is not None:
            answered = np.flatnonzero(np.isfinite(fingerprint.outputs).all(axis=1))
            trees = trees._replace(expected=_part_of(fingerprint, answered))
        parts = {Data.MODEL: self.model, Data.FINGERPRINT: fingerprint, Data.TREES: trees}
        return Predictor, (parts.__getitem__,)

    @cached_property
    def model(self) -> "Model":
        """The model, which has not necessarily passed `check`."""
        model: Model = self._fetch(Data.MODEL)
        return model


def _part_of(fingerprint: ModelFingerprint, probes: slice | Ints) -> ModelFingerprint:
    return replace(fingerprint, samples=fingerprint.samples[probes], outputs=fingerprint.outputs[probes])


def outputs_of(predict: Predict, samples: Floats) -> Floats:
    """Call `predict` on `samples`, and turn whatever it raises into a ModelError."""
    try:
        return predict(samples)
    except Exception as error:
        raise ModelError(describe(error)) from error
