import json
import re
from itertools import permutations

import numpy as np
import pytest

import limesweep
from commands import invoke


def test_the_cheapest_setting_whose_interval_meets_the_target(grid):
    result = invoke("recommend", "-k", 2, "--db", grid.db, "--format", "json")
    [row] = json.loads(result.stdout)
    assert (row["num_samples"], row["kernel_multiplier"], row["unanimous_share"]) == (2000, 1, 1)
    assert row["jaccard_low"] >= 0.9
    assert row == grid.sweep.recommend(2).setting
    assert row["lime_call"] in result.stderr


def test_a_mean_at_the_target_is_not_enough(grid):
    cheap = grid.sweep.stability(2, ["num_samples = 40", "kernel_multiplier = 1"]).iloc[0]
    where = "kernel_multiplier = 1"
    assert grid.sweep.recommend(2, cheap.jaccard_low, where=where).setting["num_samples"] == 40
    assert grid.sweep.recommend(2, cheap.jaccard_mean, where=where).setting["num_samples"] == 2000


def test_a_tie_fails_the_gate_with_the_nearest_miss(grid):
    words = invoke("recommend", "--db", grid.db, status=1).stdout
    assert "The nearest miss is" in words and 'Add method = "converged"' in words
    assert json.loads(invoke("recommend", "--db", grid.db, "--format", "json", status=1).stdout) == []
    answer = grid.sweep.recommend()
    eligible = grid.sweep.stability().query("0.5 <= kernel_multiplier <= 1 and starved_share == 0")
    assert not answer
    assert answer.nearest_miss["jaccard_low"] == eligible.jaccard_low.max()


def test_wider_starved_and_partial_settings_are_passed_over(grid_file, partial):
    wider = ("recommend", "-k", 2, "--where", "kernel_multiplier = 2", "--db", grid_file.db)
    assert "--allow-wider" in invoke(*wider, status=1).stdout
    assert "kernel_multiplier=2" in invoke(*wider, "--allow-wider").stdout
    starved = grid_file.sweep.recommend(2, 0.01, where="kernel_multiplier = 0.1")
    assert not starved and starved.nearest_miss["jaccard_low"] > 0.01
    assert "is not complete" in " ".join(
        invoke("recommend", "-k", 2, "--db", partial, status=1).stdout.split()
    )


def test_agreement_of_all_seeds_and_between_rows_against_the_raw_lists(single, grid):
    for db, k, where in ((single.db, 3, ()), (single.db, 1, ()), (grid.db, 3, "kernel_multiplier = 0.1")):
        with limesweep.connect(db) as results:
            answer = results.sweep().recommend(k, where=where)
            row = answer.setting or answer.nearest_miss
            lists = results.sql(
                f"SELECT * FROM rankings WHERE setting_id = {row['setting_id']} AND rank <= {k}"
            )
        tops = lists.groupby(["row_id", "seed"]).feature.agg(frozenset)
        assert row["unanimous_share"] == pytest.approx((tops.groupby("row_id").nunique() == 1).mean())
        different = [
            len(a & b) / len(a | b)
            for (first, a), (second, b) in permutations(tops.items(), 2)
            if first[0] != second[0] and first[1] != second[1]
        ]
        assert row["between_rows_jaccard"] == pytest.approx(np.mean(different), abs=0.06)


def test_the_verdict_says_what_was_passed_over_and_where_stability_collapses(grid):
    cheap = grid.sweep.stability(2, ["num_samples = 40", "kernel_multiplier = 1"]).iloc[0]
    words = " ".join(grid.sweep.recommend(2, cheap.jaccard_mean, where="kernel_multiplier = 1").sentences)
    assert words.startswith("Recommended: method=lime, kernel_multiplier=1, num_samples=2000")
    assert re.search("Cheaper, but passed over: .*num_samples=40.* Part of that interval is under", words)
    assert "collapses" not in words
    words = " ".join(grid.sweep.recommend(2).sentences)
    assert re.search(r"Stability collapses at 0\.\d+ times the default width", words)
    assert re.search("% of the explanations are starved", words)
