"""An `Explainer` that takes rows and labels as lime does, and knows its model by its outputs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from limesweep.api.explainer import Explainer
from limesweep.data.objects import with_rows
from limesweep.errors import LimesweepError, quietly
from limesweep.models.muting import muted
from limesweep.problem.problem import Problem
from limesweep.records import Batch, Explanations, Floats
from limesweep.settings import Setting

_FEW_PROBES = 64


class RowExplainer(Explainer):
    """Explains one row of numbers at a time, for any labels. It is made as an `Explainer` is.

    Attributes:
        probe_outputs: The model's outputs for the probes that it answers.
        runs_own_code: Whether the model has code from outside the known libraries.
    """

    def _prepare(self, problem: Problem, setting: Setting, seed: int) -> None:
        super()._prepare(problem, setting, seed)
        prepared, discretizer = problem.prepared, setting.get("discretizer")
        self._fingerprint, self.runs_own_code = prepared.fingerprint, prepared.model.description.runs_own_code

        answered = np.isfinite(self._fingerprint.outputs).all(axis=1)
        order = np.random.default_rng(0).permutation(np.flatnonzero(answered))
        self._probes, self.probe_outputs = self._fingerprint.samples[order], self._fingerprint.outputs[order]
        for number, column in enumerate(prepared.model.columns):
            if column.categories is not None:
                values = np.array([np.nan if text is None else float(text) for text in column.categories])
                self._probes[:, number] = values[self._probes[:, number].astype(int)]
        self._next_probe = 0

        self._bins = prepared.statistics.bins(discretizer, split=True)
        self._unlike_lime = {each.feature for each in prepared.statistics.split_bins(discretizer)}
        self._unlike_lime.update(np.flatnonzero(np.isnan(prepared.train).any(axis=0)).tolist())

    def outputs_if_same(self, function: Any, row: Floats, *, thorough: bool) -> Floats | None:
        """A function's outputs for a row, or None if it is not this explainer's model.

        Args:
            function: Takes lime's samples.
            row: The row.
            thorough: Whether to try all probes, or only the next few.
        """
        count = len(self._probes) if thorough else _FEW_PROBES
        chosen = (self._next_probe + np.arange(count)) % len(self._probes)
        self._next_probe, expected = chosen[-1] + 1, self.probe_outputs[chosen]
        with muted(), quietly():
            outputs = np.array(function(np.vstack([row, self._probes[chosen]])), float)
        outputs = outputs.reshape(len(outputs), -1)
        if outputs[1:].shape != expected.shape or not np.isfinite(outputs[1:]).all():
            return None
        return None if self._fingerprint.excess(outputs[1:], expected) else outputs[0]

    def outputs(self, row: Floats) -> Floats:
        """The outputs for a `row` of the model as it was given."""
        dataset = with_rows(self.empty_dataset, row)
        predict = self._served.inputs(replace(dataset, rows=dataset.rows[:0])).predict
        return predict(dataset.rows)[0]

    def lists(self, row: Floats, outputs: Floats, labels: Sequence[int], num_features: int) -> Explanations:
        """A row's list for each label. All labels and lengths share their samples.

        Args:
            row: The row.
            outputs: The model's outputs for it.
            labels: The places of the outputs to explain.
            num_features: The lists' length.
        """
        if not np.isfinite(outputs).all():
            raise LimesweepError("The model returned NaN or infinity for the row.")
        dataset = with_rows(self.empty_dataset, row)
        # With no rows, the model is not asked again for outputs that are known.
        method, rows, predict, _ = self._served.inputs(replace(dataset, rows=dataset.rows[:0]))
        places = np.arange(len(outputs))[list(labels)]
        values = dataset.rows.repeat(len(places), axis=0)
        rows = replace(rows, values=values, labels=places, outputs=outputs[places])
        batch = Batch((replace(self.setting, num_features=num_features),), self.seed, range(len(places)))
        with muted():
            outcome = method.explain(batch, rows, predict)
        [lists], [errors] = outcome.explanations, outcome.errors
        if errors:
            raise LimesweepError(errors[min(errors)])
        return lists

    def own_conditions(self, row: Floats, names: Sequence[str]) -> dict[int, str]:
        """By feature, the conditions of a `row` whose bins are not lime's, worded with these `names`."""
        features = self._unlike_lime.union(np.flatnonzero(np.isnan(row)).tolist())
        conditions = {}
        for each in reversed(self._bins) if features else ():  # from the bin of missing cells downwards
            is_for_gaps = each.feature not in conditions
            if each.feature in features and (
                is_for_gaps or row[each.feature] <= (np.inf if each.high is None else each.high)
            ):
                own_name = self.empty_dataset.columns[each.feature].name
                conditions[each.feature] = each.condition.replace(own_name, str(names[each.feature]))
        return conditions
