"""Runs the examples behind docs/background/findings.md, prints their tables and draws the page's figures.

Sweeps that the database already holds are not computed again.
"""

import argparse
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

import limesweep
from limesweep import interval

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "background" / "findings.md"
CONFIDENCE = 0.95
ENOUGH = 0.95  # of explanations with the top 3 of lime's limit
DISCRETIZERS = ("none", "quartile")
EXAMPLES = (
    *("misled", "sources", "true-top", "collapse", "data-sets"),
    *("boundary-synthetic", "boundary-breast-cancer", "ranks", "ridge", "ridge-wine"),
)
SETTING = ["sweep", "discretizer", "num_samples", "ridge_alpha", "kernel_multiplier"]
PAIR = ["seed_a", "seed_b"]
PageTable = list[dict[str, object]]


def only(table: pd.DataFrame, **values: object) -> pd.DataFrame:
    """The rows of `table` that have `values`, by column."""
    return table[np.logical_and.reduce([table[column] == value for column, value in values.items()])]


def with_interval(value: float, low: float, high: float, style: str = ".2f") -> str:
    """`value`, and then `low` and `high` in brackets, all in the format `style`."""
    return f"{value:{style}} ({low:{style}}, {high:{style}})"


def gain(before: pd.DataFrame, after: pd.DataFrame) -> str:
    """How far the Jaccard of the pairs `after` exceeds that of the pairs `before`, with its interval."""
    return with_interval(*interval(after, minus=before), "+.2f")


def jackknifed(statistic: Callable[[pd.DataFrame], float], pairs: pd.DataFrame, style: str = ".3f") -> str:
    """A `statistic` of `pairs` with its interval, in the format `style`.

    It is for what is not a mean over pairs: each seed is left out in turn, with all of its pairs.
    """
    seeds = np.unique(pairs[PAIR])
    without = [statistic(pairs[(pairs.seed_a != seed) & (pairs.seed_b != seed)]) for seed in seeds]
    reach = stats.t.ppf((1 + CONFIDENCE) / 2, len(seeds) - 1) * np.sqrt((len(seeds) - 1) * np.var(without))
    value = statistic(pairs)
    return "never" if np.isnan(value) else with_interval(value, value - reach, value + reach, style)


def crossing(pairs: pd.DataFrame, level: float) -> float:
    """The widest multiplier at which the mean Jaccard of `pairs` rises through `level`, on a log scale."""
    curve = pairs.groupby("kernel_multiplier").jaccard.mean()
    rising = np.flatnonzero((curve < level) & (curve.shift(-1) >= level))
    if len(rising) == 0:
        return np.nan
    ends = curve.iloc[rising[-1] : rising[-1] + 2]
    return np.exp(np.interp(level, ends, np.log(ends.index)))


def markdown(rows: PageTable) -> str:
    """`rows` as a Markdown table, whose header is the first row's keys."""

    def line(cells: Iterable[object]) -> str:
        return f"| {' | '.join(map(str, cells))} |"

    header = list(rows[0])
    return "\n".join([line(header), "|---" * len(header) + "|", *(line(row.values()) for row in rows)])


def data_of(sweep: str) -> str:
    """The data set in the name of a study's `sweep`."""
    return sweep.split("/")[1]


def misled(results: limesweep.Results) -> PageTable:
    """The share of rows that each method misleads in `results`, for each data set."""
    table = results.study("misled").report()
    return [
        {"data": data}
        | {
            line.method + (f", {line.scale}" if pd.notna(line.scale) else ""): with_interval(
                line.misled_share, line.misled_low, line.misled_high
            )
            for line in lines.itertuples()
        }
        for data, lines in table.groupby("data")
    ]


def sources(robustness: pd.DataFrame) -> list[PageTable]:
    """The Jaccard in `robustness` under each source: its range over the data sets, and then each of them."""

    def span(lines: pd.DataFrame) -> str:
        return " to ".join(dict.fromkeys(f"{end:.2f}" for end in lines.jaccard_mean.agg(["min", "max"])))

    ranges = [
        {"method": method} | {source: span(own) for source, own in lines.groupby("source", sort=False)}
        for method, lines in robustness.groupby("method", sort=False)
    ]
    cells = [
        {"data": data_of(sweep), "method": method}
        | {
            line.source: with_interval(line.jaccard_mean, line.jaccard_low, line.jaccard_high)
            for line in lines.itertuples()
        }
        for (sweep, method), lines in robustness.groupby(["sweep", "method"], sort=False)
    ]
    return [ranges, cells]


def true_top(results: limesweep.Results, sweep: str) -> dict[str, object]:
    """How often lime's top 3 are the settled reference's, in the `sweep` of `results`."""
    lists = results.sql(
        "SELECT method, num_samples, seed, row_id, rank, feature, settled FROM rankings "
        "WHERE sweep = ? AND rank <= 3",
        [sweep],
    )
    truth = only(lists, method="converged")
    settled = only(truth, rank=3, settled=1).row_id
    lime = only(lists[lists.row_id.isin(settled)], method="lime")
    lime = lime.merge(truth[["row_id", "feature"]].assign(is_true=1), how="left")
    found = lime.groupby(["num_samples", "seed", "row_id"]).is_true.sum() == 3
    row: dict[str, object] = {"data": data_of(sweep), "rows": len(settled)}
    enough = []
    for samples, by_seed in found.groupby(["num_samples", "seed"]).mean().groupby("num_samples"):
        share = by_seed.mean()
        reach = stats.t.ppf((1 + CONFIDENCE) / 2, len(by_seed) - 1) * by_seed.sem()
        row[f"{samples:,.0f} samples"] = with_interval(share, max(share - reach, 0), min(share + reach, 1))
        if round(share, 2) >= ENOUGH:
            enough.append(f"{samples:,.0f}")
    return row | {f"first at {ENOUGH}": enough[0] if enough else "none of these"}


def collapse_points(pairs: pd.DataFrame) -> PageTable:
    """The multipliers at which the Jaccard in `pairs` reaches each level, by discretizer and samples."""
    rows = []
    for (discretizer, samples), curve in only(pairs, sweep="collapse").groupby(
        ["discretizer", "num_samples"]
    ):
        row: dict[str, object] = {"discretizer": discretizer, "samples": f"{samples:,}"}
        for level in (0.4, 0.6, 0.8, 0.9):
            row[f"reaches {level} at"] = jackknifed(partial(crossing, level=level), curve)
        rows.append(row)
    return rows


def width_or_samples(pairs: pd.DataFrame) -> PageTable:
    """What the Jaccard in `pairs` gains from twice the width, and from more samples."""
    rows = []
    for discretizer, curves in only(pairs, sweep="collapse").groupby("discretizer"):
        for multiplier in (0.25, 0.5, 1):
            start = only(curves, kernel_multiplier=multiplier, num_samples=500)
            changes = {"twice the width": (2 * multiplier, 500)} | {
                f"{samples:,} samples": (multiplier, samples) for samples in (2000, 20000)
            }
            rows.append(
                {
                    "discretizer": discretizer,
                    "multiplier": multiplier,
                    "at 500 samples": with_interval(*interval(start)),
                }
                | {
                    change: gain(start, only(curves, kernel_multiplier=width, num_samples=samples))
                    for change, (width, samples) in changes.items()
                }
            )
    return rows


def mass_at(health: pd.DataFrame, multiplier: float) -> float:
    """The neighbour mass in `health` at `multiplier`. A sample's log weight is linear in 1 / width²."""
    return np.exp(
        np.interp(-(multiplier**-2), -(health.kernel_multiplier**-2), np.log(health.neighbour_mass))
    )


def multiplier_at(health: pd.DataFrame, mass: float) -> float:
    """The multiplier at which the neighbour mass in `health` is `mass`."""
    return (-np.interp(np.log(mass), np.log(health.neighbour_mass), -(health.kernel_multiplier**-2))) ** -0.5


def prediction_errors(pairs: pd.DataFrame, health: pd.DataFrame, level: float) -> pd.DataFrame:
    """Where each data set's `pairs` cross `level`, and the error of predicting that from the others.

    It is predicted at the others' multiplier, and at their neighbour mass in `health`. Both errors are
    |log(predicted / true multiplier)| × 100, about a percentage, so they can be compared.
    """
    masses = dict(list(health.groupby("sweep")))
    points = pd.DataFrame(
        {"multiplier": {sweep: crossing(curve, level) for sweep, curve in pairs.groupby("sweep")}}
    )
    points["mass"] = [mass_at(masses[sweep], at) for sweep, at in points.multiplier.items()]
    for sweep, truth in points.multiplier.items():
        multiplier, mass = stats.gmean(points.drop(sweep)[["multiplier", "mass"]])
        predicted = np.array([multiplier, multiplier_at(masses[sweep], mass)])
        points.loc[sweep, ["multiplier_error", "mass_error"]] = 100 * np.abs(np.log(predicted / truth))
    return points


def two_predictors(pairs: pd.DataFrame, health: pd.DataFrame, level: float) -> dict[str, object]:
    """Whether the multiplier or the mass in `health` better predicts where `pairs` cross `level`."""

    def excess_error(some: pd.DataFrame) -> float:
        points = prediction_errors(some, health, level)
        return (points.mass_error - points.multiplier_error).mean()

    points = prediction_errors(pairs, health, level)
    return {
        "multipliers": f"{points.multiplier.min():.2f} to {points.multiplier.max():.2f}",
        "masses": f"{points.mass.min():.1g} to {points.mass.max():.1g}",
        "error by multiplier": f"{points.multiplier_error.mean():.0f}%",
        "error by mass": f"{points.mass_error.mean():.0f}%",
        "difference": jackknifed(excess_error, pairs, "+.0f"),
    }


def across_data_sets(pairs: pd.DataFrame, health: pd.DataFrame) -> PageTable:
    """Where the Jaccard in `pairs` reaches 0.5 for each data set, and the mass in `health` there."""
    rows = []
    for sweep, curves in pairs.groupby("sweep"):
        row: dict[str, object] = {"data": data_of(sweep)}
        for discretizer in DISCRETIZERS:
            curve, masses = (only(each, sweep=sweep, discretizer=discretizer) for each in (curves, health))
            row[f"{discretizer}: reaches 0.5 at"] = jackknifed(lambda some: crossing(some, 0.5), curve)
            row[f"{discretizer}: mass there"] = f"{mass_at(masses, crossing(curve, 0.5)):.1g}"
        rows.append(
            row | {"Jaccard at lime's defaults": with_interval(*interval(only(curve, kernel_multiplier=1)))}
        )
    return rows


def predicting_the_collapse(pairs: pd.DataFrame, health: pd.DataFrame) -> PageTable:
    """`two_predictors` on `pairs` and `health`, for each discretizer and two levels."""
    return [
        {"discretizer": discretizer, "Jaccard": level}
        | two_predictors(curves, only(health, discretizer=discretizer), level)
        for discretizer, curves in pairs.groupby("discretizer")
        for level in (0.5, 0.7)
    ]


def near_the_boundary(results: limesweep.Results) -> PageTable:
    """The Jaccard in `results` of the rows nearest the decision boundary, and of the farthest."""
    rows = []
    for name in ("synthetic", "breast-cancer"):
        scores = results.sql(
            """SELECT discretizer, kernel_multiplier, seed_a, seed_b, row_id, margin, jaccard
            FROM row_agreement JOIN explained_rows USING (sweep, row_id) WHERE sweep = ? AND k = 3""",
            [f"boundary-{name}"],
        )
        near_cut, far_cut = scores.groupby("row_id").margin.first().quantile([0.25, 0.75])
        for (discretizer, multiplier), setting in scores.groupby(["discretizer", "kernel_multiplier"]):
            groups = setting[setting.margin <= near_cut], setting[setting.margin > far_cut]
            near, far = (
                group.groupby(PAIR, as_index=False).jaccard.agg(jaccard="mean", n_rows="count")
                for group in groups
            )
            near_rows, far_rows = (group.groupby("row_id").jaccard.mean().dropna() for group in groups)
            low, high = 0, 0
            if near_rows.var() + far_rows.var() > 0:
                low, high = stats.ttest_ind(near_rows, far_rows, equal_var=False).confidence_interval(
                    CONFIDENCE
                )
            rows.append(
                {
                    "data": name,
                    "discretizer": discretizer,
                    "multiplier": f"{multiplier:g}",
                    "near is a margin up to": f"{near_cut:.3f}",
                    "near": f"{near.jaccard.mean():.2f}",
                    "far": f"{far.jaccard.mean():.2f}",
                    "near minus far": gain(far, near),
                    "interval over rows": f"({low:+.2f}, {high:+.2f})",
                }
            )
    return rows


def below_the_top(results: limesweep.Results) -> PageTable:
    """How well lower ranks agree in `results`, on the rows whose top 3 are the same under every seed."""
    rows = []
    for sweep in ("ranks", "boundary-breast-cancer"):
        means = results.sql(
            """SELECT discretizer, num_samples, k, seed_a, seed_b, count(*) AS n_rows,
              avg(rank_agreement) * k AS same_ranks, avg(weight_distance) AS weight_distance
            FROM row_agreement
            WHERE sweep = ? AND kernel_multiplier = 1 AND (setting_id, row_id) IN (
              SELECT setting_id, row_id FROM row_stability WHERE sweep = ? AND k = 3 AND jaccard_min = 1)
            GROUP BY discretizer, num_samples, k, seed_a, seed_b ORDER BY k""",
            [sweep, sweep],
        )
        for (discretizer, samples), setting in means.groupby(["discretizer", "num_samples"]):
            setting = setting.assign(same_at_rank=setting.groupby(PAIR).same_ranks.diff().clip(0, 1))
            rows.append(
                {
                    "sweep": sweep,
                    "discretizer": discretizer,
                    "samples": f"{samples:,}",
                    "rows": setting.n_rows.min(),
                }
                | {
                    f"rank {k}": with_interval(*interval(only(setting, k=k), "same_at_rank"))
                    for k in (3, 4, 5, 8)
                }
                | {
                    "top-3 `weight_distance`": with_interval(
                        *interval(only(setting, k=3), "weight_distance"), ".3f"
                    )
                }
            )
    return rows


def penalty_or_samples(pairs: pd.DataFrame, health: pd.DataFrame) -> PageTable:
    """What the Jaccard in `pairs` gains from a smaller ridge penalty, beside the mass in `health`."""
    rows = []
    varied = ["sweep", "discretizer", "num_samples"]
    for key, curves in pairs[pairs.sweep.str.startswith("ridge")].groupby(varied):
        setting = dict(zip(varied, key, strict=True))
        narrow = only(curves, kernel_multiplier=0.25)
        fit = only(health, **setting, kernel_multiplier=0.25, ridge_alpha=1).iloc[0]
        rows.append(
            {
                "sweep": key[0],
                "discretizer": key[1],
                "samples": f"{key[2]:,}",
                "mass": f"{fit.neighbour_mass:.2g}",
                "effective samples": f"{fit.effective_samples:.1f}",
            }
            | {
                f"α = {alpha:g}": f"{only(narrow, ridge_alpha=alpha).jaccard.mean():.2f}"
                for alpha in (1e3, 1, 1e-3, 1e-12)
            }
            | {
                "gain, α = 1 to 1e-12": gain(only(narrow, ridge_alpha=1), only(narrow, ridge_alpha=1e-12)),
                "further gain at 1×": gain(
                    only(narrow, ridge_alpha=1e-12), only(curves, ridge_alpha=1e-12, kernel_multiplier=1)
                ),
            }
        )
    return rows


def draw(pairs: pd.DataFrame, health: pd.DataFrame, folder: Path) -> None:
    """Draw the page's figures from `pairs` and `health` into `folder`.

    Settings that are mostly empty are left out, since their few scored rows are not typical.
    """
    curves = pd.DataFrame(
        [(*key, *interval(setting)) for key, setting in pairs.groupby(SETTING)],
        columns=[*SETTING, "jaccard", "low", "high"],
    ).merge(health[health.empty_share < 0.5])

    def plot(axes, some: pd.DataFrame, x: str, lines: str) -> None:
        for label, line in some.groupby(lines):
            axes.plot(line[x], line.jaccard, marker=".", label=str(label))
            axes.fill_between(line[x], line.low, line.high, alpha=0.15)
        axes.set(xscale="log", ylim=(0, 1.02), xlabel=x, title=f"discretizer = {some.discretizer.iloc[0]}")
        axes.grid(alpha=0.3)
        if x == "kernel_multiplier":
            ticks = [tick for tick in (0.1, 0.25, 0.5, 1, 2) if tick <= some[x].max()]
            axes.set_xticks(ticks, map(str, ticks))
            axes.minorticks_off()

    for name, shown, lines, scales in (
        ("collapse", only(curves, sweep="collapse"), "num_samples", ["kernel_multiplier"]),
        (
            "data-sets",
            curves[curves.sweep.str.startswith("data-sets/")].assign(data=lambda own: own.sweep.map(data_of)),
            "data",
            ["kernel_multiplier", "neighbour_mass"],
        ),
        ("ridge", only(curves, sweep="ridge", num_samples=2000), "ridge_alpha", ["kernel_multiplier"]),
    ):
        figure = Figure(figsize=(9, 3.2 * len(scales)), layout="constrained")
        grid = figure.subplots(len(scales), len(DISCRETIZERS), sharex="row", sharey=True, squeeze=False)
        for x, row in zip(scales, grid, strict=True):
            for discretizer, axes in zip(DISCRETIZERS, row, strict=True):
                plot(axes, only(shown, discretizer=discretizer), x, lines)
            row[0].set_ylabel("mean top-3 Jaccard")
        grid[0, 0].legend(title=lines, fontsize="small", loc="upper left")
        figure.savefig(folder / f"findings-{name}.png", dpi=100)


def read_sweeps(results: limesweep.Results) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each pair's top-3 Jaccard under lime in `results`, and how much weight each setting's samples have."""
    setting, lime = ", ".join(SETTING), "method = 'lime'"
    pairs = results.sql(
        f"SELECT {setting}, seed_a, seed_b, n_rows, jaccard FROM pair_agreement WHERE k = 3 AND {lime}"
    )
    fits = results.sql(
        f"SELECT {setting}, neighbour_mass, effective_samples, quality FROM explanations WHERE {lime}"
    )
    health = fits.groupby(SETTING, as_index=False).agg(
        neighbour_mass=("neighbour_mass", "median"),
        effective_samples=("effective_samples", "median"),
        empty_share=("quality", lambda quality: (quality == "empty").mean()),
    )
    return pairs, health


def main(arguments: list[str] | None = None) -> None:
    """Do what the command line `arguments` ask for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--db", help="by default, the commands' database")
    parser.add_argument("--examples", type=Path, default=ROOT / "examples", help="the folder of specs")
    parser.add_argument("--figures", type=Path, help="a folder to draw the figures in")
    parser.add_argument("-j", "--jobs", type=int, help="worker processes")
    parser.add_argument(
        "--check", action="store_true", help="exit with 1 if a table of the page is not printed"
    )
    options = parser.parse_args(arguments)
    ran = {
        name: limesweep.run_spec(options.examples / f"{name}.toml", db=options.db, jobs=options.jobs)
        for name in EXAMPLES
    }

    with limesweep.connect(options.db) as results:
        pairs, health = read_sweeps(results)
        by_data = pairs[pairs.sweep.str.startswith("data-sets/")]
        tables = [
            misled(results),
            *sources(ran["sources"].robustness(jobs=options.jobs)),
            [true_top(results, sweep.name) for sweep in ran["true-top"].sweeps],
            collapse_points(pairs),
            width_or_samples(pairs),
            across_data_sets(by_data, health),
            predicting_the_collapse(by_data, health),
            near_the_boundary(results),
            below_the_top(results),
            penalty_or_samples(pairs, health),
        ]
    printed = "\n\n".join(map(markdown, tables))
    print(printed)
    if options.figures:
        draw(pairs, health, options.figures)
    page = PAGE.read_text(encoding="utf-8").splitlines()
    stale = [line for line in page if line.startswith("|") and line not in printed.splitlines()]
    if options.check and stale:
        raise SystemExit("\n".join([f"These lines of {PAGE.name} are out of date:", *stale]))


if __name__ == "__main__":
    main()
