"""Interventional Shapley values of the row's own values, against the whole background."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from limesweep.errors import InputError
from limesweep.methods.protocol import Method, ModelAndData, PreparedMethod
from limesweep.methods.shapley.setting import ShapleySetting

if TYPE_CHECKING:
    from limesweep.data.dataset import Column
    from limesweep.methods.shapley.prepared import PreparedShapley
    from limesweep.models.outline import Outline
    from limesweep.trees.forest import Forest


class Shapley(Method[ShapleySetting]):
    """The method `shapley`."""

    setting_type = ShapleySetting
    has_std_errors = True
    samples_key = "max_samples"
    takes_groups = True
    weighs_own_value = True

    def for_model(self, setting: ShapleySetting, model: "Outline") -> ShapleySetting:
        if setting.scale == "margin" and not model.has_margin:
            raise InputError(
                f"scale: {model.name} has no margin, which only boosted trees and linear classifiers have. "
                'Leave scale out, or set it to "output".'
            )
        return replace(setting, scale=setting.scale or ("margin" if model.has_margin else "output"))

    def check_feasible(self, setting: ShapleySetting, given: ModelAndData) -> None:
        from limesweep.methods.shapley.prepared import exact_way
        from limesweep.methods.shapley.sampler import check_max_samples

        try:
            check_max_samples(setting.max_samples, len(given.features.names))
        except InputError:  # exact values need no samples, but are costly to prepare
            forest, scale = given.checked_forest, setting.scale or "output"
            if not (forest and exact_way(forest, scale, given.background, given.features.of_column)):
                raise

    def shared(self, setting: ShapleySetting) -> Hashable:
        return setting.scale

    def prepare(self, given: ModelAndData, settings: Sequence[ShapleySetting]) -> PreparedMethod:
        from limesweep.methods.shapley.prepared import PreparedShapley

        return PreparedShapley.of(given, {setting.scale or "output" for setting in settings})

    def for_new_categories(
        self, prepared: PreparedMethod, forest: "Forest", columns: "tuple[Column, ...]"
    ) -> PreparedMethod:
        return cast("PreparedShapley", prepared).for_new_categories(forest, columns)
