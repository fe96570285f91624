"""From a spec's grid, seeds and reference to the plan of its jobs."""

import itertools
from typing import Any

from limesweep.errors import InputError
from limesweep.records import Plan, Reference
from limesweep.settings import WIDTH_KEYS, Setting, Task, default_width
from limesweep.spec import limits
from limesweep.spec.schema import Experiment


def plan_jobs(experiment: Experiment, row_ids: tuple[int, ...], n_features: int) -> Plan:
    grid = {key: list(dict.fromkeys(values)) for key, values in experiment.grid.given.items()}
    combinations = (dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values()))
    settings = [_setting(options, n_features, "grid") for options in combinations]
    distinct = tuple({setting.identity: setting for setting in settings}.values())
    repeat = experiment.repeat
    limits.check_sweep_size(len(distinct), len(repeat.seed_list), len(row_ids))
    limits.check_table_size(len(row_ids), n_features, "repeat.rows")
    reference = _reference(experiment, grid, n_features)
    return Plan(distinct, repeat.seed_list, repeat.pair_list, row_ids, repeat.seeding, reference)


def check_plan_suits(plan: Plan, task: Task) -> None:
    sections = {"grid": plan.settings, "reference": (plan.reference.setting,) if plan.reference else ()}
    for section, settings in sections.items():
        if task == "regression" and any(setting.discretizer == "entropy" for setting in settings):
            raise InputError(f'{section}.discretizer: "entropy" needs classes, and this is a regression.')


def _reference(experiment: Experiment, grid: dict[str, list[Any]], n_features: int) -> Reference | None:
    if experiment.reference is None:
        return None
    given = experiment.reference.given
    replaced = WIDTH_KEYS if given.keys() & WIDTH_KEYS else ()
    inherited = {key: values[0] for key, values in grid.items() if len(values) == 1 and key not in replaced}
    against = tuple(experiment.reference.against_seeds or experiment.repeat.seed_list)
    return Reference(_setting(inherited | given, n_features, "reference"), experiment.reference_seed, against)


def _setting(options: dict[str, Any], n_features: int, section: str) -> Setting:
    unit = default_width(n_features)
    if "kernel_width" in options:
        setting = Setting(**options, kernel_multiplier=options["kernel_width"] / unit)
    else:
        multiplier = options.get("kernel_multiplier", Setting.kernel_multiplier)
        setting = Setting(**options, kernel_width=multiplier * unit)
    limits.check_neighbourhood_size(setting.num_samples, n_features, f"{section}.num_samples")
    return setting
