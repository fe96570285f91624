"""Writes the catalogue of kernels from what small sweeps call. Run it after changing a kernel's arguments:

.venv/bin/python scripts/list_kernels.py
"""

import json
import tempfile
import warnings
from contextlib import chdir
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from numba.core.compiler_lock import global_compiler_lock
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from xgboost import XGBClassifier

import limesweep
from limesweep.compiling import Kernel, catalogue
from limesweep.running.workers.calls import answer
from limesweep.running.workers.local import LocalWorker

USUAL_GRIDS = [{}, {"method": "converged"}, {"method": "shapley"}, {"method": "shapley", "scale": "output"}]
OTHER_GRIDS = [
    {"discretizer": ["quartile", "none"], "feature_selection": ["forward_selection", "lasso_path", "none"]},
    {"discretizer": "none", "method": ["lime", "converged"], "sample_around_instance": [False, True]},
]

called: list[catalogue.Entry] = []
compile_kernel = Kernel.compile


def compile_and_note(kernel: Kernel, signature: Any) -> Any:
    entry = [f"{kernel.__module__}:{kernel.__name__}", *map(catalogue.describe, signature)]
    if entry not in called and not global_compiler_lock.is_locked():  # else another kernel calls it
        called.append(entry)
    return compile_kernel(kernel, signature)


def sweep(model: Any, grids: list[Any], **options: Any) -> None:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(2000, 11)).round(2)).add_prefix("x")
    table["code"] = rng.integers(4, size=len(table))
    model.fit(table, table.sum(axis=1) + rng.normal(size=len(table)) > 1)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        options |= {"categorical": ["code"], "seeds": 2, "jobs": 1, "progress": False}
        limesweep.run(model, table, table[:2], grid=grids, **options)


def lightgbm(leaves: int) -> Any:
    return LGBMClassifier(n_estimators=5, num_leaves=leaves, n_jobs=1, verbose=-1)


def main() -> None:
    for grid in USUAL_GRIDS:  # one by one, so that the most used method's kernels come first
        sweep(lightgbm(31), [grid])
    n_usual = len(called)
    sweep(lightgbm(31), OTHER_GRIDS)
    sweep(lightgbm(31), [{"discretizer": ["quartile", "none"]}], seeding="sequential")
    sweep(MLPClassifier(4, max_iter=2, random_state=0), [{}])
    for model in (LogisticRegression(), RandomForestClassifier(3, random_state=0)):
        sweep(model, USUAL_GRIDS)
    # The trees' kernels differ with the number of leaves, and with the library's precision.
    for leaves in (16, 32, 64, 128):
        sweep(lightgbm(leaves).set_params(min_child_samples=2), [{"method": "shapley"}])
        xgboost = XGBClassifier(n_estimators=5, max_depth=0, max_leaves=leaves, min_child_weight=0, n_jobs=1)
        sweep(xgboost, [{"method": "shapley"}])
    usual, others = (
        ",\n".join(map(json.dumps, part)) for part in (called[:n_usual], sorted(called[n_usual:], key=str))
    )
    catalogue.FILE.write_text(f'{{"usual": [\n{usual}\n], "others": [\n{others}\n]}}\n')


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with (
        patch.object(Kernel, "compile", compile_and_note),
        patch("limesweep.compiling.compile_upcoming", return_value=False),
        patch.object(LocalWorker, "start"),
        patch.object(LocalWorker, "_exchange", staticmethod(answer)),  # so the kernels run here
    ):
        main()
