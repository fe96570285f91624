"""A spec, or a call from Python, as checked data, a plan of jobs and a way to get the model."""

import json
from collections.abc import Callable, Sequence
from os.path import expanduser
from pathlib import Path
from typing import TYPE_CHECKING, Any

from limesweep.data.dataset import Dataset, text_of
from limesweep.errors import InputError
from limesweep.membership import Membership
from limesweep.methods import METHODS, Functions, method_of
from limesweep.models.outline import Outline
from limesweep.problem.experiment import Experiment, Spec, validated
from limesweep.problem.functions import Function, find_functions, with_names
from limesweep.problem.plan import check_plan_suits, plan_for_model, plan_jobs
from limesweep.settings import Setting
from limesweep.spec.limits import check_table_size
from limesweep.text import listed

if TYPE_CHECKING:  # pandas is imported only once the spec is known to be good
    from limesweep.data.encode import EncodedData
    from limesweep.models.model import Model, ProbeScreen
    from limesweep.models.score import Score
    from limesweep.models.train import Fitter, Recipe
    from limesweep.problem.prepared import PreparedModel
    from limesweep.problem.problem import Problem
    from limesweep.problem.rows import PredictRows


class SweepRequest:
    """What a user asks for: checked data, a plan of jobs, and a way to get the model.

    Args:
        experiment: The spec, or the call from Python.
        data: The training rows, and the rows to choose from.
        make_model: Trains or wraps the model, given the data and perhaps ways to use a worker.
        functions: The users' own methods that the experiment names.
        recipe: How the model is trained, if limesweep trains it.
    """

    def __init__(
        self,
        experiment: Experiment,
        data: "EncodedData",
        make_model: Callable[[Dataset, "ProbeScreen | None", "Fitter | None"], "Model"],
        functions: Functions,
        recipe: "Recipe | None" = None,
    ) -> None:
        self.name = experiment.name
        self.spec_json = json.dumps(experiment.model_dump(exclude_none=True), default=str)
        row_ids = data.choose(experiment.repeat.rows)
        check_table_size(len(row_ids), len(data.columns), "repeat.rows")
        self.dataset = data.select(row_ids)
        data.name_new_categories(row_ids)
        self.plan = plan_jobs(experiment, tuple(row_ids), len(self.dataset.features.names), functions)
        if self.dataset.groups:
            _check_take_groups(self.settings)
        self.label = None if experiment.model.label is None else text_of(experiment.model.label)
        self.recipe, self.functions = recipe.to_json() if recipe else None, functions
        self._recipe = recipe
        self._data = data
        self._make_model = make_model

    @property
    def settings(self) -> list[Setting]:
        """The plan's settings, and then the reference's."""
        settings = list(self.plan.settings)
        if self.plan.reference:
            settings.append(self.plan.reference.setting)
        return settings

    def select(self, row_ids: Sequence[int]) -> Dataset:
        """The same data and category codes, with the rows of these `row_ids` to explain."""
        return self._data.select(row_ids)

    def check_recipe(self) -> None:
        """Refuse what can be seen to be wrong with a model to be trained, without training it."""
        if self._recipe:
            self._recipe.check(self.label)
            plan_for_model(self.plan, self._recipe.outline())

    def try_model(self, screen: "ProbeScreen") -> None:
        """Refuse a model that doesn't fit its data, training none. `screen` tries one that might crash."""
        if self._recipe:
            self._recipe.try_one_round(self.dataset)
        else:
            self.build_model(screen)

    def build_model(self, screen: "ProbeScreen | None" = None, fitter: "Fitter | None" = None) -> "Model":
        """Train or load the model, and check it on probes.

        Args:
            screen: Tries the probes in a worker first.
            fitter: Fits an estimator in a worker.
        """
        model = self._make_model(self.dataset, screen, fitter)
        self.adopt(model)
        return model

    def adopt(self, model: "Model") -> None:
        """Check the plan and the label against the `model`, and fill in the keys that follow from it."""
        self.plan = plan_for_model(
            self.plan, Outline(model.name, model.task, len(model.classes), model.has_margin)
        )
        model.label_index(self.label)

    def score(self, model: "Model", predict: "PredictRows") -> "Score | None":
        """The held-out score of a `model` that limesweep trained, which `predict` calls. Others have none."""
        from limesweep.models.score import held_out_score
        from limesweep.problem.rows import predict_rows

        if not self.recipe or self._data.target is None:
            return None
        rows, truth = self._data.unseen_rows(model.task)
        outputs = predict_rows(predict, rows, len(model.classes)).outputs
        return held_out_score(outputs, truth, self._data.target)

    def new_problem(self, prepared: "PreparedModel", predict: "PredictRows") -> "Problem":
        """The request's rows for the `prepared` model, which `predict` calls. It has no settings yet."""
        from limesweep.problem.problem import Problem
        from limesweep.problem.rows import check_background

        if self.dataset.background is not None:
            check_background(predict, self.dataset.background, len(prepared.model.classes))
        return Problem.of(
            prepared,
            self.dataset,
            predict,
            seeding=self.plan.seeding,
            label=self.label,
            functions=self.functions,
            stored={},
        )


def _check_take_groups(settings: Sequence[Setting]) -> None:
    if unable := sorted({each.method for each in settings if not method_of(each).takes_groups}):
        able = [name for name, method in METHODS.items() if method.takes_groups]
        raise InputError(
            f"data.groups: the method {listed(unable)} cannot explain several columns as one feature. "
            f"Use only the method {listed(able)}, also in reference and in_use, or leave out groups."
        )


def check_has_target(spec: Spec) -> None:
    """Refuse a `spec` whose model is to be trained without a target."""
    if spec.model.trained_here and spec.data.path is not None and spec.data.target is None:
        raise InputError("data.target is needed to train a model. Or give model.path or model.function.")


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
    in_use: Any = None,
    task: str | None = None,
    label: Any = None,
    **about_data: Any,
) -> SweepRequest:
    """Check a call from Python, and encode its data.

    Args:
        model: A fitted estimator or a function.
        train: The training rows.
        explain: The rows to explain, or None to choose among the training rows.
        name: The sweep's name.
        grid: As a spec's `[[grid]]`. A `method` may be a function.
        seeds: As `repeat.seeds`.
        pairs: As `repeat.pairs`.
        rows: As `repeat.rows`.
        seeding: As `repeat.seeding`.
        reference: As a spec's `[reference]`.
        in_use: As a spec's `[in_use]`.
        task: As `model.task`.
        label: As `model.label`.
        about_data: The keywords of `encode_objects`.
    """
    from limesweep.data.objects import encode_objects, plain
    from limesweep.models.description import ModelDescription
    from limesweep.models.wrap import owner_of

    keys = {
        "name": name,
        "model": {"task": task, "label": label},
        "grid": {} if grid is None else grid,
        "repeat": {"seeds": seeds, "pairs": pairs, "rows": rows, "seeding": seeding},
        "reference": reference,
        "in_use": in_use,
    }
    given: dict[str, Function] = {}
    experiment = validated(Experiment, {key: with_names(value, given) for key, value in plain(keys).items()})
    functions = find_functions(experiment.methods, Path.cwd(), given)
    data = encode_objects(train, explain, ModelDescription(owner_of(model)), **about_data)
    return _request_for(model, experiment, data, functions)


def trained_request(
    spec: Spec, data: "EncodedData", folder: Path, functions: Functions, model_seed: int | None
) -> SweepRequest:
    """The request of a spec whose model limesweep trains.

    Args:
        spec: The spec.
        data: Its data.
        folder: Its folder.
        functions: The users' own methods that it names.
        model_seed: The seed with which to train, if a study gives one.
    """
    from limesweep.models.train import Recipe

    assert data.target is not None
    recipe = Recipe(spec.model, data.target, folder, model_seed)

    membership = Membership.of(spec.name)
    place = f"{membership.without_seed}: " if membership else ""

    def trained(dataset: Dataset, screen: "ProbeScreen | None", fitter: "Fitter | None") -> "Model":
        return recipe.train(dataset, data.rows_have_gaps, screen, fitter, place)

    request = SweepRequest(spec, data, trained, functions, recipe)
    check_plan_suits(request.plan, recipe.task)
    return request


def ready_request(spec: Spec, folder: Path, functions: Functions) -> SweepRequest:
    """The request of a `spec` in `folder` that names a fitted model, and these users' `functions`."""
    from limesweep.data.files.loading import encode_files
    from limesweep.models.description import ModelDescription
    from limesweep.models.user_code import SpecFunction
    from limesweep.models.wrap import read_model_file

    if spec.model.path is None:
        source = SpecFunction(str(spec.model.function), folder)
    else:
        source = read_model_file(folder / expanduser(spec.model.path), folder)  # noqa: PTH111
    data = encode_files(
        spec.data, folder, for_training=False, known_categories=ModelDescription(source).known_categories
    )
    return _request_for(source, spec, data, functions)


def _request_for(
    model: Any, experiment: Experiment, data: "EncodedData", functions: Functions
) -> SweepRequest:
    """The request for a `model` that is fitted already."""
    from limesweep.models.wrap import wrap_model

    def wrapped(dataset: Dataset, screen: "ProbeScreen | None", _fitter: "Fitter | None") -> "Model":
        return wrap_model(model, dataset, data, experiment.model.task, screen)

    return SweepRequest(experiment, data, wrapped, functions)
