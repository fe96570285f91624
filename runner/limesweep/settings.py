"""What every method's setting has, and the words that all packages use for a sweep's choices."""

from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Literal, Self

Discretizer = Literal["none", "quartile", "decile", "entropy"]
Direction = Literal["any", "positive", "negative"]
Seeding = Literal["per_row", "sequential"]
Task = Literal["classification", "regression"]
EngineName = Literal["fast", "lime"]  # the values of `--engine`

FAST_ENGINE: EngineName = "fast"
ORACLE_ENGINE: EngineName = "lime"  # a method that has an oracle is computed by it

# The keys that have a column in the database. A view or a table of answers has the first group at its start
# and the second after its oldest figures, since released columns keep their places.
LEADING_KEYS = (
    "kernel_multiplier",
    "kernel_width",
    "num_samples",
    "discretizer",
    "feature_selection",
    "num_features",
    "sample_around_instance",
    "distance_metric",
    "ridge_alpha",
)
TRAILING_KEYS = ("method", "max_samples", "direction", "options")
STORED_KEYS = (*LEADING_KEYS, *TRAILING_KEYS)
WIDTH_KEYS = ("kernel_multiplier", "kernel_width")


@dataclass(frozen=True, kw_only=True)
class Setting:
    """One way of explaining. Each method has a subclass, whose further fields are that method's own keys.

    A field's type and its `metadata` (bounds such as `ge` and `le`) are what a spec's value must meet.

    Attributes:
        method: The name of a built-in method, or a user's "module:function".
        num_features: How long a list may be.
        direction: The sign of the weights that a list keeps.
    """

    always_shown: ClassVar[tuple[str, ...]] = ("method",)  # by `str`, also at their defaults
    never_shown: ClassVar[tuple[str, ...]] = ()

    method: str
    num_features: int = field(default=10, metadata={"ge": 1, "le": 1_000_000})
    direction: Direction = "any"

    @classmethod
    def grid_keys(cls) -> list[str]:
        """The grid keys that this method uses, in the order of a table's columns."""
        names = [each.name for each in fields(cls)]
        return [key for key in STORED_KEYS if key in names] + [key for key in names if key not in STORED_KEYS]

    @classmethod
    def default(cls, key: str) -> Any:
        """The value that `key` has unless a grid gives one, or None if the method doesn't use it."""
        return getattr(cls, key, None)

    def get(self, key: str) -> Any:
        """The value of the grid key `key`, or None if the method doesn't use it."""
        return getattr(self, key, None)

    @property
    def keywords(self) -> dict[str, Any]:
        """The keyword arguments of a user's function. A built-in method has none."""
        return {}

    def completed(self, n_features: int) -> Self:
        """This setting with the keys filled in that follow from the others and from `n_features`."""
        return self

    @property
    def identity(self) -> Self:
        """Equal for two settings that are one setting, spelt in two ways."""
        return self

    def usual_length(self, n_features: int) -> int:
        """How long a list is for a row with `n_features`, unless a direction or the method cuts it short."""
        return min(self.num_features, n_features)

    def longest_list(self, n_features: int) -> int:
        """The most entries that a list can ever have for a row with `n_features`."""
        return self.usual_length(n_features)

    def __str__(self) -> str:
        parts = []
        for key in dict.fromkeys(["method", *self.grid_keys()]):
            value = self.get(key)
            is_notable = key in self.always_shown or value != self.default(key)
            if is_notable and value is not None and key not in self.never_shown:
                parts.append(f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}")
        return ", ".join(parts)
