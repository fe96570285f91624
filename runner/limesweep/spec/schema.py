"""The spec's keys, and every check of them that needs no data."""

import itertools
import math
import re
import tomllib
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeVar, get_args, get_type_hints

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    WrapValidator,
    create_model,
    model_validator,
)

from limesweep.errors import InputError
from limesweep.settings import GRID_KEYS, LIME_KEYS, WIDTH_KEYS, Seeding, Setting, Task
from limesweep.spec import limits
from limesweep.spec.complaints import complaint
from limesweep.text import listed

_REFERENCE_SEED = 1000


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _expecting(what: str) -> WrapValidator:
    """One complaint for a key with several forms, where pydantic has one for each form."""

    def validate(value: object, handler: Any) -> object:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(f"should be {what}, not {value!r:.80}") from None

    return WrapValidator(validate)


def _no_repeats(value: Any) -> Any:
    if isinstance(value, list) and (twice := [item for item, n in Counter(value).items() if n > 1]):
        raise ValueError(f"has duplicates: {listed(twice)}")
    return value


def _no_empty_lists(options: dict[str, Any]) -> dict[str, Any]:
    if empty := [name for name, values in options.items() if values == []]:
        raise ValueError(f"has no value for {listed(empty)}")
    return options


def _printable(name: str) -> str:
    if not name.strip() or re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", name):
        raise ValueError(f"should be one line of printable text, not {name!r}")
    return name


Seed = Annotated[int, Field(ge=0, le=limits.MAX_SEED)]
Seeds = Annotated[list[Seed], Field(min_length=1)]
Count = Annotated[int, Field(ge=1)]
RowIds = Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=1)]
Pairs = Annotated[list[Annotated[list[Seed], Field(min_length=2, max_length=2)]], Field(min_length=1)]
Names = Annotated[list[str], BeforeValidator(_as_list)]
FileName = Annotated[str, Field(pattern=r"^[^\x00]+$"), _expecting("a file's path, in quotes")]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)

    def _at_most_one_of(self, *keys: str) -> None:
        if len(given := [key for key in keys if getattr(self, key) is not None]) > 1:
            raise ValueError(f"takes only one of {' and '.join(given)}")


def text_encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f'should be a text encoding, such as "cp1252" or "cp932", not {name!r}') from None
    return name


class FileSpec(Section):
    """The keys that say how any one file is read."""

    id: str | None = None
    header: bool = True
    sheet: str | None = None
    encoding: Annotated[str, AfterValidator(text_encoding)] | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    missing: Annotated[
        Annotated[list[str | int | float], BeforeValidator(_as_list)] | None,
        _expecting('a list of words, as ["NA", "-999"]'),
    ] = None


class DataSpec(FileSpec):
    path: FileName | None = None
    builtin: Literal["synthetic", "breast_cancer", "wine", "diabetes", "digits"] | None = None
    features: Annotated[int, Field(ge=10, le=limits.MAX_FEATURES)] | None = None
    target: str | None = None
    explain: FileName | None = None
    drop: Names = []
    categorical: Names = []
    as_written: Names | None = None
    attributes: Annotated[Names, AfterValidator(_no_repeats)] = []
    one_hot: dict[str, Annotated[list[str], Field(min_length=1)]] = {}
    test_size: Annotated[float, Field(gt=0, lt=1)] = 0.3
    split_seed: Seed = 0

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        self._at_most_one_of("path", "builtin")
        if self.path is None and self.builtin is None:
            raise ValueError('needs a file, as path = "data.csv", or a builtin')
        if self.features is not None and self.builtin != "synthetic":
            raise ValueError('has features, which is only for builtin = "synthetic"')
        return self


class ModelSpec(Section):
    estimator: Annotated[
        Annotated[str, Field(pattern=r"^\w+(\.\w+)+$")] | None,
        _expecting('a class with its module, as "lightgbm.LGBMClassifier"'),
    ] = None
    params: dict[str, Any] = {}
    path: FileName | None = None
    function: Annotated[
        Annotated[str, Field(pattern=r"^\w+(\.\w+)*:\w+(\.\w+)*$")] | None,
        _expecting('a module and a function, as "scoring:predict"'),
    ] = None
    task: Task | None = None
    label: Annotated[str | bool | int | float | None, _expecting("one class")] = None

    @property
    def trained_here(self) -> bool:
        return self.path is None and self.function is None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        self._at_most_one_of("estimator", "path", "function")
        if self.params and not self.trained_here:
            raise ValueError("has params, which are only for a model that is trained here")
        return self


_BOUNDS = {
    "kernel_multiplier": Field(ge=1e-100, le=1e100),  # lime squares the width
    "kernel_width": Field(ge=1e-100, le=1e100),
    "num_samples": Field(ge=2, le=limits.MAX_SAMPLES),
    "num_features": Field(ge=1, le=1_000_000),
    "ridge_alpha": Field(gt=0),
    "max_samples": Field(ge=64, le=limits.MAX_SAMPLES),
}
_OPTIONS: dict[str, Any] = {
    key: Annotated[get_args(kind)[0] if type(None) in get_args(kind) else kind, _BOUNDS.get(key, Field())]
    for key, kind in get_type_hints(Setting).items()
    if key != "options"
}
_OPTIONS["method"] = Annotated[
    Annotated[str, Field(pattern=r"^\w+(\.\w+)*(:\w+(\.\w+)*)?$")],
    _expecting('"lime", "converged" or a module and a function, as "my_methods:explain"'),
]


def _one_or_more(kind: Any) -> Any:
    return Annotated[list[kind], Field(min_length=1), BeforeValidator(_as_list)]


class Options(Section):
    """Holds the grid's keys, each None unless it was given."""

    options: Annotated[dict[str, JsonValue], AfterValidator(_no_empty_lists)] | None = None

    @property
    def given(self) -> dict[str, Any]:
        return {key: value for key in GRID_KEYS if (value := getattr(self, key)) is not None}

    @model_validator(mode="after")
    def _has_one_width(self) -> Self:
        self._at_most_one_of(*WIDTH_KEYS)
        return self


class ReferenceSeeds(Options):
    seed: Seed | None = None
    against_seeds: Annotated[Seeds, BeforeValidator(_as_list), AfterValidator(_no_repeats)] | None = None


if TYPE_CHECKING:
    GridSpec = Options
    SettingSpec = Options
    ReferenceSpec = ReferenceSeeds
else:
    _lists = {key: (_one_or_more(kind) | None, None) for key, kind in _OPTIONS.items()}
    _values = {key: (kind | None, None) for key, kind in _OPTIONS.items()}
    GridSpec = create_model("GridSpec", __base__=Options, **_lists)
    SettingSpec = create_model("SettingSpec", __base__=Options, **_values)
    ReferenceSpec = create_model("ReferenceSpec", __base__=ReferenceSeeds, **_values)


class RepeatSpec(Section):
    seeds: Annotated[
        Count | Seeds,
        _expecting(f"a count of 1 or more, or a list of whole numbers from 0 to {limits.MAX_SEED}"),
        AfterValidator(_no_repeats),
    ] = 10
    pairs: Annotated[
        Literal["all", "disjoint"] | Pairs, _expecting('"all", "disjoint" or pairs, as [[1, 2], [1, 3]]')
    ] = "all"
    rows: Annotated[
        Count | Literal["all"] | RowIds | None,
        _expecting('a count of 1 or more, "all" or a list of row_id'),
        AfterValidator(_no_repeats),
    ] = None
    seeding: Seeding = "per_row"

    @property
    def seed_list(self) -> tuple[int, ...]:
        return tuple(self.seeds if isinstance(self.seeds, list) else range(1, self.seeds + 1))

    @property
    def pair_list(self) -> tuple[tuple[int, int], ...]:
        seeds = self.seed_list
        if self.pairs == "all":
            return tuple(itertools.combinations(seeds, 2))
        if self.pairs == "disjoint":
            return tuple(zip(seeds[::2], seeds[1::2], strict=False))
        return tuple((a, b) for a, b in self.pairs)


class Experiment(Section):
    """What a spec and a call from Python have in common."""

    name: Annotated[str, Field(max_length=200), AfterValidator(_printable)]
    model: ModelSpec = Field(default_factory=ModelSpec)
    grid: Annotated[list[GridSpec], Field(min_length=1), BeforeValidator(_as_list)] = Field(
        default_factory=lambda: [GridSpec()]
    )
    repeat: RepeatSpec = Field(default_factory=RepeatSpec)
    reference: ReferenceSpec | None = None
    in_use: SettingSpec | None = None

    @property
    def methods(self) -> list[str]:
        """Those that are named anywhere."""
        named = (
            table.given.get("method", []) for table in (*self.grid, self.reference, self.in_use) if table
        )
        return [name for names in named for name in ([names] if isinstance(names, str) else names)]

    @property
    def reference_seed(self) -> int:
        if self.reference is not None and self.reference.seed is not None:
            return self.reference.seed
        taken = set(self.repeat.seed_list)
        return next(seed for seed in itertools.count(_REFERENCE_SEED) if seed not in taken)


class Spec(Experiment):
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


def load_spec(path: Path) -> Spec:
    try:
        keys = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the spec {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. A spec is a TOML file: save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    return validated(Spec, {"name": path.stem} | keys)


def validated(kind: type[AnyExperiment], keys: dict[str, Any]) -> AnyExperiment:
    try:
        experiment = kind.model_validate(keys)
    except ValidationError as error:
        layout = {name: list(section.model_fields) for name, section in _SECTIONS.items()}
        raise InputError(complaint(error, layout)) from None
    _check_seeds(experiment)
    return experiment


def _check_seeds(experiment: Experiment) -> None:
    repeat, reference = experiment.repeat, experiment.reference
    n_settings = max(
        math.prod(len(set(values)) for key, values in table.given.items() if key in LIME_KEYS)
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
