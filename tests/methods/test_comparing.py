"""What `verify` lets pass between two computations of one converged explanation."""

from dataclasses import replace

import pytest

from exact_limits import forest_case
from limesweep.methods.comparing import mismatch_with_repeat
from limesweep.records import Outcome


@pytest.fixture(scope="module")
def lists():
    case = forest_case(classes=3, gaps=True)
    return case.explain(case.setting(max_samples=4096), case.train[:1])


def found(lists, **changes):
    mismatch = mismatch_with_repeat(replace(lists, **changes), Outcome("fast", [lists], [{}]), False)
    return mismatch and mismatch.text


@pytest.mark.parametrize(
    ("name", "words"), [("weights", "a weight differs"), ("std_errors", "its std_errors")]
)
def test_another_processor_s_rounding_passes_but_no_part_of_the_noise(lists, name, words):
    own, error = getattr(lists, name), lists.std_errors.max()

    assert found(lists, **{name: own + error / 1000}) is None
    assert words in found(lists, **{name: own + error / 50})


def test_what_is_settled_and_the_samples_used_have_to_be_equal(lists):
    assert "its settled" in found(lists, settled=~lists.settled)
    assert "its samples_used" in found(lists, samples_used=lists.samples_used + 1)
