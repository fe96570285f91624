"""Stock lime's explanations: by lime itself, and by a fast engine that gives the same."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

from limesweep.methods.lime.options import LimeOptions
from limesweep.methods.protocol import Engine
from limesweep.settings import LIME_KEYS, Setting
from limesweep.spec import limits

if TYPE_CHECKING:
    from limesweep.methods.statistics import LimeStatistics


class Lime:
    """The method `lime`. Its engine is the fast one, and `stock.StockEngine` can stand in for it."""

    @property
    def defaults(self) -> Mapping[str, object]:
        return {key: getattr(Setting, key, None) for key in LIME_KEYS}

    def check(self, setting: Setting, n_features: int) -> None:
        limits.check_neighbourhood_size(LimeOptions.of(setting).num_samples, n_features, "num_samples")

    def shared(self, setting: Setting) -> Hashable:
        return LimeOptions.of(setting).draw

    def cost(self, setting: Setting) -> float:
        return LimeOptions.of(setting).num_samples

    def prepare(self, statistics: "LimeStatistics", settings: Sequence[Setting]) -> Engine:
        from limesweep.methods.lime.fast import FastEngine

        discretizers = {LimeOptions.of(setting).discretizer for setting in settings}
        return FastEngine({name: statistics.distribution(name) for name in discretizers})
