"""The explanation that stock lime tends to as `num_samples` grows."""

from collections.abc import Hashable, Sequence

from limesweep.errors import InputError
from limesweep.methods.converged.setting import ConvergedSetting
from limesweep.methods.kernel_setting import check_discretizer
from limesweep.methods.protocol import Method, ModelAndData, PreparedMethod
from limesweep.settings import Task


class Converged(Method[ConvergedSetting]):
    """The method `converged`."""

    setting_type = ConvergedSetting
    version = 2
    has_std_errors = True
    samples_key = "max_samples"
    limit_of = "lime"
    splits_bins = True

    def check(self, setting: ConvergedSetting, n_features: int) -> None:
        if setting.distance_metric != "euclidean":
            raise InputError(
                f'distance_metric: the method "converged" needs "euclidean", not "{setting.distance_metric}".'
                " Only that distance lets the kernel be taken apart by feature."
            )
        if setting.direction != "any" and setting.discretizer == "none":
            raise InputError(
                'direction: with discretizer = "none" a weight is a slope, whose sign does not say whether '
                'the row\'s own value helped or hurt it. Use a discretizer, or the method "shapley".'
            )

    def check_suits(self, setting: ConvergedSetting, task: Task, n_classes: int) -> None:
        check_discretizer(setting, task)

    def needs_train_classes(self, setting: ConvergedSetting) -> bool:
        return setting.discretizer == "entropy"

    def shared(self, setting: ConvergedSetting) -> Hashable:
        return setting.discretizer, setting.max_samples

    def prepare(self, given: ModelAndData, settings: Sequence[ConvergedSetting]) -> PreparedMethod:
        from limesweep.methods.converged.prepared import PreparedConverged

        statistics, discretizers = given.statistics, {setting.discretizer for setting in settings}
        return PreparedConverged(
            {name: statistics.distribution(name, split=True) for name in discretizers},
            with_split_bins={name for name in discretizers if statistics.split_bins(name)},
            max_samples=max(setting.max_samples for setting in settings),
        )
