"""The spec's tables `[data]` and `[model]`, with every check of them that needs no data."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WrapValidator,
    model_validator,
)

from limesweep.settings import Task
from limesweep.spec import limits
from limesweep.text import listed


def as_list(value: object) -> object:
    """`value` as a list, so that a key may be given one value in place of a list of one."""
    return value if isinstance(value, list) else [value]


def expecting(what: str) -> WrapValidator:
    """Complain once that a value should be `what`, where pydantic would complain for each of its forms."""

    def validate(value: object, handler: Any) -> object:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(f"should be {what}, not {value!r:.80}") from None

    return WrapValidator(validate)


def no_repeats(value: Any) -> Any:
    """Return `value`, unless it is a list with an item twice."""
    if isinstance(value, list) and (twice := [item for item, n in Counter(value).items() if n > 1]):
        raise ValueError(f"has duplicates: {listed(twice)}")
    return value


Seed = Annotated[int, Field(ge=0, le=limits.MAX_SEED)]
Names = Annotated[list[str], BeforeValidator(as_list)]
FileName = Annotated[str, Field(pattern=r"^[^\x00]+$"), expecting("a file's path, in quotes")]


class Section(BaseModel):
    """A table of a spec. It refuses unknown keys, and converts no value to another type."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)

    def at_most_one_of(self, *keys: str) -> None:
        """Complain if several of `keys` were given."""
        if len(given := [key for key in keys if getattr(self, key) is not None]) > 1:
            raise ValueError(f"takes only one of {' and '.join(given)}")


def text_encoding(name: str) -> str:
    """Return `name`, if Python knows a text encoding of that name."""
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f'should be a text encoding, such as "cp1252" or "cp932", not {name!r}') from None
    return name


class FileSpec(Section):
    """The keys that say how any one file is read.

    Attributes:
        id: The column that is shown as row_key.
        header: Whether a line names the columns.
        header_line: That line's number, from 1.
        first_data_line: The number of the first line of data.
        sheet: The workbook's sheet.
        encoding: The text's encoding, if it is not UTF-8.
        decimal: The decimal mark, where the file leaves it unclear.
        day_first: Whether dates begin with the day, where the file leaves it unclear.
        dates: The columns whose numbers are dates.
        durations: The columns that hold durations or times of day.
        missing: The words that stand for a missing cell.
    """

    id: str | None = None
    header: Annotated[bool, expecting("true or false (a line's number goes in header_line)")] = True
    header_line: Annotated[int, Field(ge=1)] | None = None
    first_data_line: Annotated[int, Field(ge=1)] | None = None
    sheet: str | None = None
    encoding: Annotated[str, AfterValidator(text_encoding)] | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    dates: Names = []
    durations: Names = []
    missing: Annotated[
        Annotated[list[str | int | float], BeforeValidator(as_list)] | None,
        expecting('a list of words, as ["NA", "-999"]'),
    ] = None


class DataSpec(FileSpec):
    """The table `[data]`.

    Attributes:
        path: The file of training data.
        builtin: A data set that ships with limesweep, in place of a file.
        features: The number of columns of the synthetic data set.
        target: The column to predict.
        explain: The file of rows to explain. Default: a held-out part of the training data.
        drop: The columns that are not features.
        categorical: The numeric columns that are codes.
        as_written: The columns whose text is kept exactly as the file has it.
        attributes: The columns to slice by, which the model never sees.
        one_hot: The dummy columns of each category that is explained as one feature.
        background: The file of rows with which a row is compared. Default: the training data.
        groups: The columns that are swapped together, by the feature that they make up.
        test_size: The share of the rows that is held out.
        split_seed: The seed of that split.
    """

    path: FileName | None = None
    builtin: Literal["synthetic", "breast_cancer", "wine", "diabetes", "digits"] | None = None
    features: Annotated[int, Field(ge=10, le=limits.MAX_FEATURES)] | None = None
    target: str | None = None
    explain: FileName | None = None
    drop: Names = []
    categorical: Names = []
    as_written: Names | None = None
    attributes: Annotated[Names, AfterValidator(no_repeats)] = []
    one_hot: dict[str, Annotated[list[str], Field(min_length=1)]] = {}
    background: FileName | None = None
    groups: dict[str, Names] = {}
    test_size: Annotated[float, Field(gt=0, lt=1)] = 0.3
    split_seed: Seed = 0

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        self.at_most_one_of("path", "builtin")
        if self.path is None and self.builtin is None:
            raise ValueError('needs a file, as path = "data.csv", or a builtin')
        if self.features is not None and self.builtin != "synthetic":
            raise ValueError('has features, which is only for builtin = "synthetic"')
        return self


class ModelSpec(Section):
    """The table `[model]`.

    Attributes:
        estimator: The class to train, with its module.
        params: That class's arguments.
        path: The file of a fitted model.
        function: A function that predicts, as "module:function".
        task: Classification or regression, where the model doesn't say.
        label: The class to explain.
        standardize: Whether the estimator gets the numbers scaled to mean 0 and variance 1.
    """

    estimator: Annotated[
        Annotated[str, Field(pattern=r"^\w+(\.\w+)+$")] | None,
        expecting('a class with its module, as "lightgbm.LGBMClassifier"'),
    ] = None
    params: dict[str, Any] = {}
    path: FileName | None = None
    function: Annotated[
        Annotated[str, Field(pattern=r"^\w+(\.\w+)*:\w+(\.\w+)*$")] | None,
        expecting('a module and a function, as "scoring:predict"'),
    ] = None
    task: Task | None = None
    label: Annotated[str | bool | int | float | None, expecting("one class")] = None
    standardize: bool | None = None

    @property
    def trained_here(self) -> bool:
        """Whether limesweep trains the model, and is not given one."""
        return self.path is None and self.function is None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        self.at_most_one_of("estimator", "path", "function")
        if self.params and not self.trained_here:
            raise ValueError("has params, which are only for a model that is trained here")
        if self.standardize and not self.trained_here:
            raise ValueError("has standardize, which is only for a model that is trained here")
        return self
