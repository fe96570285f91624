"""Keeping an explainer for each recent model, for only as long as that model stays the same."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from limesweep.api.drop_in.forwarding import forwarded_to
from limesweep.api.drop_in.row_explainer import RowExplainer
from limesweep.api.drop_in.snapshot import Snapshot
from limesweep.errors import InputError
from limesweep.models.wrap import owner_of
from limesweep.records import Floats

_MOST_MODELS = 4


@dataclass(eq=False)
class _Known:
    """A model under some options, with its explainer or the reason why it has none."""

    options: Hashable
    snapshot: Snapshot
    explainer: RowExplainer | str


class KnownModels:
    """Finds or builds the explainer for a prediction function. One thread may use it at a time.

    Args:
        owner: The type of the object that holds it, which a function may refer to.
    """

    def __init__(self, owner: type) -> None:
        self._owner = owner
        self._known: list[_Known] = []  # the latest first
        self._function: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return KnownModels, (self._owner,)

    def find(
        self, function: Any, row: Floats, options: Hashable, build: Callable[[Any], RowExplainer]
    ) -> tuple[RowExplainer, Floats]:
        """The explainer of a model as it is now, and its outputs for a row. An InputError says why not.

        Args:
            function: The model's prediction function.
            row: The row to explain.
            options: All else on which the explainer depends.
            build: Makes a new explainer of a model.
        """
        self._function = forwarded_to(function)
        known, outputs = self._recognised(row, options) or self._new(row, options, build)
        self._known = [known, *(each for each in self._known if each is not known)][:_MOST_MODELS]
        if isinstance(known.explainer, str):
            raise InputError(known.explainer)
        assert outputs is not None
        return known.explainer, outputs

    def allow_for_own_calls(self) -> None:
        """Accept what explaining has changed in the latest function, which may count or log its calls."""
        known = self._known[0]
        keeps_count = isinstance(known.explainer, RowExplainer) and known.explainer.runs_own_code
        if keeps_count and not known.snapshot.matches(self._function):
            known.snapshot = Snapshot(self._function, self._owner)

    def _recognised(self, row: Floats, options: Hashable) -> tuple[_Known, Floats | None] | None:
        candidates = [each for each in self._known if each.options == options]
        for known in candidates:
            if not known.snapshot.matches(self._function):
                continue
            if isinstance(known.explainer, str):
                return known, None
            if known.explainer.is_scikit_learn and known.snapshot.is_whole:
                return known, known.explainer.outputs(row)
            if (outputs := known.explainer.outputs_if_same(self._function, row, thorough=False)) is not None:
                return known, outputs
            self._known.remove(known)
            return None
        # A function may hold much that has no bearing on its outputs, such as a list of earlier results.
        if _is_model_method(self._function):
            return None
        for known in candidates:
            if isinstance(known.explainer, RowExplainer) and known.explainer.runs_own_code:
                with suppress(Exception):  # another model need not take this one's samples
                    outputs = known.explainer.outputs_if_same(self._function, row, thorough=True)
                    if outputs is not None:
                        return known, outputs
        return None

    def _new(
        self, row: Floats, options: Hashable, build: Callable[[Any], RowExplainer]
    ) -> tuple[_Known, Floats | None]:
        """An estimator may reach the tree kernel. If it is refused or called otherwise, it is a function."""
        explainer: RowExplainer | str = ""
        outputs = None
        for model in [self._function, self._call] if _is_model_method(self._function) else [self._call]:
            try:
                built = build(model)
            except InputError as error:
                explainer = str(error)
                continue
            if (outputs := built.outputs_if_same(self._function, row, thorough=True)) is not None:
                explainer = built
                break
            explainer = "The model should give a column for each class, and the same outputs in every call."
        return _Known(options, Snapshot(self._function, self._owner), explainer), outputs

    def _call(self, samples: Any) -> Any:
        """The function of the present call, since an earlier one that was equal may have changed since."""
        return self._function(np.asarray(samples, float))


def _is_model_method(function: Any) -> bool:
    """Whether `function` is the method with which a known kind of model predicts."""
    with suppress(InputError):
        return owner_of(function) is not function
    return False
