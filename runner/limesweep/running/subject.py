"""A sweep's model and data in the parent process, and the parts that evaluator need of them."""

import uuid
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np

from limesweep.data.dataset import Dataset
from limesweep.errors import InputError, LimesweepError
from limesweep.methods.lime.audit import audit
from limesweep.methods.lime.stock import StockEngine
from limesweep.methods.protocol import Rows
from limesweep.methods.statistics import LimeStatistics
from limesweep.models.fingerprint import ModelFingerprint
from limesweep.models.model import Model
from limesweep.models.probes import probe_outputs
from limesweep.problem.evaluator import Evaluator, FastPart
from limesweep.records import Batch, Explanations, Floats, Record
from limesweep.running.screening import despite_deaths, screen_rows
from limesweep.running.workers.pool import Worker, WorkerDiedError
from limesweep.settings import Discretizer, Seeding, Setting
from limesweep.trees.convert.importer import import_forest
from limesweep.trees.forest import Forest

_TRIAL_SAMPLES = 500  # for each discretizer


class Subject:
    def __init__(
        self,
        model: Model,
        dataset: Dataset,
        probes: ModelFingerprint,
        worker: Worker,
        *,
        seeding: Seeding,
        label: str | None,
        stored: dict[int, tuple[str | None, float]],
    ) -> None:
        # Rows that joined the sweep later may have brought categories of their own.
        self.model = replace(model, columns=dataset.columns)
        self.dataset, self.probes, self.worker = dataset, probes, worker
        self.seeding = seeding
        self.stored = {position: known for position, known in stored.items() if position < len(dataset.rows)}
        self.label_index = model.label_index(label)
        self.key = uuid.uuid4().hex
        self.discretizers: set[Discretizer] = set()
        self._bench = Evaluator(self._part)

    def prepare(self, settings: Iterable[Setting]) -> None:
        """Get ready for these settings. A new key makes workers fetch their parts again."""
        if new := {setting.discretizer for setting in settings} - self.discretizers:
            if "entropy" in new and self.statistics.classes is None:
                outputs, _ = self._screen(self.dataset.train)
                self.statistics.classes = np.nan_to_num(outputs).argmax(axis=1)
            self.discretizers |= new
            self.key = uuid.uuid4().hex
            vars(self).pop("_fast_part", None)

    def audit(self, batch: Batch, explanations: list[Explanations]) -> list[dict[int, str]]:
        """For each of the batch's settings, the positions at which stock lime differs, and how."""

        def predict(samples: Floats) -> Floats:
            outputs: Floats | str = despite_deaths(self._ask, "predict", samples)
            if isinstance(outputs, str):
                raise LimesweepError(outputs)
            return outputs

        return audit(
            StockEngine(self.statistics, self.rows, predict), batch, explanations, self.probes.float32
        )

    def pack(self, name: str, *, remote: bool) -> bytes:
        return self.model.portable(remote) if name == "model" else bytes(cloudpickle.dumps(self._part(name)))

    @cached_property
    def forest(self) -> Forest | None:
        counts = [len(column.categories or ()) for column in self.dataset.columns]
        return import_forest(self.model.estimator, self.model.model_input, counts)

    @cached_property
    def statistics(self) -> LimeStatistics:
        columns = self.dataset.columns
        return LimeStatistics(
            task=self.model.task,
            names=[column.name for column in columns],
            categorical=[number for number, column in enumerate(columns) if column.categories is not None],
            train=self.dataset.train,
            rows=self.dataset.rows,
            classes=self.dataset.train_classes,
        )

    @cached_property
    def rows(self) -> Rows:
        outputs, errors = self._screened_rows
        if self.label_index is not None:
            labels = np.full(len(outputs), self.label_index)
        else:
            labels = np.nan_to_num(outputs).argmax(axis=1)
            # Between two equally likely classes, another host's rounding must not change the choice.
            index = {name: number for number, name in enumerate(self.model.classes)}
            labels[list(self.stored)] = [index.get(str(label), 0) for label, _ in self.stored.values()]
        explained = outputs[np.arange(len(labels)), labels]
        before = np.array([prediction for _, prediction in self.stored.values()])
        if gap := self.probes.excess(explained[list(self.stored)], before):
            raise InputError(
                f"this is another model than the sweep's: its predictions for the rows differ by {gap:.3g}"
            )
        return Rows(self.seeding, self.dataset.rows, labels, explained, errors)

    def predictions(self) -> list[Record]:
        """What the model says of each row, as columns of ls_rows."""
        outputs, classes = self._screened_rows[0], self.model.classes
        ordered = np.sort(outputs, axis=1)
        margins = (ordered[:, -1] - ordered[:, -2]).tolist() if classes else []
        best, labels, predicted = (
            outputs.argmax(axis=1).tolist(),
            self.rows.labels.tolist(),
            self.rows.outputs.tolist(),
        )
        return [
            {
                "position": position,
                "prediction": predicted[position] if known else None,
                "label": classes[labels[position]] if known and classes else None,
                "predicted_class": classes[best[position]] if known and classes else None,
                "margin": margins[position] if known and classes else None,
            }
            for position, known in enumerate(np.isfinite(self.rows.outputs).tolist())
        ]

    @cached_property
    def _screened_rows(self) -> tuple[Floats, dict[int, str]]:
        return self._screen(self.dataset.rows)

    def _ask(self, method: str, *arguments: Any) -> Any:
        """Call the model here if it is a library's trees, and else in a worker, which it may crash."""
        if self.forest and not self.forest.transform:
            return getattr(self._bench, method)(*arguments)
        return self.worker.call(self, method, *arguments)

    def _screen(self, rows: Floats) -> tuple[Floats, dict[int, str]]:
        try:
            despite_deaths(self._ask, "check_model")
        except WorkerDiedError as death:
            raise LimesweepError(f"the model fails on the probe samples: {death}") from None
        return screen_rows(lambda block: self._ask("predict", block), rows, max(len(self.model.classes), 1))

    @cached_property
    def _fast_part(self) -> FastPart:
        distributions = {name: self.statistics.distribution(name) for name in self.discretizers}
        if self.forest is None:
            return FastPart(distributions, None, None)
        stock = StockEngine(self.statistics, self.rows, self.model.predict)
        samples = [self.probes.samples]
        for name in sorted(self.discretizers):
            setting = Setting(kernel_width=1.0, discretizer=name, num_samples=_TRIAL_SAMPLES)
            samples.append(stock.first_samples(setting)[1:])
        trial = np.vstack(samples)
        outputs = probe_outputs(self.model.predict, trial)
        return FastPart(distributions, self.forest, replace(self.probes, samples=trial, outputs=outputs))

    def _part(self, name: str) -> Any:
        return self._fast_part if name == "fast" else getattr(self, name)
