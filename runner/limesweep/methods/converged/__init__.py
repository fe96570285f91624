"""The explanation that stock lime tends to as `num_samples` grows."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

from limesweep.errors import InputError
from limesweep.methods.protocol import Engine
from limesweep.settings import DEFAULT_MAX_SAMPLES, LIME_KEYS, Setting

if TYPE_CHECKING:
    from limesweep.methods.statistics import LimeStatistics


class Converged:
    """The method `converged`."""

    @property
    def defaults(self) -> Mapping[str, object]:
        keys = [key for key in LIME_KEYS if key not in ("num_samples", "ridge_alpha")]
        return {key: getattr(Setting, key, None) for key in keys} | {"max_samples": DEFAULT_MAX_SAMPLES}

    def check(self, setting: Setting, n_features: int) -> None:
        if setting.distance_metric != "euclidean":
            raise InputError(
                f'distance_metric: the method "converged" needs "euclidean", not "{setting.distance_metric}".'
                " Only that distance lets the kernel be taken apart by feature."
            )

    def shared(self, setting: Setting) -> Hashable:
        return setting.discretizer, setting.max_samples

    def cost(self, setting: Setting) -> float:
        return setting.max_samples or 0

    def prepare(self, statistics: "LimeStatistics", settings: Sequence[Setting]) -> Engine:
        from limesweep.methods.converged.engine import ConvergedEngine

        discretizers = {setting.discretizer for setting in settings}
        return ConvergedEngine({name: statistics.distribution(name) for name in discretizers if name})
