"""Check converged explanations against LIME's exact limit. Prints a table of docs/background/converged.md.

PYTHONPATH=tests python scripts/calibrate_converged.py [CASE...]
"""

import sys
from collections.abc import Callable
from itertools import product

from exact_limits import Case, Shares, Tally, forest_case, polynomial_case

MULTIPLIERS = (0.1, 0.25, 0.5, 1.0, 4.0)
SAMPLING = {
    "quartile": {},
    "decile": {"discretizer": "decile"},
    "entropy": {"discretizer": "entropy"},
    "none": {"discretizer": "none"},
    "none, around the row": {"discretizer": "none", "sample_around_instance": True},
}
SELECTIONS = ("highest_weights", "forward_selection", "lasso_path", "none")
CASES: dict[str, Callable[[], Case]] = {
    "polynomial": polynomial_case,
    "classifier": lambda: forest_case(classes=3, trees=20, depth=8),
    "regressor": lambda: forest_case(classes=0, trees=20, depth=8, gaps=True),
}
ROWS = 4  # for each selection method, which also has a seed of its own


def main(names: list[str]) -> None:
    cases = [CASES[name]() for name in names or CASES]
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


if __name__ == "__main__":
    main(sys.argv[1:])
