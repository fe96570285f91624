"""A spec, or a call from Python, as checked data, a plan of jobs and a way to get the model."""

import json
from collections.abc import Callable, Sequence
from os.path import expanduser
from pathlib import Path
from typing import TYPE_CHECKING, Any

from limesweep.data.dataset import Dataset, text_of
from limesweep.errors import InputError
from limesweep.methods import Functions
from limesweep.problem.experiment import Experiment, Spec, load_spec, validated
from limesweep.problem.functions import Function, find_functions, with_names
from limesweep.problem.plan import check_plan_suits, plan_jobs

if TYPE_CHECKING:  # pandas is imported only once the spec is known to be good
    from limesweep.data.encode import EncodedData
    from limesweep.models.model import Model, ProbeScreen
    from limesweep.problem.problem import Problem


class SweepRequest:
    """What a user asks for: checked data, a plan of jobs, and a way to get the model."""

    def __init__(
        self,
        experiment: Experiment,
        data: "EncodedData",
        make_model: Callable[[Dataset, "ProbeScreen | None"], "Model"],
        functions: Functions,
        recipe: str | None = None,
    ) -> None:
        self.name = experiment.name
        self.spec_json = json.dumps(experiment.model_dump(exclude_none=True), default=str)
        row_ids = data.choose(experiment.repeat.rows)
        self.plan = plan_jobs(experiment, tuple(row_ids), len(data.columns), functions)
        self.dataset = data.select(row_ids)
        self.label = None if experiment.model.label is None else text_of(experiment.model.label)
        self.recipe, self.functions = recipe, functions
        self._data = data
        self._make_model = make_model

    def select(self, row_ids: Sequence[int]) -> Dataset:
        """The same data and category codes, with other rows to explain."""
        return self._data.select(row_ids)

    def build_model(self, screen: "ProbeScreen | None" = None) -> "Model":
        """Trains or loads the model, and checks it on probe samples."""
        model = self._make_model(self.dataset, screen)
        check_plan_suits(self.plan, model.task, len(model.classes))
        model.label_index(self.label)
        return model

    def new_problem(self, screen: "ProbeScreen | None" = None) -> "Problem":
        from limesweep.problem.problem import Problem

        model, seeding = self.build_model(screen), self.plan.seeding
        return Problem(model, self.dataset, seeding=seeding, label=self.label, functions=self.functions)


def request_from_spec(path: Path) -> SweepRequest:
    spec = load_spec(path)
    if spec.model.trained_here and spec.data.path is not None and spec.data.target is None:
        raise InputError("data.target is needed to train a model. Or give model.path or model.function.")
    folder = path.absolute().parent
    functions = find_functions(spec.methods, folder, {})
    return (_trained_request if spec.model.trained_here else _ready_request)(spec, folder, functions)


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
    """`about_data` are the keywords of `encode_objects`."""
    from limesweep.data.objects import encode_objects, plain
    from limesweep.models.wrap import wrap_model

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
    data = encode_objects(train, explain, **about_data)
    asked = experiment.model.task
    return SweepRequest(
        experiment,
        data,
        lambda dataset, screen: wrap_model(model, dataset, data.target, asked, data.labels, screen),
        functions,
    )


def _trained_request(spec: Spec, folder: Path, functions: Functions) -> SweepRequest:
    from limesweep.data.files.loading import encode_files
    from limesweep.models.train import Recipe

    data = encode_files(spec.data, folder, for_training=True)
    assert data.target is not None
    recipe = Recipe(spec.model, data.target, folder)
    request = SweepRequest(
        spec,
        data,
        lambda dataset, _screen: recipe.train(dataset, data.rows_have_gaps),
        functions,
        recipe.to_json(),
    )
    check_plan_suits(request.plan, recipe.task)
    return request


def _ready_request(spec: Spec, folder: Path, functions: Functions) -> SweepRequest:
    from limesweep.data.files.loading import encode_files
    from limesweep.models.description import ModelDescription
    from limesweep.models.user_code import SpecFunction
    from limesweep.models.wrap import read_model_file, wrap_model

    if spec.model.path is None:
        source = SpecFunction(str(spec.model.function), folder)
    else:
        source = read_model_file(folder / expanduser(spec.model.path), folder)  # noqa: PTH111
    data = encode_files(
        spec.data, folder, for_training=False, known_categories=ModelDescription(source).known_categories
    )
    return SweepRequest(
        spec,
        data,
        lambda dataset, screen: wrap_model(
            source, dataset, data.target, spec.model.task, data.labels, screen
        ),
        functions,
    )
