"""Check the answers' intervals, tests and estimates against real runs.

python scripts/calibrate_answers.py [--trials N] [CHECK...]
"""

import argparse
import tempfile
from dataclasses import replace
from itertools import combinations, pairwise, product
from pathlib import Path

import numpy as np
import pandas as pd

import limesweep
from limesweep.analysis.changes import changed_rows, commonest_lists
from limesweep.analysis.diagnosis import SAMPLE_STEPS
from limesweep.analysis.grid import families
from limesweep.analysis.intervals import MOST_INDEPENDENT_ROWS, shared_swaps
from limesweep.analysis.misled import judge_lists
from limesweep.analysis.scoring import all_pairs, by_row
from limesweep.analysis.study import pool as pooled
from limesweep.analysis.table import LineResults, group_gaps, measure_line
from limesweep.store.db.migrate import open_database
from limesweep.store.queries.lists import Fits, Lists, read_lists
from limesweep.store.queries.summary import read_summary
from limesweep.store.validation import read_what_ifs

DATA = ("synthetic", "breast_cancer", "diabetes")
K, ROWS = 3, 30
BOTH = 'discretizer = ["none", "quartile"]\n'
CONVERGED = 'method = "converged"\nmax_samples = 8192'
DESIGNS = {
    "all": lambda seeds: list(combinations(seeds, 2)),
    "disjoint": lambda seeds: list(zip(seeds[::2], seeds[1::2], strict=False)),
    "chain": lambda seeds: list(pairwise(seeds)),
    "star": lambda seeds: [(seeds[0], other) for other in seeds[1:]],
}
LADDER = [samples for samples in SAMPLE_STEPS if 1_000 < samples <= 200_000]
random = np.random.default_rng(0)


def run(folder, name, data, grid, repeat):
    """Run a sweep on a built-in data set.

    Args:
        folder: Where its spec and database are kept.
        name: The sweep's name.
        data: The data set's name.
        grid: The lines of the spec's [grid].
        repeat: The lines of its [repeat], and any tables after that.
    """
    spec = folder / f"{name}.toml"
    spec.write_text(f'[data]\nbuiltin = "{data}"\n[grid]\n{grid}\n[repeat]\n{repeat}\n')
    return limesweep.run_spec(spec, db=folder / "results.db", jobs=1, progress=False)


class Pool:
    """One setting under many seeds, from which an experiment with any of them can be replayed.

    Args:
        database: The sweep's database.
        summary: The sweep's plan.
        setting_id: The setting.
    """

    def __init__(self, database, summary, setting_id):
        self.summary, self.id, self.setting = summary, setting_id, summary.settings[setting_id]
        self.n_seeds, self.n_rows = len(summary.seeds), summary.sweep.n_rows
        series, rows = [summary.series[setting_id]], range(self.n_rows)
        [self.lists] = read_lists(database, series, rows, K)
        [self.sample] = read_lists(database, series, rows[:MOST_INDEPENDENT_ROWS], K + 1, weights=True)
        self.reference = None
        if summary.reference:
            [self.reference] = read_lists(database, [[summary.reference.series_id]], rows, K)

    def some_seeds(self, count):
        """The places of `count` seeds, drawn at random."""
        return random.choice(self.n_seeds, count, replace=False)

    def mean_jaccard(self):
        """The mean Jaccard over all of its seeds and rows."""
        return by_row(self.lists, all_pairs(self.n_seeds)).means().mean()

    def line(self, seeds, design):
        """The line that a sweep would give with only these `seeds`, paired by `design`."""
        places = list(range(len(seeds)))
        reference = self.summary.reference if design == "all" else None
        reference = reference and reference._replace(against=places)
        summary = replace(self.summary, pairs=np.array(DESIGNS[design](places)), reference=reference)
        results = LineResults(
            self.lists.part(seeds), self.reference, Fits(None, None), self.sample.part(seeds)
        )
        return measure_line(summary, self.id, results)


def pools(folder, sweeps):
    """A pool for each setting of `sweeps`, whose database is in `folder`."""
    database = open_database(folder / "results.db", create=False)
    for sweep in sweeps:
        summary = database.read(read_summary, sweep.name)
        yield from (Pool(database, summary, key) for key in summary.settings)
    database.close()


def many_seeds(folder):
    """Pools of 200 seeds on a few rows, run in `folder`."""
    grid = BOTH + "kernel_multiplier = [0.5, 1, 4]\nnum_samples = [500, 5000]"
    repeat = f"rows = {ROWS}\nseeds = 200\nseeding = '{{}}'\n[reference]\nseed = 1000"
    sweeps = [run(folder, data, data, grid, repeat.format("per_row")) for data in DATA]
    sweeps.append(
        run(folder, "sequential", DATA[0], grid.replace("500, 5000", "200, 500"), repeat.format("sequential"))
    )
    sweeps += [run(folder, f"converged-{data}", data, CONVERGED, repeat.format("per_row")) for data in DATA]
    # The hard case: all rows have one list, and a rare seed changes it in all of them.
    train = np.random.default_rng(0).normal(size=(2000, 6))
    samples = [500, 1000, 2000, 3000, 5000, 8000, 12_000, 20_000]
    sweeps.append(
        limesweep.run(
            lambda x: np.asarray(x) @ [3, 2.9, 1.1, 1, 0, 0] + 2 * np.sin(200 * np.asarray(x)[:, 0]),
            train,
            train[:ROWS] / 3,
            name="linear",
            task="regression",
            db=folder / "results.db",
            grid={"discretizer": "none", "num_samples": samples, "num_features": [10, K]},
            seeds=200,
            reference={"seed": 1000},
            jobs=1,
            progress=False,
        )
    )
    return pools(folder, sweeps)


def many_rows(folder):
    """Pools of 40 seeds on hundreds of rows, run in `folder`."""
    repeat, usual = "rows = 'all'\nseeds = 40", BOTH + "num_samples = [500, 2000]"
    folder = folder / "rows"
    folder.mkdir(exist_ok=True)
    train = np.random.default_rng(0).normal(size=(2000, 12))
    options = {"task": "regression", "db": folder / "results.db", "jobs": 1, "progress": False}

    def bent(x):
        return np.asarray(x) @ np.linspace(1, 0.1, 12) + np.asarray(x)[:, 0] * np.asarray(x)[:, 3]

    grids = {
        "per_row": [{"num_samples": [500, 2000]}, {"method": "converged", "max_samples": 8192}],
        "sequential": {"num_samples": 300},
    }
    sweeps = [
        limesweep.run(bent, train, train[:400], name=name, seeding=name, grid=grid, seeds=40, **options)
        for name, grid in grids.items()
    ]
    sweeps += [run(folder, data, data, usual, repeat) for data in DATA]
    return pools(folder, sweeps)


def _check_intervals(folder, n_trials):
    """How often an interval from a few seeds holds the mean of 200."""

    def means(line):
        return {
            "reference_jaccard": line.reference_jaccard,
            "reference_top1": line.reference_top1,
        } | line.measures

    trials = []
    for pool in many_seeds(folder):
        truths, kind = means(pool.line(np.arange(pool.n_seeds), "all")), pool.summary.sweep.name
        kind = f"linear, {pool.setting.num_features} features" if kind == "linear" else pool.setting.method
        for n_seeds, design, _ in product((5, 10, 20), DESIGNS, range(n_trials)):
            for name, (mean, low, high, _) in means(pool.line(pool.some_seeds(n_seeds), design)).items():
                if mean is not None:
                    figures = (low <= truths[name].mean <= high, low > truths[name].mean, high - low)
                    trials.append((kind, pool.id, name, design, n_seeds, *figures))
    keys = ["kind", "setting", "mean", "pairs", "seeds"]
    settings = pd.DataFrame(trials, columns=[*keys, "covered", "too_high", "width"]).groupby(keys).mean()
    print(settings.reset_index().groupby("kind").setting.nunique().to_string())
    for part, by in (
        (settings, keys[2:]),
        (settings.query("mean == 'jaccard' and pairs == 'all'"), ["kind", "seeds"]),
    ):
        summary = part.groupby(by).agg(
            covered=("covered", "mean"),
            worst=("covered", "min"),
            most_too_high=("too_high", "max"),
            width=("width", "median"),
        )
        print(summary.round(3).to_string())


def _check_gaps(folder, n_trials):
    """How often random groups are said to differ. Leaving out the allowance for swaps can only add alarms."""
    shares = {
        "2 equal": [1, 1],
        "a quarter and the rest": [1, 3],
        "a tenth and the rest": [1, 9],
        "4 equal": [1] * 4,
        "15 equal": [1] * 15,
    }
    settings, alarms = list(many_rows(folder)), []
    for pool, n_seeds, n_rows, (name, sizes) in product(
        settings, (3, 10, 30), (40, 160, 400), shares.items()
    ):
        pairs = all_pairs(n_seeds)
        for _ in range(n_trials // 10):  # each set of seeds serves ten splits, which saves most of the time
            rows = random.permutation(pool.n_rows)[:n_rows]
            lists = pool.lists.part(pool.some_seeds(n_seeds)).part(rows=rows)
            for _ in range(10):
                labels = np.resize(np.repeat(range(len(sizes)), sizes), len(rows))
                random.shuffle(labels)
                gaps = group_gaps(lists, pairs, [np.flatnonzero(labels == n) for n in range(len(sizes))])
                if any(gaps):
                    alarms.append((name, n_seeds, n_rows, any(gap and gap.differs for gap in gaps)))
    table = pd.DataFrame(alarms, columns=["groups", "seeds", "rows", "differ"])
    print(table.pivot_table("differ", ["groups", "rows"], "seeds").round(3).to_string())
    print(f"{len(settings)} settings, {len(table):,} trials, {table.differ.mean():.3f} in all")


def _check_real_gaps(folder, n_trials):
    """How often a gap is found, where one group's rows were explained with fewer samples."""
    real = []
    for few, many in combinations(many_rows(folder), 2):
        if few.summary is not many.summary or len(families([few, many], "num_samples")) > 1:
            continue
        truth = few.mean_jaccard() - many.mean_jaccard()
        for n_rows, _ in product((20, 50, 200), range(n_trials)):
            seeds, rows = few.some_seeds(10), random.integers(few.n_rows, size=(2, n_rows))
            a, b = (
                each.lists.part(seeds).part(rows=its) for each, its in zip((few, many), rows, strict=True)
            )
            lists = Lists(np.dstack([a.features, b.features]), np.hstack([a.quality, b.quality]))
            swaps = [shared_swaps(each.sample.part(seeds), K) for each in (few, many)]
            gap = group_gaps(lists, all_pairs(10), np.split(np.arange(2 * n_rows), 2), swaps)[0]
            real.append((round(-truth, 3), n_rows, gap.high < 0, gap.low <= truth <= gap.high))
    table = pd.DataFrame(real, columns=["gap", "rows", "found", "covered"])
    print(table.pivot_table(["found", "covered"], "gap", "rows").round(2).to_string())


def _check_changes(folder, n_trials):
    """How often a row is flagged against itself under other seeds, and against a row with another top k."""
    trials = []
    for number, pool in enumerate(many_rows(folder)):
        usual, rows = np.sort(commonest_lists(pool.lists)[0]), np.arange(pool.n_rows)
        for n_seeds, _ in product((3, 4, 5, 10, 20), range(n_trials // 10)):
            a, b = (pool.lists.part(seeds) for seeds in np.split(pool.some_seeds(2 * n_seeds), 2))
            others = random.permutation(rows)
            found = changed_rows(a, b.part(rows=others))[np.any(usual != usual[others], axis=1)]
            trials.append(
                (pool.setting.method, n_seeds, number, changed_rows(a, b).mean(), found.sum(), len(found))
            )
    keys = ["method", "seeds", "setting"]
    settings = pd.DataFrame(trials, columns=[*keys, "flagged", "found", "changed"]).groupby(keys).mean()
    summary = settings.groupby(keys[:2]).agg(
        false_alarms=("flagged", "mean"),
        worst=("flagged", "max"),
        found=("found", "sum"),
        changed=("changed", "sum"),
    )
    print(summary.assign(found=summary.found / summary.pop("changed")).round(4).to_string())


def _check_estimates(folder, _):
    """Each unstable verdict, with the Jaccard of new seeds at its estimate, or a tie's at 10× the samples."""
    found = []
    for data in DATA:
        repeat = f"rows = {ROWS}\nseeds = {[*range(101, 121)]}"
        name = run(folder, f"later-{data}", data, BOTH + f"num_samples = {LADDER}", repeat).name
        with limesweep.connect(folder / "results.db") as results:
            later = results.sql("SELECT * FROM row_stability WHERE k = 3 AND sweep = :name", {"name": name})
        measured = later.set_index(["discretizer", "num_samples", "row_id"]).jaccard_mean
        for first in (1_000, 5_000):
            sweep = run(folder, f"{data}-{first}", data, BOTH + f"num_samples = {first}", f"rows = {ROWS}")
            verdicts = pd.concat(
                sweep.inspect(row).drop_duplicates("setting_id") for row in later.row_id.unique()
            )
            for each in verdicts.query("verdict == 'tied' or samples_needed.notna()").itertuples():
                samples = each.samples_needed if each.verdict == "noisy" else 10 * first
                kind = "tied" if each.verdict == "tied" else each.reason.split()[0]
                found.append(
                    (kind, each.jaccard_mean, measured.get((each.discretizer, samples, each.row_id), np.nan))
                )
    table = pd.DataFrame(found, columns=["verdict", "before", "after"])
    settled = ("after", lambda after: (after.dropna() >= 0.9 - 1e-9).mean())
    columns = {"before": ("before", "mean"), "after": ("after", "mean"), "settled": settled}
    print(table.groupby("verdict").agg(rows=("after", "size"), run=("after", "count"), **columns).round(2))


def _check_studies(folder, n_trials):
    """How often a study's interval from a few model seeds holds the mean of 30, with 5 seeds of 30."""
    spec = folder / "study.toml"
    spec.write_text(
        "".join(f'[[data]]\nbuiltin = "{data}"\n' for data in ("breast_cancer", "diabetes"))
        + "[[model]]\nparams = { n_estimators = 20, subsample = 0.5, subsample_freq = 1 }\nseeds = 30\n"
        + "[grid]\nnum_samples = [300, 3000]\n[repeat]\nseeds = 30\nrows = 100\n"
    )
    study = limesweep.run_spec(spec, db=folder / "results.db", jobs=1, progress=False)
    database, by_setting, trials = open_database(folder / "results.db", create=False), {}, []
    for own in pools(folder, study.sweeps):
        what_ifs = database.read(read_what_ifs, own.summary.sweep, range(own.n_rows))
        [lists] = read_lists(database, [own.summary.series[own.id]], range(own.n_rows), K, weights=True)
        by_setting.setdefault((own.summary.sweep.data, own.setting), []).append((own, lists, what_ifs))

    def line(model, seeds, rows):
        own, lists, what_ifs = model
        some = lists.part(seeds).part(rows=rows)
        [misled] = judge_lists(some, own.setting, own.summary.features, what_ifs.part(rows))
        return replace(own.line(seeds, "all"), misled=misled)

    for (data, setting), models in by_setting.items():
        lines = [line(model, np.arange(30), np.arange(100)) for model in models]
        overall = pooled(lines)
        for n_models, _ in product((1, 2, 3, 5, 10), range(n_trials)):
            # Every model of a trial has the same seeds and rows, as in a study.
            chosen, seeds, rows = (
                random.choice(30, n_models),
                models[0][0].some_seeds(5),
                random.choice(100, ROWS),
            )
            found = pooled([line(models[each], seeds, rows) for each in chosen])
            truth = overall if n_models > 1 else lines[chosen[0]]  # one model speaks only for itself
            for name in ("jaccard", "top1", "misled"):
                (_, low, high, _), (mean, *_) = getattr(found, name), getattr(truth, name)
                trials.append((name, n_models, f"{data} {setting}", low <= mean <= high, high - low))
    table = pd.DataFrame(trials, columns=["figure", "models", "setting", "held", "width"])
    means = table.groupby(["figure", "models", "setting"]).mean().groupby(["figure", "models"])
    print(means.agg(held=("held", "mean"), worst=("held", "min"), width=("width", "mean")).round(2))


# Each takes a folder for its sweeps and a number of trials. Its docstring is its heading in the output.
CHECKS = {
    "intervals": _check_intervals,
    "gaps": _check_gaps,
    "real-gaps": _check_real_gaps,
    "changes": _check_changes,
    "estimates": _check_estimates,
    "studies": _check_studies,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"any of {', '.join(CHECKS)}; by default all")
    parser.add_argument("--trials", type=int, default=100, help="for each setting and case")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the sweeps for the next time")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for check in arguments.checks or CHECKS:
            print(f"\n{check}: {CHECKS[check].__doc__}")
            CHECKS[check](arguments.keep or Path(scratch), arguments.trials)
