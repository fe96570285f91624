"""What `verify` lets pass between two computations of one converged explanation."""

from dataclasses import replace

import pytest

from exact_limits import forest_case
from limesweep.problem.audit import difference
from limesweep.records import Outcome


@pytest.fixture(scope="module")
def lists():
    case = forest_case(classes=3, gaps=True)
    return case.explain(case.setting(max_samples=4096), case.train[:1])


def found(lists, **changes):
    return difference(replace(lists, **changes), Outcome("fast", [lists], [{}], None, 0.0, 0.0), False)


@pytest.mark.parametrize("name", ["weights", "std_errors"])
def test_another_processor_s_rounding_passes_but_no_part_of_the_noise(lists, name):
    own, error = getattr(lists, name), lists.std_errors.max()

    assert found(lists, **{name: own + error / 1000}) is None
    assert f"its {name} are not" in found(lists, **{name: own + error / 50})


def test_what_is_settled_and_the_samples_used_have_to_be_equal(lists):
    assert "its settled" in found(lists, settled=~lists.settled)
    assert "its samples_used" in found(lists, samples_used=lists.samples_used + 1)
