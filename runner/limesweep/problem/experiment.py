"""A whole spec: its grids, which take their keys from the methods, its seeds, and the checks between them."""

import itertools
import math
import tomllib
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    ValidationError,
    create_model,
    model_validator,
)

from limesweep.errors import InputError
from limesweep.methods import GRID_KEYS, METHODS
from limesweep.settings import LEADING_KEYS, WIDTH_KEYS, Seeding
from limesweep.spec import limits
from limesweep.spec.complaints import complaint
from limesweep.spec.schema import DataSpec, ModelSpec, Section, Seed, as_list, expecting, no_repeats
from limesweep.text import is_one_line, listed

_REFERENCE_SEED = 1000

Seeds = Annotated[list[Seed], Field(min_length=1)]
Count = Annotated[int, Field(ge=1)]
RowIds = Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=1)]
Pairs = Annotated[list[Annotated[list[Seed], Field(min_length=2, max_length=2)]], Field(min_length=1)]


def _no_empty_lists(options: dict[str, Any]) -> dict[str, Any]:
    if empty := [name for name, values in options.items() if values == []]:
        raise ValueError(f"has no value for {listed(empty)}")
    return options


def _printable(name: str) -> str:
    if not is_one_line(name):
        raise ValueError(f"should be one line of printable text, not {name!r}")
    return name


def _key_types() -> dict[str, Any]:
    """The type and the bounds of each key that a built-in method declares."""
    types: dict[str, Any] = {}
    for method in METHODS.values():
        for key in fields(method.setting_type):
            types[key.name] = Annotated[key.type, Field(**key.metadata)]
    names = ", ".join(f'"{name}"' for name in METHODS)
    types["method"] = Annotated[
        Annotated[str, Field(pattern=r"^\w+(\.\w+)*(:\w+(\.\w+)*)?$")],
        expecting(f'{names} or a module and a function, as "my_methods:explain"'),
    ]
    return {key: types[key] for key in GRID_KEYS if key in types}


def _one_or_more(kind: Any) -> Any:
    return Annotated[list[kind], Field(min_length=1), BeforeValidator(as_list)]


class Options(Section):
    """A table of grid keys, each None unless it was given.

    Attributes:
        options: The keyword arguments of a user's function.
    """

    options: Annotated[dict[str, JsonValue], AfterValidator(_no_empty_lists)] | None = None

    @property
    def given(self) -> dict[str, Any]:
        """The keys that were given, with their values."""
        return {key: value for key in GRID_KEYS if (value := getattr(self, key)) is not None}

    @model_validator(mode="after")
    def _has_one_width(self) -> Self:
        self.at_most_one_of(*WIDTH_KEYS)
        return self


class ReferenceSeeds(Options):
    """The table `[reference]`, besides its grid keys.

    Attributes:
        seed: The reference's own seed.
        against_seeds: The seeds that are compared with it. Default: all.
    """

    seed: Seed | None = None
    against_seeds: Annotated[Seeds, BeforeValidator(as_list), AfterValidator(no_repeats)] | None = None


if TYPE_CHECKING:
    GridSpec = Options
    SettingSpec = Options
    ReferenceSpec = ReferenceSeeds
else:
    _lists = {key: (_one_or_more(kind) | None, None) for key, kind in _key_types().items()}
    _values = {key: (kind | None, None) for key, kind in _key_types().items()}
    GridSpec = create_model("GridSpec", __base__=Options, **_lists)
    SettingSpec = create_model("SettingSpec", __base__=Options, **_values)
    ReferenceSpec = create_model("ReferenceSpec", __base__=ReferenceSeeds, **_values)


class RepeatSpec(Section):
    """The table `[repeat]`.

    Attributes:
        seeds: A count of seeds from 1, or a list of them.
        pairs: Which seeds are compared with each other.
        rows: A count of rows, "all", or a list of row_id.
        seeding: Whether each row starts from the seed, or from where the row before it stopped.
    """

    seeds: Annotated[
        Count | Seeds,
        expecting(f"a count of 1 or more, or a list of whole numbers from 0 to {limits.MAX_SEED}"),
        AfterValidator(no_repeats),
    ] = 10
    pairs: Annotated[
        Literal["all", "disjoint"] | Pairs, expecting('"all", "disjoint" or pairs, as [[1, 2], [1, 3]]')
    ] = "all"
    rows: Annotated[
        Count | Literal["all"] | RowIds | None,
        expecting('a count of 1 or more, "all" or a list of row_id'),
        AfterValidator(no_repeats),
    ] = None
    seeding: Seeding = "per_row"

    @property
    def seed_list(self) -> tuple[int, ...]:
        """The seeds, also if only their count was given."""
        return tuple(self.seeds if isinstance(self.seeds, list) else range(1, self.seeds + 1))

    @property
    def pair_list(self) -> tuple[tuple[int, int], ...]:
        """The pairs of seeds, also if only their design was named."""
        seeds = self.seed_list
        if self.pairs == "all":
            return tuple(itertools.combinations(seeds, 2))
        if self.pairs == "disjoint":
            return tuple(zip(seeds[::2], seeds[1::2], strict=False))
        return tuple((a, b) for a, b in self.pairs)


class Experiment(Section):
    """What a spec and a call from Python have in common.

    Attributes:
        name: The sweep's name.
        model: The table `[model]`.
        grid: Each table `[[grid]]`.
        repeat: The table `[repeat]`.
        reference: The setting with which all others are compared.
        in_use: The setting in production.
    """

    name: Annotated[str, Field(max_length=limits.MAX_NAME_LENGTH), AfterValidator(_printable)]
    model: ModelSpec = Field(default_factory=ModelSpec)
    grid: Annotated[list[GridSpec], Field(min_length=1), BeforeValidator(as_list)] = Field(
        default_factory=lambda: [GridSpec()]
    )
    repeat: RepeatSpec = Field(default_factory=RepeatSpec)
    reference: ReferenceSpec | None = None
    in_use: SettingSpec | None = None

    @property
    def methods(self) -> list[str]:
        """The methods that any table names."""
        names = [name for table in self.grid for name in table.given.get("method", [])]
        for table in (self.reference, self.in_use):
            if table and "method" in table.given:
                names.append(table.given["method"])
        return names

    @property
    def reference_seed(self) -> int:
        """The reference's seed: the one given, else one that the grid doesn't use."""
        if self.reference is not None and self.reference.seed is not None:
            return self.reference.seed
        taken = set(self.repeat.seed_list)
        return next(seed for seed in itertools.count(_REFERENCE_SEED) if seed not in taken)


class Spec(Experiment):
    """A spec file.

    Attributes:
        data: The table `[data]`.
    """

    data: DataSpec


AnyExperiment = TypeVar("AnyExperiment", bound=Experiment)
_SECTIONS: dict[str, type[Section]] = {
    "": Spec,
    "data": DataSpec,
    "model": ModelSpec,
    "grid": GridSpec,
    "repeat": RepeatSpec,
    "reference": ReferenceSpec,
    "in_use": SettingSpec,
}


def layout() -> dict[str, list[str]]:
    """The keys of each section of a spec."""
    return {name: list(section.model_fields) for name, section in _SECTIONS.items()}


def read_keys(path: Path) -> dict[str, Any]:
    """The keys of the TOML file at `path`. Its own name is the `name`, unless it gives another."""
    try:
        keys = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the spec {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. A spec is a TOML file: save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    return {"name": path.stem} | keys


def validated(kind: type[AnyExperiment], keys: dict[str, Any]) -> AnyExperiment:
    """An experiment of this `kind`, from its tables in `keys`. An InputError names the first mistake."""
    try:
        experiment = kind.model_validate(keys)
    except ValidationError as error:
        raise InputError(complaint(error, layout())) from None
    _check_seeds(experiment)
    return experiment


def _check_seeds(experiment: Experiment) -> None:
    repeat, reference = experiment.repeat, experiment.reference
    n_settings = max(
        math.prod(len(set(values)) for key, values in table.given.items() if key in LEADING_KEYS)
        for table in experiment.grid
    )
    limits.check_sweep_size(
        n_settings, repeat.seeds if isinstance(repeat.seeds, int) else len(repeat.seeds), 1
    )
    seeds = set(repeat.seed_list)
    if isinstance(repeat.pairs, list):
        seen = set()
        for pair in repeat.pairs:
            if not seeds.issuperset(pair) or pair[0] == pair[1]:
                raise InputError(f"repeat.pairs: {pair} should be two different seeds of repeat.seeds.")
            if frozenset(pair) in seen:
                raise InputError(f"repeat.pairs has duplicates: {pair}.")
            seen.add(frozenset(pair))
    if reference is not None:
        if reference.seed in seeds:
            raise InputError(f"reference.seed: {reference.seed} is among repeat.seeds. Choose another.")
        if unknown := [seed for seed in reference.against_seeds or [] if seed not in seeds]:
            raise InputError(f"reference.against_seeds: {listed(unknown)} is not among repeat.seeds.")
