"""Check the interval's coverage and inspect's sample estimate against real LIME runs.

python scripts/calibrate_answers.py
"""

import tempfile
from collections import defaultdict
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import pandas as pd

import limesweep
from limesweep.analysis.diagnosis import SAMPLE_STEPS
from limesweep.analysis.intervals import seed_interval

DATA = ("synthetic", "breast_cancer", "diabetes")
POOL, ROWS, DRAWS = 200, 30, 200
DESIGNS = {
    "all": lambda seeds: list(combinations(seeds, 2)),
    "disjoint": lambda seeds: list(zip(seeds[::2], seeds[1::2], strict=False)),
    "chain": lambda seeds: list(pairwise(seeds)),
    "star": lambda seeds: [(seeds[0], other) for other in seeds[1:]],
}
LADDER = [samples for samples in SAMPLE_STEPS if 1_000 < samples <= 200_000]


def run(folder, name, data, grid, repeat):
    spec = folder / f"{name}.toml"
    spec.write_text(f'[data]\nbuiltin = "{data}"\n[grid]\n{grid}\n[repeat]\nrows = {ROWS}\n{repeat}\n')
    return limesweep.run_spec(spec, db=folder / "results.db", progress=False)


def coverage(pairs):
    """`pairs` is pair_agreement for a pool of seeds. Its mean is the truth, and each draw an experiment."""
    random, found = np.random.default_rng(0), []
    for _, setting in pairs.dropna().groupby("setting_id"):
        truth, agreement = setting.jaccard.mean(), np.zeros((POOL + 1, POOL + 1))
        agreement[setting.seed_a, setting.seed_b] = agreement[setting.seed_b, setting.seed_a] = (
            setting.jaccard
        )
        for design, pairing in DESIGNS.items():
            for n_seeds in (4, 5, 10, 20):
                draws = (pairing(random.choice(POOL, n_seeds, replace=False) + 1) for _ in range(DRAWS))
                ends = [seed_interval([(a, b, agreement[a, b]) for a, b in draw], ROWS) for draw in draws]
                low, high = np.array(ends).T
                covered = np.mean((low <= truth) & (truth <= high))
                found.append((design, n_seeds, truth, covered, np.mean(low > truth), np.mean(high - low)))
    return pd.DataFrame(found, columns=["pairs", "seeds", "truth", "covered", "too_high", "width"])


def outcomes(sweep, row_ids, later):
    """Each unstable verdict, with the Jaccard of new seeds at its estimate, or a tie's at 10× the samples."""
    measured = later.set_index(["discretizer", "num_samples", "row_id"]).jaccard_mean
    for row_id in row_ids:
        for each in sweep.inspect(row_id).drop_duplicates("setting_id").itertuples():
            if each.verdict in ("noisy", "tied"):
                samples = each.samples_needed if each.verdict == "noisy" else 10 * each.num_samples
                kind = "tied" if each.verdict == "tied" else each.reason.split()[0]
                yield kind, each.jaccard_mean, measured.get((each.discretizer, samples, row_id), np.nan)


def print_coverage(found):
    summary = found.groupby(["pairs", "seeds"]).agg(
        mean=("covered", "mean"),
        worst=("covered", "min"),
        too_high=("too_high", "mean"),
        width=("width", "median"),
    )
    print(f"{found.truth.nunique()} distinct true means, {found.truth.min():.2f} to {found.truth.max():.3f}")
    print(summary.round(3))


def print_outcomes(found):
    table = pd.DataFrame(found, columns=["verdict", "before", "after"])
    settled = ("after", lambda after: (after.dropna() >= 0.9 - 1e-9).mean())
    columns = {"before": ("before", "mean"), "after": ("after", "mean"), "settled": settled}
    print(table.groupby("verdict").agg(rows=("after", "size"), run=("after", "count"), **columns).round(2))


def main(folder):
    both = 'discretizer = ["none", "quartile"]\n'
    found = defaultdict(list)
    for data, seeding in [*((data, "per_row") for data in DATA), (DATA[0], "sequential")]:
        grid = both + "kernel_multiplier = [0.5, 1, 4]\nnum_samples = [500, 5000]"
        name = run(folder, f"{data}-{seeding}", data, grid, f'seeds = {POOL}\nseeding = "{seeding}"').name
        query = "SELECT setting_id, seed_a, seed_b, jaccard FROM pair_agreement WHERE k = 3 AND sweep = :name"
        found["coverage"].append(
            coverage(limesweep.connect(folder / "results.db").sql(query, {"name": name}))
        )
    print_coverage(pd.concat(found["coverage"]))

    for data in DATA:
        name = run(folder, data, data, both + f"num_samples = {LADDER}", f"seeds = {[*range(101, 121)]}").name
        query = "SELECT * FROM row_stability WHERE k = 3 AND sweep = :name"
        later = limesweep.connect(folder / "results.db").sql(query, {"name": name})
        for samples in (1_000, 5_000):
            sweep = run(folder, f"{data}-{samples}", data, both + f"num_samples = {samples}", "seeds = 10")
            found["outcomes"] += outcomes(sweep, later.row_id.unique(), later)
    print_outcomes(found["outcomes"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
