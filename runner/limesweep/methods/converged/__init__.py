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
    has_std_errors = True
    samples_key = "max_samples"
    limit_of = "lime"

    def check(self, setting: ConvergedSetting, n_features: int) -> None:
        if setting.distance_metric != "euclidean":
            raise InputError(
                f'distance_metric: the method "converged" needs "euclidean", not "{setting.distance_metric}".'
                " Only that distance lets the kernel be taken apart by feature."
            )

    def check_suits(self, setting: ConvergedSetting, task: Task, n_classes: int) -> None:
        check_discretizer(setting, task)

    def needs_train_classes(self, setting: ConvergedSetting) -> bool:
        return setting.discretizer == "entropy"

    def shared(self, setting: ConvergedSetting) -> Hashable:
        return setting.discretizer, setting.max_samples

    def prepare(self, given: ModelAndData, settings: Sequence[ConvergedSetting]) -> PreparedMethod:
        from limesweep.methods.converged.prepared import PreparedConverged

        discretizers = {setting.discretizer for setting in settings}
        return PreparedConverged({name: given.statistics.distribution(name) for name in discretizers})
