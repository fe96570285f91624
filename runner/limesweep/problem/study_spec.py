"""A spec with repeated `[[data]]` or `[[model]]`, as the specs of its sweeps."""

from collections import Counter
from pathlib import PurePath
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import AfterValidator, ValidationError

from limesweep.errors import InputError
from limesweep.membership import Membership
from limesweep.problem.experiment import Count, Experiment, Seeds, Spec, layout, validated
from limesweep.spec import limits
from limesweep.spec.complaints import complaint, prefixing_errors
from limesweep.spec.schema import DataSpec, ModelSpec, expecting, no_repeats
from limesweep.text import is_one_line, listed

_SEED_PARAMS = ("random_state", "random_seed", "seed")


class _NamedData(DataSpec):
    name: str | None = None


class _NamedModel(ModelSpec):
    name: str | None = None
    seeds: Annotated[
        Count | Seeds | None,
        expecting(f"a count of 1 or more, or a list of whole numbers from 0 to {limits.MAX_SEED}"),
        AfterValidator(no_repeats),
    ] = None


Table = TypeVar("Table", _NamedData, _NamedModel)


class Member(NamedTuple):
    """One sweep of a spec.

    Attributes:
        spec: Its spec, with one `[data]` and one `[model]`.
        model_seed: The seed with which its model is trained, if the study gives one.
    """

    spec: Spec
    model_seed: int | None = None


def is_study(keys: dict[str, Any]) -> bool:
    """Whether the spec with these `keys` has `[[data]]` or `[[model]]`."""
    return isinstance(keys.get("data"), list) or isinstance(keys.get("model"), list)


def study_members(keys: dict[str, Any]) -> dict[str, list[Member]]:
    """Check the `keys` of a study's spec. Returns the sweeps of each `study/data/model`."""
    shared = validated(Experiment, {key: keys[key] for key in keys if key not in ("data", "model")})
    _check_name(shared.name, "name")
    if "data" not in keys:
        raise InputError("The spec needs [[data]].")
    data_sets = _tables(_NamedData, "data", keys["data"])
    models = _tables(_NamedModel, "model", keys.get("model", {}))
    n_seeds = sum(m.seeds if isinstance(m.seeds, int) else len(m.seeds or [None]) for m in models.values())
    sweeps = f"sweeps ({len(data_sets):,} data sets × {n_seeds:,} models and seeds)"
    limits.check_limit(len(data_sets) * n_seeds, limits.MAX_STUDY_SWEEPS, "[[data]] and [[model]]", sweeps)

    def member(data: str, model: str, seed: int | None) -> Member:
        name = Membership(shared.name, data, model, seed).sweep
        limits.check_limit(len(name), limits.MAX_NAME_LENGTH, f"name {name!r:.60}", "characters")
        own = {"name": name, "data": plain_data[data], "model": plain_models[model]}
        return Member(Spec.model_construct(**dict(shared) | own), seed)

    plain_data = {name: _plain(DataSpec, table) for name, table in data_sets.items()}
    plain_models = {name: _plain(ModelSpec, table) for name, table in models.items()}
    seeds = {name: _model_seeds(name, table) for name, table in models.items()}
    return {
        Membership(shared.name, data, model).sweep: [member(data, model, seed) for seed in seeds[model]]
        for data in data_sets
        for model in models
    }


def _tables(kind: type[Table], section: str, given: Any) -> dict[str, Table]:
    """The checked tables of a `section`, by name."""
    tables = []
    for number, keys in enumerate(given if isinstance(given, list) else [given], 1):
        has_name = isinstance(keys, dict) and "name" in keys
        which = repr(keys["name"]) if has_name else f"number {number}"
        with prefixing_errors(f"[[{section}]] {which:.60}: "):
            try:
                table = kind.model_validate(keys)
            except ValidationError as error:
                keys_by_section = layout() | {section: list(kind.model_fields)}
                raise InputError(complaint(error, keys_by_section, within=section)) from None
            name = _default_name(table) if table.name is None else table.name
            _check_name(name, f"{section}.name")
        tables.append((name, table))
    if not tables:
        raise InputError(f"[[{section}]] should not be empty.")
    if twice := [name for name, count in Counter(name for name, _ in tables).items() if count > 1]:
        raise InputError(f"Several [[{section}]] are called {listed(twice)}. Give each a name of its own.")
    return dict(tables)


def _default_name(table: DataSpec | ModelSpec) -> str:
    if table.path is not None:
        return PurePath(table.path).stem
    if isinstance(table, DataSpec):
        return str(table.builtin)
    return table.function or (table.estimator or "lightgbm").rpartition(".")[2]


def _check_name(name: str, key: str) -> None:
    if "/" in name or not is_one_line(name):
        raise InputError(f'{key} should be one line of printable text with no "/" in a study, not {name!r}.')


def _model_seeds(name: str, model: _NamedModel) -> list[int] | list[None]:
    if model.seeds is None:
        return [None]
    with prefixing_errors(f"[[model]] {name!r}: "):
        if not model.trained_here:
            raise InputError("model.seeds is only for a model that is trained here.")
        if seeded := [key for key in _SEED_PARAMS if key in model.params]:
            raise InputError(f"model.seeds sets the seed, so leave model.params.{seeded[0]} out.")
    return model.seeds if isinstance(model.seeds, list) else list(range(1, model.seeds + 1))


def _plain(kind: type[DataSpec | ModelSpec], table: DataSpec | ModelSpec) -> Any:
    """The `table` without the keys that only a study has."""
    return kind.model_validate(table.model_dump(exclude_unset=True, exclude={"name", "seeds"}))
