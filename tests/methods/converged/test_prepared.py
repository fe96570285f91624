"""What a converged explanation may depend on, and what happens at the edges."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import qmc

from exact_limits import Case, awkward_table, forest_case
from limesweep.errors import InputError
from limesweep.methods.collect import SURE
from limesweep.methods.converged import Converged
from limesweep.methods.converged.sobol import direction_numbers, sobol_points
from limesweep.records import DIAGNOSTICS, Batch, Quality
from random_problems import explain, random_problem, setting_for

FIELDS = ("features", "weights", "std_errors", "settled", "samples_used", "diagnostics")


@pytest.fixture(scope="module")
def case():
    return forest_case(classes=3, gaps=True)


def row_of(lists, number):
    return [getattr(lists, name)[number].tobytes() for name in FIELDS]


@pytest.mark.parametrize("discretizer", ["quartile", "none"])
def test_a_row_depends_on_nothing_around_it(case, discretizer):
    settings = tuple(
        case.setting(each, discretizer=discretizer, max_samples=70_000) for each in (1, 0.4, 0.1)
    )
    values = case.train[:12].copy()
    values[3, 6] = 7  # unseen
    rows = replace(case.rows(values), labels=np.arange(12) % 3)
    together = Converged().prepare(case, settings).explain(Batch(settings, 5, range(12)), rows, case.predict)

    prepared = Converged().prepare(case, settings)
    case.explain(settings[0], values[:1], seed=6, prepared=prepared)

    def alone(job):
        setting, position = job
        batch = Batch((settings[setting],), 5, range(position, position + 1))
        return row_of(prepared.explain(batch, rows, case.predict).explanations[0], 0)

    jobs = [(setting, position) for position in reversed(range(12)) for setting in range(3)]
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(alone, jobs)) == [row_of(together.explanations[s], p) for s, p in jobs]


def test_the_pool_is_scored_once_and_never_pickled(case):
    scored = []
    counting = replace(case, predict=lambda samples: scored.append(len(samples)) or case.predict(samples))
    setting = case.setting(max_samples=2**16)
    prepared = Converged().prepare(case, [setting])
    cold, rows = pickle.dumps(prepared), case.rows(case.train[:20])
    scored.clear()
    first = prepared.explain(Batch((setting,), 1, range(20)), rows, counting.predict).explanations[0]
    prepared.explain(Batch((setting,), 1, range(20)), rows, counting.predict)
    assert sum(scored) <= 2**16
    assert len(pickle.dumps(prepared)) == len(cold)
    assert row_of(case.explain(setting, case.train[:1], prepared=pickle.loads(cold)), 0) == row_of(first, 0)


def test_a_worker_needs_no_slow_import(case):
    setting = case.setting(max_samples=1000)
    job = (
        Converged().prepare(case, [setting]),
        Batch((setting,), 1, range(1)),
        case.rows(case.train[:1]),
        case.predict,
    )
    program = """
import pickle, sys
prepared, *arguments = pickle.load(sys.stdin.buffer)
assert prepared.explain(*arguments).errors == [{}]
assert not {"sklearn", "pandas", "lime", "scipy.stats"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], input=pickle.dumps(job), check=True)


@pytest.mark.parametrize("direction", ["positive", "negative"])
def test_a_direction_keeps_the_signed_part_of_the_list(case, direction):
    setting = case.setting(max_samples=5000)
    whole, part = (
        case.explain(replace(setting, direction=each), case.train[:40]) for each in ("any", direction)
    )
    kept = (1 if direction == "positive" else -1) * whole.weights > SURE * whole.std_errors
    listed = np.arange(part.weights.shape[1]) < part.lengths[:, None]
    assert part.weights[listed].tolist() == whole.weights[kept].tolist()
    assert part.samples_used.tolist() == whole.samples_used.tolist()
    assert part.settled[listed].sum() > whole.settled[kept].sum()  # their gaps are wider


@pytest.mark.parametrize("max_samples", [100, 1000, 23_000])
@pytest.mark.parametrize("keys", [{}, {"discretizer": "none", "sample_around_instance": True}])
def test_no_more_than_max_samples_are_scored(case, max_samples, keys):
    scored = []
    setting, rows = case.setting(max_samples=max_samples, **keys), case.train[:1].copy()
    rows[0, 6] = 7
    outcome = (
        Converged()
        .prepare(case, [setting])
        .explain(
            Batch((setting,), 1, range(1)),
            case.rows(rows),
            lambda samples: scored.append(len(samples)) or case.predict(samples),
        )
    )
    assert max_samples / 3 <= sum(scored) == outcome.explanations[0].samples_used[0] <= max_samples


def test_too_few_samples_for_a_narrow_kernel_is_an_error(case):
    [errors] = case.outcome(case.setting(0.05, max_samples=100), case.train[:1]).errors
    assert errors[0].startswith("max_samples: 100 is too few")
    assert errors[0].endswith("Raise it to 300 or more.")
    assert case.explain(case.setting(0.05, max_samples=300), case.train[:1]).lengths[0] == 10


@pytest.mark.parametrize("multiplier", [1, 0.1])
def test_a_failing_model_fails_only_its_rows_and_spoils_no_pool(case, multiplier):
    setting, values = case.setting(multiplier, max_samples=2**17), case.train[:3].copy()
    values[1, 6] = 7
    rows, batch = replace(case.rows(values), errors={2: "known"}), Batch((setting,), 1, range(3))
    prepared, calls = Converged().prepare(case, [setting]), iter(range(100))

    def tiring(samples):
        return case.predict(samples) / (next(calls) < 4)

    def strict(samples):
        assert not (samples[:, 6] == 7).any(), "no such category"
        return case.predict(samples)

    with np.errstate(all="ignore"):
        assert "NaN or infinity" in prepared.explain(batch, rows, tiring).errors[0][0]
    outcome = prepared.explain(batch, rows, strict)
    assert sorted(outcome.errors[0]) == [1, 2]
    assert "no such category" in outcome.errors[0][1]
    assert row_of(outcome.explanations[0], 0) == row_of(case.explain(setting, values[:1]), 0)


@pytest.mark.parametrize("multiplier", [1, 0.1])
def test_a_constant_model_is_empty_at_the_first_look(multiplier):
    case = Case(awkward_table(), lambda samples: np.full((len(samples), 1), 0.1))
    lists = case.explain(case.setting(multiplier), case.train[:2])
    assert (lists.quality == Quality.EMPTY).all()
    assert not lists.settled.any()
    assert lists.samples_used.max() < 25_000


@pytest.mark.parametrize("factor", [1e-60, 1e60])
def test_the_outputs_unit_does_not_matter(case, factor):
    setting = case.setting(max_samples=2**15)
    scaled = replace(case, predict=lambda samples: case.predict(samples) * factor)
    plain, other = (each.explain(setting, case.train[:5]) for each in (case, scaled))
    assert other.weights / factor == pytest.approx(plain.weights, abs=1e-6)


@pytest.mark.parametrize("seed", range(24))
def test_random_problems_get_whole_lists(seed):
    problem, rng = random_problem(seed, gaps=seed % 3 == 0), np.random.default_rng(seed)
    setting = setting_for(
        problem,
        float(rng.choice([1e-3, 0.1, 0.5, 1, 1e3])),
        method="converged",
        discretizer=("quartile", "decile", "entropy", "none")[seed % 4],
        feature_selection=str(rng.choice(["auto", "none", "forward_selection", "lasso_path"])),
        sample_around_instance=bool(rng.integers(2)),
        max_samples=int(rng.integers(600, 20_000)),
    )
    outcome = explain(problem, Batch((setting,), seed, range(3)))
    lists = outcome.explanations[0]
    assert outcome.errors == [{}]
    assert (np.diff(np.abs(lists.weights)) <= 0).all()
    assert np.isfinite(lists.std_errors).all()
    assert (lists.samples_used <= setting.max_samples).all()
    assert (lists.quality != Quality.STARVED).all()
    assert np.isnan(lists.diagnostics[:, DIAGNOSTICS.index("neighbour_mass")]).all()


def test_another_metric_is_refused(case):
    with pytest.raises(InputError, match=r"^distance_metric: .*euclidean"):
        Converged().check(case.setting(distance_metric="cosine"), 10)


def test_scrambled_points_are_as_even_as_scipys():
    def crowding(points):
        cells = (points * 32).astype(int)
        return [np.bincount(first * 32 + second).max() for first in cells for second in cells]

    directions = direction_numbers(30)
    halves = [sobol_points(directions, 30, 7, 1, 1, start, count) for start, count in ((0, 300), (300, 724))]
    assert crowding(np.hstack(halves)) == crowding(qmc.Sobol(30, scramble=False).random(1024).T)
