"""Stock lime's explanations: by lime itself, and by a fast engine that gives the same."""

from collections.abc import Hashable, Sequence
from importlib import import_module
from operator import attrgetter
from typing import TYPE_CHECKING

from limesweep.methods.kernel_setting import check_discretizer
from limesweep.methods.lime.setting import LimeSetting
from limesweep.methods.protocol import Method, ModelAndData, Oracle, PreparedMethod
from limesweep.settings import LEADING_KEYS, ORACLE_ENGINE, EngineName, Task
from limesweep.spec import limits

if TYPE_CHECKING:
    from limesweep.methods.snippets import SweepFacts


class Lime(Method[LimeSetting]):
    """The method `lime`. The fast engine computes it, and stock lime is its oracle."""

    setting_type = LimeSetting
    follows_seeding = True
    samples_key = "num_samples"
    oracle = "stock lime"
    has_lime_sampling_faults = True

    def check(self, setting: LimeSetting, n_features: int) -> None:
        _check_neighbourhood(setting.num_samples, n_features, "values in", "features")

    def check_suits(self, setting: LimeSetting, task: Task, n_classes: int) -> None:
        check_discretizer(setting, task)
        _check_neighbourhood(setting.num_samples, n_classes, "model outputs for", "classes")

    def needs_train_classes(self, setting: LimeSetting) -> bool:
        return setting.discretizer == "entropy"

    def shared(self, setting: LimeSetting) -> Hashable:
        return setting.draw

    def prepare(self, given: ModelAndData, settings: Sequence[LimeSetting]) -> PreparedMethod:
        from limesweep.methods.lime.prepared import PreparedLime

        discretizers = {setting.discretizer for setting in settings}
        return PreparedLime({name: given.statistics.distribution(name) for name in discretizers})

    def prepare_oracle(self, given: ModelAndData) -> Oracle:
        from limesweep.methods.lime.oracle import StockOracle  # nothing else imports lime

        return StockOracle(given.statistics)

    def representatives(self, settings: Sequence[LimeSetting]) -> list[LimeSetting]:
        # Every draw, every selection and metric under each discretizer, and both ends of each option.
        by_draw = {each.draw: each for each in settings}
        by_fit = {(each.discretizer, each.selection, each.distance_metric): each for each in settings}
        ends = [end(settings, key=attrgetter(key)) for key in LEADING_KEYS for end in (min, max)]
        return list(dict.fromkeys([*by_draw.values(), *by_fit.values(), *ends]))

    def warm_up(self, engine: EngineName) -> None:
        if engine == ORACLE_ENGINE:
            import_module("limesweep.methods.lime.oracle")
        else:
            from limesweep.methods.lime.prepared import load_kernels

            load_kernels()

    def oracle_snippet(self, setting: LimeSetting, sweep: "SweepFacts") -> str | None:
        from limesweep.methods.lime.snippet import stock_snippet

        return stock_snippet(setting, sweep)


def _check_neighbourhood(num_samples: int, width: int, what: str, columns: str) -> None:
    description = f"{what} a neighbourhood ({num_samples:,} samples × {width:,} {columns})"
    limits.check_limit(num_samples * width, limits.MAX_SAMPLE_VALUES, "num_samples", description)
