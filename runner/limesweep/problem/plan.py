"""From a spec's grids, seeds and reference to the plan of its jobs."""

import itertools
import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from limesweep.errors import warn
from limesweep.methods import SWEEP_METHOD, Functions, method_named, method_of
from limesweep.problem.experiment import Experiment
from limesweep.records import Plan, Reference
from limesweep.settings import WIDTH_KEYS, Setting, Task
from limesweep.spec import limits
from limesweep.spec.complaints import prefixing_errors
from limesweep.text import listed

if TYPE_CHECKING:
    from limesweep.models.outline import Outline


def plan_jobs(
    experiment: Experiment, row_ids: tuple[int, ...], n_features: int, functions: Functions
) -> Plan:
    """The checked settings, seeds and rows that an experiment asks for.

    Args:
        experiment: The spec, or the call from Python.
        row_ids: The rows to explain, in order.
        n_features: The number of the data's features.
        functions: The users' own methods that the experiment names.
    """

    def checked(section: str, setting: Setting) -> Setting:
        with prefixing_errors(f"{section}."):
            method_named(setting.method, functions).check(setting, n_features)
        return setting

    grid = [checked("grid", each) for table in experiment.grid for each in expand(table.given, n_features)]
    repeat, reference, in_use = experiment.repeat, None, None
    if experiment.reference is not None:
        setting = checked("reference", _filled_in(experiment.reference.given, grid, n_features))
        against = tuple(experiment.reference.against_seeds or repeat.seed_list)
        reference = Reference(setting, experiment.reference_seed, against)
    distinct = {setting.identity: setting for setting in grid}
    if experiment.in_use is not None:
        in_use = checked("in_use", _filled_in(experiment.in_use.given, grid, n_features))
        in_use = distinct.setdefault(in_use.identity, in_use)
    limits.check_sweep_size(len(distinct), len(repeat.seed_list), len(row_ids))
    settings = tuple(distinct.values())
    return Plan(settings, repeat.seed_list, repeat.pair_list, row_ids, repeat.seeding, reference, in_use)


def check_plan_suits(plan: Plan, task: Task, n_classes: int = 0) -> None:
    """Refuse a `plan` with a setting that doesn't suit a model of this `task`, with `n_classes`."""
    with prefixing_errors("grid."):
        for setting in plan.settings:
            method_of(setting).check_suits(setting, task, n_classes)
    if plan.reference:
        with prefixing_errors("reference."):
            method_of(plan.reference.setting).check_suits(plan.reference.setting, task, n_classes)


def plan_for_model(plan: Plan, model: "Outline") -> Plan:
    """The `plan` with the keys filled in that follow from the `model`, which it has to suit."""
    check_plan_suits(plan, model.task, model.n_classes)

    def filled(section: str, setting: Setting) -> Setting:
        with prefixing_errors(f"{section}."):
            filled: Setting = method_of(setting).for_model(setting, model)
        return filled

    in_use, reference = plan.in_use and filled("in_use", plan.in_use), plan.reference
    if reference:
        reference = replace(reference, setting=filled("reference", reference.setting))
    settings = tuple(dict.fromkeys(filled("grid", setting) for setting in plan.settings))
    return replace(plan, settings=settings, reference=reference, in_use=in_use)


def expand(grid: Mapping[str, Any], n_features: int) -> list[Setting]:
    """Every combination of a grid's values. A key that a method doesn't use doesn't multiply its settings.

    Args:
        grid: A list of values for each key, and under `options` the same for a function's own keys.
        n_features: The number of the data's features, from which lime's default width follows.
    """
    settings, unused = [], set(grid)
    methods = list(dict.fromkeys(grid.get("method", [SWEEP_METHOD])))
    for method in methods:
        setting_type = method_named(method).setting_type
        used = {key: values for key, values in grid.items() if key in setting_type.grid_keys()}
        unused -= used.keys()
        for values in _combinations(_value_lists(used | {"method": [method]})):
            settings.append(setting_type(**values).completed(n_features))
    if unused:
        warn(f"{listed(sorted(unused))} has no effect on the method {listed(methods)}.")
    return settings


def _value_lists(grid: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Each key's distinct values. Those of `options` are the combinations of a function's own, as JSON."""
    lists = {key: list(dict.fromkeys(values)) for key, values in grid.items() if key != "options"}
    options = grid.get("options", {})
    own = {name: values if isinstance(values, list) else [values] for name, values in options.items()}
    count = math.prod(len(values) for values in [*lists.values(), *own.values()])
    limits.check_limit(count, limits.MAX_SETTINGS, "grid", "settings")
    if own:
        lists["options"] = [json.dumps(each, sort_keys=True) for each in _combinations(own)]
    return lists


def _combinations(lists: Mapping[str, Sequence[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values()))


def _filled_in(given: Mapping[str, Any], grid: Sequence[Setting], n_features: int) -> Setting:
    """The one setting of a table such as `[reference]`.

    A key that is left out takes the grid's value if there is just one, for that method or else for all.
    """
    method = given.get("method") or _only(each.method for each in grid) or SWEEP_METHOD
    own = [each for each in grid if each.method == method]
    inherited = set(method_named(method).setting_type.grid_keys()) - {"options"}
    if given.keys() & WIDTH_KEYS:
        inherited -= set(WIDTH_KEYS)
    values = {key: _only(each.get(key) for each in own or grid) for key in inherited}
    values |= {**given, "method": method}
    lists: dict[str, Any] = {key: [value] for key, value in values.items() if value is not None}
    if options := _only_options(own) | given.get("options", {}):
        lists["options"] = {name: [value] for name, value in options.items()}
    return expand(lists, n_features)[0]


def _only_options(settings: Sequence[Setting]) -> dict[str, Any]:
    """Those of a function's own options that have just one value among its settings."""
    options = [each.keywords for each in settings]
    values = {name: _only(each.get(name) for each in options) for name in itertools.chain(*options)}
    return {name: value for name, value in values.items() if value is not None}


def _only(values: Iterable[Any]) -> Any:
    """The one value that is not None, or None if there are several."""
    distinct = {json.dumps(value): value for value in values if value is not None}
    return next(iter(distinct.values())) if len(distinct) == 1 else None
