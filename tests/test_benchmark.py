"""The benchmark still loads, and its check against stock lime stops at a wrong result."""

import runpy
from pathlib import Path

import pytest

is_same = runpy.run_path(str(Path(__file__).parents[1] / "scripts/benchmarks/agreement.py"))["is_same"]
LIME = [("a", 0.5), ("b", -0.2), ("c", 0.2)]
EMPTY = [("a", 1e-20), ("b", 0.0), ("c", 0.0)]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(LIME, LIME), ([LIME[0], LIME[2], LIME[1]], LIME), ([("d", 0.0)], EMPTY)],
    ids=["equal", "a tie the other way", "both empty"],
)
def test_the_same(ours, theirs):
    assert is_same(ours, theirs, 1e-12)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        pytest.param([("a", 0.5 + 1e-8), *LIME[1:]], LIME, id="weight"),
        pytest.param([("a", -0.5), *LIME[1:]], LIME, id="sign"),
        pytest.param([("a", float("nan")), *LIME[1:]], LIME, id="NaN"),
        pytest.param([*LIME[:2], ("d", 0.2)], LIME, id="feature"),
        pytest.param(LIME[::-1], LIME, id="order"),
        pytest.param(LIME[:2], LIME, id="length"),
        pytest.param(LIME, EMPTY, id="only lime's is empty"),
        pytest.param([], EMPTY, id="not stored"),
    ],
)
def test_not_the_same(ours, theirs):
    assert not is_same(ours, theirs, 1e-12)


def test_every_part_of_the_benchmark_has_a_name_of_its_own(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "scripts")
    from benchmarks.__main__ import TABLES

    names = [name for title, table in TABLES.items() for name in (title, *table.parts)]

    assert len(set(names)) == len(names)
