import re
import subprocess
import sys
from pathlib import Path

import pytest

from limesweep.errors import InputError
from limesweep.methods.kernel_setting import default_width
from limesweep.methods.lime.setting import LimeSetting
from limesweep.problem.experiment import Spec
from specs import load_spec, request_from_spec

BUILTIN = '[data]\nbuiltin = "synthetic"\n'


@pytest.fixture
def plan(tmp_path):
    def read(text):
        (tmp_path / "s.toml").write_text(BUILTIN + text)
        return request_from_spec(tmp_path / "s.toml").plan

    return read


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[grid]\nnum_sample = 5", "Did you mean 'grid.num_samples'"),
        ("[grid]\nseeds = 5", "Did you mean 'repeat.seeds'"),
        ("[gird]", "Did you mean 'grid'"),
        ("[grid]\nnum_samples = []", "grid.num_samples should not be empty"),
        ("[grid]\nnum_samples = [1]", "grid.num_samples should be at least 2"),
        ("[grid]\nnum_samples = 1e3", "grid.num_samples should be a valid integer"),
        ("[grid]\nnum_features = true", "grid.num_features"),
        ("[grid]\nnum_samples = 6_000_000", "grid.num_samples: 60,000,000 values"),
        ("[grid]\nkernel_width = 0", "grid.kernel_width"),
        ("[grid]\nkernel_width = nan", "grid.kernel_width"),
        ("[grid]\nridge_alpha = 0", "grid.ridge_alpha should be greater than 0"),
        ("[grid]\nkernel_width = 1\nkernel_multiplier = 1", "only one of kernel_multiplier and kernel_width"),
        ('[grid]\ndiscretizer = "quantile"', "'quartile'"),
        ("[repeat]\nseeds = [1, 2, 1]", "repeat.seeds has duplicates: 1"),
        ("[repeat]\nseeds = [-1]", "repeat.seeds"),
        ("[repeat]\nseeds = [4294967296]", "repeat.seeds"),
        ("[repeat]\nseeds = 1_000_000_000_000", "repeat.seeds: 1,000,000,000,000 seeds is over"),
        ("[repeat]\npairs = [[1, 11]]", "repeat.pairs"),
        ("[repeat]\npairs = [[1, 2], [2, 1]]", "repeat.pairs has duplicates"),
        ("[repeat]\nrows = 0", "repeat.rows"),
        ("[repeat]\nrows = [5000]", "no row_id 5000"),
        (
            f"[grid]\nridge_alpha = {[*range(1, 100)]}\n[repeat]\nseeds = 1000\nrows = 1500",
            "148,500,000 jobs",
        ),
        ("[reference]\nseed = 3", "reference.seed: 3 is among"),
        ("[reference]\nagainst_seeds = [30]", "reference.against_seeds"),
        ("[reference]\nnum_samples = [5, 6]", "reference.num_samples"),
        ('[model]\npath = "a.pkl"\nfunction = "a:b"', "only one of path and function"),
        ('[model]\nfunction = "scoring.py"', "model.function"),
        ('[model]\ntask = "regression"\n[grid]\ndiscretizer = "entropy"', "grid.discretizer"),
        ("path = ", "not valid TOML"),
    ],
)
def test_a_bad_spec_names_its_key(plan, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        plan(text)


def test_defaults_are_limes(plan):
    found = plan("")
    assert found.settings == (LimeSetting(kernel_width=default_width(10)),)
    assert (found.seeds, len(found.pairs), len(found.row_ids)) == (tuple(range(1, 11)), 45, 100)
    assert (found.seeding, found.reference) == ("per_row", None)


def test_the_reference_inherits_only_single_values(plan):
    grid = '[grid]\nkernel_width = 3\nnum_samples = [100, 200]\ndiscretizer = "none"\n'
    reference = plan(grid + "[reference]").reference
    assert reference.setting == LimeSetting(
        kernel_width=3, kernel_multiplier=3 / default_width(10), discretizer="none"
    )
    assert (reference.seed, reference.against_seeds) == (1000, tuple(range(1, 11)))
    assert plan(
        grid + "[reference]\nkernel_multiplier = 2"
    ).reference.setting.kernel_width == 2 * default_width(10)


def test_the_default_reference_seed_avoids_the_sweeps(plan):
    assert plan("[repeat]\nseeds = [1000, 1001]\n[reference]").reference.seed == 1002


def test_disjoint_pairs_leave_an_odd_seed_out(plan):
    assert plan('[repeat]\nseeds = [9, 2, 3, 4, 5]\npairs = "disjoint"').pairs == ((9, 2), (3, 4))


def test_a_spec_saved_on_windows_reads_the_same(tmp_path):
    path = tmp_path / "s.toml"
    path.write_text(BUILTIN)
    clean = load_spec(path)
    path.write_text(BUILTIN, encoding="utf-8-sig", newline="\r\n")
    assert load_spec(path) == clean


def test_reading_a_spec_imports_no_heavy_library():
    code = "import sys, limesweep.problem.request, limesweep.spec.template; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "limesweep.spec.schema" in loaded
    assert {"pandas", "sklearn", "lightgbm"}.isdisjoint(loaded.split())


def test_every_key_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "reference" / "spec.md").read_text(encoding="utf-8")
    sections = Spec.model_json_schema()["$defs"].values()
    assert [
        key for section in sections for key in section.get("properties", ()) if f"`{key}`" not in manual
    ] == []


@pytest.mark.parametrize(
    ("key", "hint"), [("model_regressor", "grid.ridge_alpha"), ("discretize_continuous", "grid.discretizer")]
)
def test_limes_own_argument_names_lead_to_the_key_for_them(tmp_path, key, hint):
    (tmp_path / "s.toml").write_text(f"{BUILTIN}\n[grid]\n{key} = false")
    with pytest.raises(InputError, match=hint):
        load_spec(tmp_path / "s.toml")
