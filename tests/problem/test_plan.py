"""From grids to settings."""

import pytest

from limesweep.errors import InputError, LimesweepWarning
from limesweep.problem.experiment import Experiment, validated
from limesweep.problem.plan import check_plan_suits, plan_jobs


def plan(**keys):
    return plan_jobs(validated(Experiment, {"name": "test", **keys}), (0,), 16, {})


def test_a_key_multiplies_only_the_methods_that_use_it():
    grid = {"method": ["lime", "converged"], "num_samples": [100, 200], "max_samples": [512, 1024, 2048]}

    found = [
        (each.method, each.get("num_samples"), each.get("max_samples"), each.get("ridge_alpha"))
        for each in plan(grid=grid).settings
    ]

    assert found == [
        *(("lime", samples, None, 1.0) for samples in (100, 200)),
        *(("converged", None, most, None) for most in (512, 1024, 2048)),
    ]


def test_a_key_that_no_method_uses_is_pointed_out():
    with pytest.warns(LimesweepWarning, match="'num_samples' has no effect"):
        plan(grid={"method": "converged", "num_samples": 100})


def test_several_grids_give_their_union():
    grids = [{"kernel_multiplier": [0.5, 1]}, {"kernel_width": [3.0, 6.0]}]
    assert [each.kernel_width for each in plan(grid=grids).settings] == [1.5, 3, 6]


def test_the_setting_in_use_is_filled_in_like_the_reference_and_joins_the_sweep():
    grids = [{"num_samples": [100, 200], "discretizer": "decile", "direction": "positive"}]

    found = plan(grid=grids, in_use={"kernel_multiplier": 2}, reference={"method": "converged"})

    assert (
        str(found.in_use)
        == "method=lime, kernel_multiplier=2, num_samples=5000, discretizer=decile, direction=positive"
    )
    assert found.settings[-1] == found.in_use
    assert (
        str(found.reference.setting)
        == "method=converged, kernel_multiplier=1, discretizer=decile, direction=positive"
    )
    assert len(plan(grid=grids, in_use={"num_samples": 200}).settings) == 2


def test_samples_times_classes_has_a_limit():
    with pytest.raises(InputError, match="1,000,000 samples × 1,000 classes"):
        check_plan_suits(plan(grid={"num_samples": 1_000_000}), "classification", 1000)
