"""Check converged explanations against LIME's exact limit, and against lime at millions of samples.

PYTHONPATH=tests python scripts/calibrate_converged.py
"""

from itertools import product

import numpy as np
from scipy.special import softmax

from exact_limits import Shares, Tally, forest_case, polynomial_case
from limesweep.records import DIAGNOSTICS, Batch
from random_problems import explain, problem_of, setting_for

MULTIPLIERS = (0.1, 0.25, 0.5, 1.0, 4.0)
SAMPLING = {
    "quartile": {},
    "decile": {"discretizer": "decile"},
    "entropy": {"discretizer": "entropy"},
    "none": {"discretizer": "none"},
    "none, around the row": {"discretizer": "none", "sample_around_instance": True},
}
SELECTIONS = ("highest_weights", "forward_selection", "lasso_path", "none")
LIME_SAMPLES, FEWEST_EFFECTIVE = 4_000_000, 100_000
ROWS = 4  # for each selection method, which also has a seed of its own


def against_the_exact_limit() -> None:
    cases = polynomial_case(), forest_case(3, trees=20, depth=8), forest_case(0, trees=20, depth=8, gaps=True)
    tallies: dict[str, Tally] = {}
    runs = product(cases, SAMPLING, MULTIPLIERS, SELECTIONS)
    for seed, (case, sampling, multiplier, selection) in enumerate(runs):
        setting = case.setting(multiplier, feature_selection=selection, num_features=6, **SAMPLING[sampling])
        rows = case.train[seed * ROWS % 400 :][:ROWS]
        tally = Tally().add(case.explain(setting, rows, seed), case.limits(setting, rows), setting)
        group = f"selection {selection}"
        for name in (f"discretizer {sampling}", f"{multiplier}× the width", group, "all"):
            tallies.setdefault(name, Tally()).entries += tally.entries
    print(f"| | weights | {' | '.join(Shares._fields).replace('_', ' ')} |\n|{'---|' * 7}")
    for name, tally in sorted(tallies.items()):
        print(
            f"| {name} | {len(tally.entries):,} | {' | '.join(f'{share:.2%}' for share in tally.shares())} |"
        )


def against_lime() -> None:
    """Under a narrow kernel lime is still far from its limit, so only where enough of its samples count."""
    rng = np.random.default_rng(0)
    train = np.column_stack([rng.normal(size=(500, 3)), rng.lognormal(size=500), rng.choice(3, 500)])
    hidden, last = rng.normal(size=(5, 8)) / 2, rng.normal(size=(8, 3))
    models = (
        lambda x: softmax(np.tanh(x @ hidden) @ last, axis=1),
        lambda x: np.tanh(x @ hidden) @ last[:, :1],
    )
    gaps, alike = [], []
    for predict, sampling in product(models, SAMPLING.values()):
        problem, outcomes = problem_of(train, train[:2], predict, categorical=[4]), []
        for own in ({"num_samples": LIME_SAMPLES}, {"method": "converged"}):
            settings = tuple(
                setting_for(
                    problem, multiplier, feature_selection=selection, num_features=3, **sampling, **own
                )
                for multiplier, selection in product(MULTIPLIERS, SELECTIONS)
            )
            outcomes.append(explain(problem, Batch(settings, 1, range(2))).explanations)
        for (lime, ours), row in product(zip(*outcomes, strict=True), range(2)):
            if lime.diagnostics[row, DIAGNOSTICS.index("effective_samples")] >= FEWEST_EFFECTIVE:
                theirs, mine = (
                    dict(zip(each.features[row], each.weights[row], strict=True)) for each in (lime, ours)
                )
                gaps += [
                    abs(mine[each] - theirs[each]) / abs(lime.weights[row, 0])
                    for each in mine.keys() & theirs
                ]
                alike.append(mine.keys() == theirs.keys())
    print(
        f"{len(alike)} lists beside lime's at {LIME_SAMPLES:,} samples: {np.mean(alike):.1%} have the same"
        f" features, and {np.mean(np.array(gaps) <= 0.02):.1%} of weights are within 2% of the largest.\n"
    )


if __name__ == "__main__":
    against_lime()
    against_the_exact_limit()
