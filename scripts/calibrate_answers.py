"""Check the intervals' coverage and inspect's sample estimate against real LIME runs.

python scripts/calibrate_answers.py
"""

import tempfile
from itertools import combinations, pairwise, product
from pathlib import Path

import numpy as np
import pandas as pd

import limesweep
from limesweep.analysis.diagnosis import SAMPLE_STEPS
from limesweep.analysis.intervals import pairs_interval, reference_interval
from limesweep.store.queries.rank_gaps import MOST_ROWS, RankGap, RankGaps

DATA = ("synthetic", "breast_cancer", "diabetes")
POOL, ROWS, DRAWS, K = 200, 30, 200, 3
DEPTHS = {"jaccard": K, "top1": 1}
BOTH = 'discretizer = ["none", "quartile"]\n'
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
    return limesweep.run_spec(spec, db=folder / "results.db", jobs=1, progress=False)


def pools(folder):
    """Sweeps with a pool of seeds, whose means are the truth. Gives each name, and if rows share draws."""
    grid = BOTH + "kernel_multiplier = [0.5, 1, 4]\nnum_samples = [500, 5000]"
    for data, seeding in [*((data, "per_row") for data in DATA), (DATA[0], "sequential")]:
        repeat = f'seeds = {POOL}\nseeding = "{seeding}"\n[reference]\nseed = 1000'
        yield run(folder, f"{data}-{seeding}", data, grid, repeat).name, seeding == "per_row"
    # The hard case: all rows have one list, and a rare seed changes it in all of them.
    train = np.random.default_rng(0).normal(size=(2000, 6))
    options = {"discretizer": "none", "num_samples": [500, 1000, 2000, 3000, 5000, 8000, 12_000, 20_000]}
    yield (
        limesweep.run(
            lambda x: np.asarray(x) @ [3, 2.9, 1.1, 1, 0, 0] + 2 * np.sin(200 * np.asarray(x)[:, 0]),
            train,
            train[:ROWS] / 3,
            name="linear",
            task="regression",
            db=folder / "results.db",
            grid=options,
            seeds=POOL,
            reference={"seed": 1000},
            jobs=1,
            progress=False,
        ).name,
        True,
    )


class Pool:
    """One setting's results at one depth, from which an experiment with any of the seeds can be replayed."""

    def __init__(self, results, setting_id, measure, shares_draws):
        def read(columns, view, condition=f"k = {K}"):
            return results.sql(
                f"SELECT {columns} FROM {view} WHERE setting_id = {setting_id} AND {condition}"
            )

        self.depth, self.shares_draws = DEPTHS[measure], shares_draws
        pairs = read(f"seed_a - 1 AS a, seed_b - 1 AS b, {measure} AS mean", "pair_agreement")
        self.truth, self.pairs = pairs["mean"].mean(), np.zeros((POOL, POOL))
        self.pairs[pairs.a, pairs.b] = self.pairs[pairs.b, pairs.a] = pairs["mean"]
        self.reference = read(measure, "reference_agreement", f"k = {K} ORDER BY seed")[measure].to_numpy()
        ranks = f"seed <= {POOL} AND rank <= {self.depth + 1} ORDER BY seed, row_id, rank"
        lists = (
            read("feature, abs(weight)", "rankings", ranks)
            .to_numpy()
            .reshape(POOL, ROWS, -1, 2)[:, :MOST_ROWS]
        )
        self.tops = np.array([[frozenset(row[:-1, 0]) for row in seed] for seed in lists])
        self.gaps = (lists[:, :, -2, 1] - lists[:, :, -1, 1]).astype(float)

    def leads(self, seeds):
        tops, gaps = self.tops[seeds], self.gaps[seeds]
        rows = zip(tops[0], gaps.mean(0), gaps.std(0, ddof=1), (tops == tops[0]).all(0), strict=True)
        unanimous = [RankGap(top, len(seeds), mean, sd) for top, mean, sd, agreed in rows if agreed]
        return RankGaps(MOST_ROWS, unanimous) if self.shares_draws else None

    def intervals(self, seeds):
        """For each design of pairs and for the reference: its name, the truth and the interval's ends."""
        rest = (ROWS, self.depth, self.leads(seeds))
        for design, pairing in DESIGNS.items():
            yield (
                design,
                self.truth,
                *pairs_interval([(a, b, self.pairs[a, b]) for a, b in pairing(seeds)], *rest),
            )
        yield (
            "reference",
            self.reference.mean(),
            *reference_interval([(n, self.reference[n]) for n in seeds], *rest),
        )


def experiments(results, name, shares_draws):
    random = np.random.default_rng(0)
    query = "SELECT setting_id FROM setting_stability WHERE k = 1 AND sweep = :name AND empty_share = 0"
    for setting_id, measure in product(results.sql(query, {"name": name}).setting_id, DEPTHS):
        pool = Pool(results, setting_id, measure, shares_draws)
        for n_seeds in (5, 10, 20):
            for _ in range(DRAWS):
                for design, truth, low, high in pool.intervals(random.choice(POOL, n_seeds, replace=False)):
                    yield (
                        name,
                        setting_id,
                        measure,
                        design,
                        n_seeds,
                        truth,
                        low <= truth <= high,
                        low > truth,
                        high - low,
                    )


def outcomes(sweep, row_ids, later):
    """Each unstable verdict, with the Jaccard of new seeds at its estimate, or a tie's at 10× the samples."""
    measured = later.set_index(["discretizer", "num_samples", "row_id"]).jaccard_mean
    for row_id in row_ids:
        for each in sweep.inspect(row_id).drop_duplicates("setting_id").itertuples():
            if each.verdict == "tied" or pd.notna(each.samples_needed):
                samples = each.samples_needed if each.verdict == "noisy" else 10 * each.num_samples
                kind = "tied" if each.verdict == "tied" else each.reason.split()[0]
                yield kind, each.jaccard_mean, measured.get((each.discretizer, samples, row_id), np.nan)


def print_coverage(found):
    keys = ["sweep", "setting_id", "measure", "against", "seeds"]
    trials = pd.DataFrame(found, columns=[*keys, "truth", "covered", "too_high", "width"])
    settings = trials.groupby(keys).mean().reset_index()
    print(f"{settings.setting_id.nunique()} settings")
    for part in (settings, settings.query("sweep == 'linear' and against == 'all'")):
        summary = part.groupby(keys[2:]).agg(
            least_truth=("truth", "min"),
            mean=("covered", "mean"),
            worst=("covered", "min"),
            most_too_high=("too_high", "max"),
            width=("width", "median"),
        )
        print(summary.round(3).to_string())


def print_outcomes(found):
    table = pd.DataFrame(found, columns=["verdict", "before", "after"])
    settled = ("after", lambda after: (after.dropna() >= 0.9 - 1e-9).mean())
    columns = {"before": ("before", "mean"), "after": ("after", "mean"), "settled": settled}
    print(table.groupby("verdict").agg(rows=("after", "size"), run=("after", "count"), **columns).round(2))


def main(folder):
    names = list(pools(folder))
    with limesweep.connect(folder / "results.db") as results:
        print_coverage([trial for pool in names for trial in experiments(results, *pool)])
        found = []
        for data in DATA:
            run(folder, data, data, BOTH + f"num_samples = {LADDER}", f"seeds = {[*range(101, 121)]}")
            later = results.sql("SELECT * FROM row_stability WHERE k = 3 AND sweep = :name", {"name": data})
            for samples in (1_000, 5_000):
                sweep = run(
                    folder, f"{data}-{samples}", data, BOTH + f"num_samples = {samples}", "seeds = 10"
                )
                found += outcomes(sweep, later.row_id.unique(), later)
        print_outcomes(found)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
