"""A spec, or a call from Python, as checked data, a plan of jobs and a way to get the model."""

import json
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from limesweep.data.dataset import Dataset, text_of
from limesweep.errors import InputError, warn
from limesweep.problem.plan import check_plan_suits, plan_jobs
from limesweep.records import Ints
from limesweep.spec.schema import Experiment, Spec, load_spec, validated

if TYPE_CHECKING:  # pandas is imported only once the spec is known to be good
    from limesweep.data.encode import EncodedData, Table
    from limesweep.models.model import Model, ProbeScreen

_DEFAULT_ROWS = 100


class SweepRequest:
    def __init__(
        self,
        experiment: Experiment,
        data: "EncodedData",
        row_ids: Sequence[int],
        make_model: Callable[[Dataset, "ProbeScreen | None"], "Model"],
        recipe: str | None = None,
    ) -> None:
        self.name = experiment.name
        self.spec_json = json.dumps(experiment.model_dump(exclude_none=True), default=str)
        self.plan = plan_jobs(experiment, tuple(row_ids), len(data.columns))
        self.dataset = data.select(row_ids)
        self.label = None if experiment.model.label is None else text_of(experiment.model.label)
        self.recipe = recipe
        self._data = data
        self._make_model = make_model

    def select(self, row_ids: Sequence[int]) -> Dataset:
        """The same data and category codes, with other rows to explain."""
        return self._data.select(row_ids)

    def build_model(self, screen: "ProbeScreen | None" = None) -> "Model":
        """Trains or loads the model, and checks it on probe samples."""
        model = self._make_model(self.dataset, screen)
        check_plan_suits(self.plan, model.task)
        model.label_index(self.label)
        return model


def request_from_spec(path: Path) -> SweepRequest:
    spec = load_spec(path)
    if spec.model.trained_here and spec.data.path is not None and spec.data.target is None:
        raise InputError("data.target is needed to train a model. Or give model.path or model.function.")
    from limesweep.data.encode import EncodedData
    from limesweep.data.files.tables import read_tables

    folder = path.absolute().parent
    table, explain, categorical = read_tables(spec.data, folder)
    candidates = explain or table
    train, order = table, _shuffled(len(candidates.features), spec.data.split_seed)
    if spec.model.trained_here:
        _require_targets(table)
    split = spec.model.trained_here and explain is None
    if split:
        n_held_out = math.ceil(spec.data.test_size * len(order))  # scikit-learn's train_test_split
        train, order = table.take(order[n_held_out:]), order[:n_held_out]
    elif "test_size" in spec.data.model_fields_set:
        warn("data.test_size has no effect: with a ready model or data.explain, the data is not split.")
    data = EncodedData(train, candidates, categorical)
    row_ids = _chosen_rows(spec, order, split=split, separate=explain is not None)
    return (_trained_study if spec.model.trained_here else _ready_study)(spec, folder, data, row_ids)


def request_from_objects(
    model: Any,
    train: Any,
    explain: Any,
    *,
    name: str,
    grid: Any = None,
    seeds: Any = 10,
    pairs: Any = "all",
    rows: Any = None,
    seeding: str = "per_row",
    reference: Any = None,
    task: str | None = None,
    label: Any = None,
    categorical: Any = None,
    feature_names: Any = None,
    y_train: Any = None,
    y_explain: Any = None,
    row_keys: Any = None,
) -> SweepRequest:
    import pandas as pd

    from limesweep.data.encode import EncodedData
    from limesweep.data.objects import (
        as_frame,
        as_list,
        as_rows,
        as_table,
        categorical_names,
        from_other_library,
        plain,
    )
    from limesweep.models.wrap import wrap_model

    keys = {
        "name": name,
        "model": {"task": task, "label": label},
        "grid": {} if grid is None else grid,
        "repeat": {"seeds": seeds, "pairs": pairs, "rows": rows, "seeding": seeding},
        "reference": reference,
    }
    experiment = validated(Experiment, plain(keys))
    given_names = None if feature_names is None else list(map(str, as_list(feature_names)))
    train, explain = from_other_library(train), as_rows(from_other_library(explain))
    frame = as_frame(train, "the training data", given_names)
    names, labels = list(frame.columns), None
    if isinstance(train, pd.DataFrame):
        labels = [item if type(item) is int else str(item) for item in train.columns.tolist()]
        if given_names not in (None, names):
            raise InputError("feature_names is for arrays. To rename a DataFrame's columns, use its rename.")
    if explain is None:
        if y_explain is not None:
            raise InputError(
                "y_explain needs X_explain. Rows of the training data take their target from y_train."
            )
        table = candidates = as_table("the training data", frame, y_train, "y_train", row_keys)
    else:
        table = as_table("the training data", frame, y_train, "y_train")
        others = as_frame(explain, "the data to explain", names)
        candidates = as_table("the data to explain", others, y_explain, "y_explain", row_keys)
    data = EncodedData(table, candidates, categorical_names(categorical, labels or [], names))
    order = _shuffled(len(candidates.features), 0)
    row_ids = _chosen_rows(experiment, order, split=False, separate=explain is not None)
    asked = experiment.model.task
    return SweepRequest(
        experiment,
        data,
        row_ids,
        lambda dataset, screen: wrap_model(model, dataset, data.target, asked, labels, screen),
    )


def _trained_study(spec: Spec, folder: Path, data: "EncodedData", row_ids: list[int]) -> SweepRequest:
    from limesweep.models.train import Recipe

    assert data.target is not None
    recipe = Recipe(spec.model, data.target, folder)
    study = SweepRequest(
        spec,
        data,
        row_ids,
        lambda dataset, _screen: recipe.train(dataset, data.rows_have_gaps),
        recipe.to_json(),
    )
    check_plan_suits(study.plan, recipe.task)
    return study


def _ready_study(spec: Spec, folder: Path, data: "EncodedData", row_ids: list[int]) -> SweepRequest:
    from limesweep.models.user_code import SpecFunction
    from limesweep.models.wrap import read_model_file, wrap_model

    def load(dataset: Dataset, screen: "ProbeScreen | None") -> "Model":
        if spec.model.path is None:
            source = SpecFunction(str(spec.model.function), folder)
        else:
            source = read_model_file(folder / Path(spec.model.path).expanduser(), folder)
        return wrap_model(
            source, dataset, data.target, spec.model.task, [column.name for column in data.columns], screen
        )

    return SweepRequest(spec, data, row_ids, load)


def _shuffled(n_rows: int, seed: int) -> Ints:
    return np.random.RandomState(seed).permutation(n_rows)


def _chosen_rows(experiment: Experiment, order: Ints, *, split: bool, separate: bool) -> list[int]:
    rows = experiment.repeat.rows or ("all" if separate else _DEFAULT_ROWS)
    if isinstance(rows, list):
        return rows
    if rows == "all":
        return (order if split else np.sort(order)).tolist()
    return order[: min(int(rows), len(order))].tolist()


def _require_targets(table: "Table") -> None:
    assert table.target is not None
    if (gaps := table.target.isna()).any():
        raise InputError(
            f"The target {table.target.name!r} is missing in {gaps.sum():,} rows of {table.title}, "
            f"first at row_id {gaps.idxmax()}. Fill in or remove them, or move them to a data.explain file."
        )
