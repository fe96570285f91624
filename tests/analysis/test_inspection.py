import json

import pytest

import limesweep
from commands import invoke
from limesweep.analysis.diagnosis import Cause, Evidence, diagnose
from limesweep.methods.converged.setting import ConvergedSetting
from limesweep.methods.lime.setting import LimeSetting
from limesweep.records import Quality
from limesweep.store.queries.rows import Boundary, FeatureSpread


def verdicts(grid, k):
    frame = grid.sweep.inspect(grid.row_id, k).drop_duplicates("setting_id")
    return frame.set_index(["kernel_multiplier", "num_samples"])


def test_each_kind_of_verdict(grid):
    top_two, top_three = verdicts(grid, 2), verdicts(grid, 3)
    assert top_two.verdict[0.001, 2000] == "empty"
    assert top_two.verdict[0.1, 2000] == "starved"
    assert top_two.verdict[2, 2000] == "stable"
    assert (top_two.verdict[2, 40], top_two.samples_needed[2, 40]) == ("noisy", 2000)
    assert top_three.verdict[2, 2000] == top_three.verdict[2, 40] == "tied"


def test_the_spread_of_each_feature_and_which_are_tied(grid, names):
    where = ["kernel_multiplier = 2", "num_samples = 2000"]
    frame = grid.sweep.inspect(grid.row_id, where=where).set_index("feature")
    lists = grid.rankings.query(f"kernel_multiplier == 2 and num_samples == 2000 and row_id == {grid.row_id}")
    assert set(frame.index[frame.tied]) == {names.markup, names.maths}
    for feature, entries in lists[lists.feature.isin(frame.index)].groupby("feature"):
        expected = [(entries["rank"] <= 3).mean(), entries.weight.mean(), entries.weight.std()]
        assert frame.loc[feature, ["inclusion_rate", "weight_mean", "weight_sd"]].tolist() == pytest.approx(
            expected
        )


def test_a_weight_that_some_lists_lack_is_not_shown_as_the_feature_s(project, tmp_path):
    db, grid = tmp_path / "results.db", "num_samples = 20\nnum_features = 2"
    spec = project(tmp_path, "short", grid, "seeds = 8\nrows = 1")
    sweep = limesweep.run_spec(spec, db=db, jobs=1, progress=False)
    with limesweep.connect(db) as results:
        lists = results.sql("SELECT * FROM rankings WHERE seed BETWEEN 1 AND 8")
    rates = lists.feature.value_counts() / 8
    frame = sweep.inspect(int(lists.row_id[0]), 1)
    assert list(frame.listed_rate) == list(rates[frame.feature])

    output = invoke("inspect", lists.row_id[0], "-k", 1, "--db", db).stdout
    assert "has no known weight" in " ".join(output.split())
    assert all(f"{weight:#.3g}" not in output for weight in frame.weight_mean[frame.listed_rate < 1])


def test_a_row_is_found_by_id_or_by_key(grid):
    by_id, by_key = (
        json.loads(invoke("inspect", row, "--db", grid.db, "--format", "json").stdout)
        for row in (grid.row_id, f"<b>{grid.row_id}</b>")
    )
    assert by_id == by_key
    assert len({record["setting_id"] for record in by_id}) == 10


def test_a_grid_fits_one_screen(grid_file, partial):
    output = invoke("inspect", grid_file.row_id, "--db", partial).stdout
    assert len(output.splitlines()) < 40
    assert max(map(len, output.splitlines())) <= 100
    assert "\x1b" not in output
    assert "Partial results" in output


def test_running_the_sample_estimate_settles_the_rows(project, tmp_path):
    def run(name, samples, seeds):
        grid = f"discretizer = 'none'\nnum_samples = {samples}"
        spec = project(tmp_path, name, grid, f"seeds = {seeds}\nrows = 12\nseeding = 'sequential'")
        return limesweep.run_spec(spec, db=tmp_path / "results.db", jobs=1, progress=False)

    first = run("first", 60, 10)
    with limesweep.connect(tmp_path / "results.db") as results:
        found = [first.inspect(row, 2).iloc[0] for row in results.sql("SELECT * FROM explained_rows").row_id]
        needed = {int(each.row_id): int(each.samples_needed) for each in found if each.verdict == "noisy"}
        run("again", sorted(set(needed.values())), list(range(101, 121)))
        later = results.sql("SELECT * FROM row_stability WHERE k = 2 AND sweep = 'again'")
    after = later[later.num_samples == later.row_id.map(needed)].jaccard_mean
    assert len(after) >= 8
    assert after.mean() >= 0.93 > 0.85 > first.stability(2).jaccard_mean[0]
    assert sorted(needed.values())[len(needed) // 2] <= 2000  # and not by asking for far too many


def setting(samples, n_seeds, features, num_features=10):
    options = LimeSetting(kernel_width=1, num_samples=samples, num_features=num_features)
    return Evidence(options, [Quality.OK] * n_seeds, [FeatureSpread(*feature, 1) for feature in features])


def test_a_list_that_ends_at_k_hides_the_gap_but_not_who_wins():
    winners = [("a", 0.9, 1.0, 1e-4), ("b", 0.1, 1.0, None)]
    assert diagnose([setting(500, 10, winners, num_features=1)], 1)[0].verdict == "noisy"
    assert diagnose([setting(500, 10, winners)], 1)[0].verdict == "tied"


def test_a_setting_that_is_barely_begun_does_not_speak_for_others():
    tie = setting(500, 10, [("a", 0.5, 1.0, 1e-4), ("b", 0.5, -1.0, 1e-4)])
    begun = setting(5000, 2, [("a", 1.0, 1.0, 1e-5)])
    assert diagnose([tie, begun], 1)[0].features == ("a", "b")


def test_a_heavy_feature_that_selection_drops_gets_no_sample_estimate():
    [found] = diagnose([setting(5000, 10, [("heavy", 0.5, 0.13, 1e-5), ("light", 0.5, 0.05, 1e-5)])], 1)
    assert (found.verdict, found.samples_needed) == ("noisy", None)
    assert (found.cause, found.features) == (Cause.NOT_SELECTED, ("heavy",))


@pytest.mark.parametrize(
    ("n_seeds", "settled", "samples_used", "lead", "verdict", "samples_needed"),
    [
        (1, True, 1024, 0.3, "stable", None),
        (1, False, 1024, 0.001, "tied", None),
        (1, False, 4096, 0.22, "noisy", 8192),
        (10, False, 4096, 0.22, "stable", None),
        (10, False, 1024, 0.0, "tied", None),
    ],
)
def test_a_methods_own_error_informs_the_verdict(
    n_seeds, settled, samples_used, lead, verdict, samples_needed
):
    converged = ConvergedSetting(kernel_width=1, max_samples=4096)
    boundaries = [Boundary(settled, samples_used, (0, 1), lead, 0.1)] * n_seeds
    evidence = Evidence(converged, [Quality.OK] * n_seeds, [FeatureSpread("a", 1, 1, 0, 1)], boundaries, "ab")
    [found] = diagnose([evidence], 1)
    assert (found.verdict, found.samples_needed) == (verdict, samples_needed)
    assert found.features == (("a", "b") if verdict == "tied" else ())


def test_a_tie_that_more_samples_showed_speaks_for_fewer():
    def evidence(samples, error):
        converged = ConvergedSetting(kernel_width=1, max_samples=samples)
        boundary = Boundary(False, samples, (0, 1), 0.01, error)
        return Evidence(converged, [Quality.OK], [FeatureSpread("a", 1, 1, None, 1)], [boundary], "ab")

    assert diagnose([evidence(4096, 0.1)], 1)[0].verdict == "noisy"
    assert [each.verdict for each in diagnose([evidence(4096, 0.1), evidence(2**20, 0.01)], 1)] == [
        "tied"
    ] * 2
