"""Keeping an explainer for each recent model, for only as long as that model stays the same."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from limesweep.api.drop_in.forwarding import forwarded_to
from limesweep.api.drop_in.row_explainer import RowExplainer
from limesweep.api.drop_in.snapshot import Snapshot
from limesweep.errors import InputError, warn
from limesweep.models.wrap import owner_of
from limesweep.records import Floats

_MOST_MODELS = 4
_CHANGES_TO_WARN_OF = 8  # in successive calls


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
        self._changes = 0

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
        recognised = self._recognised(row, options)
        known, outputs = recognised or self._new(row, options, build)
        self._known = [known, *(each for each in self._known if each is not known)][:_MOST_MODELS]
        if isinstance(known.explainer, str):
            raise InputError(known.explainer)
        self._changes = 0 if recognised else self._changes + 1
        if self._changes == _CHANGES_TO_WARN_OF:
            warn(
                "predict_fn, or something that it holds, differs in every call, so its samples are scored "
                "anew each time, which is slow. Keep counters and lists of results out of its reach."
            )
        assert outputs is not None
        return known.explainer, outputs

    def _recognised(self, row: Floats, options: Hashable) -> tuple[_Known, Floats | None] | None:
        """Only a snapshot shows that a model is the same. Probes can only show that it is not."""
        for known in self._known:
            explainer, outputs = known.explainer, None
            if known.options != options:
                continue
            if isinstance(explainer, RowExplainer) and explainer.runs_own_code:
                # Before the snapshot, since the call may change the function, as by loading a newer model.
                with suppress(Exception):  # another model need not take this one's samples
                    outputs = explainer.outputs_if_same(self._function, row, thorough=False)
                if outputs is None:
                    continue
            if known.snapshot.matches(Snapshot(self._function, self._owner)):
                if isinstance(explainer, RowExplainer) and outputs is None:
                    outputs = explainer.outputs(row)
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
                outputs = outputs if built.runs_own_code else built.outputs(row)  # as in later calls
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
