"""From a spec's grids, seeds and reference to the plan of its jobs."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from limesweep.errors import InputError, warn
from limesweep.methods import Functions, method_named
from limesweep.records import Plan, Reference
from limesweep.settings import GRID_KEYS, WIDTH_KEYS, Setting, Task, default_width
from limesweep.spec import limits
from limesweep.spec.schema import Experiment
from limesweep.text import listed


def plan_jobs(
    experiment: Experiment, row_ids: tuple[int, ...], n_features: int, functions: Functions
) -> Plan:
    def checked(section: str, setting: Setting) -> Setting:
        try:
            method_named(setting.method, functions).check(setting, n_features)
        except InputError as error:
            raise InputError(f"{section}.{error}") from None
        return setting

    grid = [checked("grid", each) for table in experiment.grid for each in expand(table.given, n_features)]
    repeat, reference, in_use = experiment.repeat, None, None
    if experiment.reference is not None:
        setting = checked("reference", _filled_in(experiment.reference.given, grid, n_features))
        against = tuple(experiment.reference.against_seeds or repeat.seed_list)
        reference = Reference(setting, experiment.reference_seed, against)
    if experiment.in_use is not None:
        in_use = checked("in_use", _filled_in(experiment.in_use.given, grid, n_features))
    distinct = {setting.identity: setting for setting in grid}
    if in_use:
        in_use = distinct.setdefault(in_use.identity, in_use)
    limits.check_sweep_size(len(distinct), len(repeat.seed_list), len(row_ids))
    limits.check_table_size(len(row_ids), n_features, "repeat.rows")
    settings = tuple(distinct.values())
    return Plan(settings, repeat.seed_list, repeat.pair_list, row_ids, repeat.seeding, reference, in_use)


def check_plan_suits(plan: Plan, task: Task, n_classes: int = 0) -> None:
    sections = {"grid": plan.settings, "reference": (plan.reference.setting,) if plan.reference else ()}
    for section, settings in sections.items():
        if task == "regression" and any(setting.discretizer == "entropy" for setting in settings):
            raise InputError(f'{section}.discretizer: "entropy" needs classes, and this is a regression.')
        most = max((setting.num_samples or 0 for setting in settings), default=0)
        what = f"model outputs for a neighbourhood ({most:,} samples × {n_classes:,} classes)"
        limits.check_limit(most * n_classes, limits.MAX_SAMPLE_VALUES, f"{section}.num_samples", what)


def expand(grid: Mapping[str, Any], n_features: int) -> list[Setting]:
    """Every combination. A key that a method does not use is None, and doesn't multiply its settings."""
    settings, unused = [], set(grid)
    methods = list(dict.fromkeys(grid.get("method", [Setting.method])))
    for method in methods:
        defaults = _defaults(method)
        unused -= defaults.keys()
        own = grid.get("options", {}) if "options" in defaults else {}
        own = {name: values if isinstance(values, list) else [values] for name, values in own.items()}
        varied = [key for key in grid if key in defaults and key not in ("method", "options")]
        lists = {key: list(dict.fromkeys(grid[key])) for key in varied}
        count = math.prod(map(len, [*lists.values(), *own.values()]))
        limits.check_limit(count, limits.MAX_SETTINGS, "grid", "settings")
        if own:
            lists["options"] = [json.dumps(each, sort_keys=True) for each in _combinations(own)]
        base = dict.fromkeys(GRID_KEYS) | defaults
        settings += [_with_width(Setting(**base | keys), n_features) for keys in _combinations(lists)]  # type: ignore[arg-type]
    if unused:
        warn(f"{listed(sorted(unused))} has no effect on the method {listed(methods)}.")
    return settings


def _defaults(method: str) -> dict[str, Any]:
    """The keys that a method uses."""
    common = {"method": method, "direction": Setting.direction, "num_features": Setting.num_features}
    return {**common, **method_named(method).defaults}


def _combinations(lists: Mapping[str, Sequence[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values()))


def _with_width(setting: Setting, n_features: int) -> Setting:
    """With both the width and its multiplier, if it has either."""
    if setting.kernel_width is not None:
        return replace(setting, kernel_multiplier=setting.kernel_width / default_width(n_features))
    if setting.kernel_multiplier is not None:
        return replace(setting, kernel_width=setting.kernel_multiplier * default_width(n_features))
    return setting


def _filled_in(given: Mapping[str, Any], grid: Sequence[Setting], n_features: int) -> Setting:
    """A key that is left out takes the grid's value if there is just one, for that method or else for all."""

    def only(values: Sequence[Any]) -> Any:
        distinct = {json.dumps(value): value for value in values if value is not None}
        return next(iter(distinct.values())) if len(distinct) == 1 else None

    method = given.get("method") or only([each.method for each in grid]) or Setting.method
    alike = [each for each in grid if each.method == method] or grid
    keys = _defaults(method).keys() - {"options"}
    found = {key: only([getattr(each, key) for each in alike]) for key in keys} | {"method": method}
    if given.keys() & WIDTH_KEYS:
        found |= dict.fromkeys(WIDTH_KEYS)
    options = [json.loads(each.options) for each in alike if each.options and each.method == method]
    own = {name: only([each.get(name) for each in options]) for name in itertools.chain(*options)}
    own = {name: value for name, value in own.items() if value is not None} | given.get("options", {})
    lists: dict[str, Any] = {key: [value] for key, value in {**found, **given}.items() if value is not None}
    if own:
        lists["options"] = {name: [value] for name, value in own.items()}
    return expand(lists, n_features)[0]
