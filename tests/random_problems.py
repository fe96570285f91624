"""Random data, models and settings on plain arrays, and both engines over them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from limesweep.methods.lime.fast import FastEngine
from limesweep.methods.lime.stock import StockEngine
from limesweep.methods.protocol import Rows
from limesweep.methods.statistics import LimeStatistics
from limesweep.settings import Setting, default_width


@dataclass
class Problem:
    statistics: LimeStatistics
    rows: Rows
    predict: object

    @classmethod
    def of(cls, train, rows, predict, *, categorical=(), seeding="per_row"):
        outputs = predict(rows)
        labels = outputs.argmax(axis=1) if outputs.shape[1] != 2 else np.ones(len(rows), np.int64)
        task = "regression" if outputs.shape[1] == 1 else "classification"
        names = [f"x{number}" for number in range(train.shape[1])]
        statistics = LimeStatistics(
            task, names, list(categorical), train, rows, predict(train).argmax(axis=1)
        )
        return cls(
            statistics, Rows(seeding, rows, labels, outputs[np.arange(len(rows)), labels], {}), predict
        )

    def fast(self, discretizer):
        return FastEngine({discretizer: self.statistics.distribution(discretizer)}, self.rows, self.predict)

    def stock(self):
        return StockEngine(self.statistics, self.rows, self.predict)

    def setting(self, multiplier=1.0, **options):
        width = multiplier * default_width(self.rows.values.shape[1])
        return Setting(kernel_multiplier=multiplier, kernel_width=width, **options)


def random_problem(seed, *, seeding="per_row", gaps=False):
    rng = np.random.default_rng(seed)
    n_rows, n_features = int(rng.integers(40, 300)), int(rng.choice([1, 2, 3, 5, 8, 12, 17]))
    kinds = {
        "normal": lambda: rng.normal(rng.normal() * 100, 10 ** rng.uniform(-2, 3), n_rows),
        "skewed": lambda: rng.lognormal(0, 1.5, n_rows),
        "counts": lambda: rng.poisson(rng.uniform(0.2, 3), n_rows) + 1.0,
        "category": lambda: rng.integers(0, rng.choice([2, 4, 30]), n_rows).astype(float),
        "constant": lambda: np.full(n_rows, 3.0),
    }
    chosen = rng.choice(list(kinds), n_features, p=[0.35, 0.15, 0.2, 0.25, 0.05])
    table = np.column_stack([kinds[kind]() for kind in chosen])
    mean, scale = table.mean(axis=0), table.std(axis=0) + 1e-3
    if gaps:
        table[(rng.random(table.shape) < 0.15) & (chosen != "category")] = np.nan
    hidden, last = rng.normal(size=(n_features, 6)), rng.normal(size=(6, rng.choice([1, 2, 4])))
    stepped = rng.random() < 0.3  # flat almost everywhere, like trees

    def predict(samples):
        inner = np.nan_to_num((samples - mean) / scale, nan=1.5) @ hidden / np.sqrt(n_features)
        scores = (np.sign(inner) if stepped else np.tanh(inner)) @ last
        return scores * 50 + 1000 if scores.shape[1] == 1 else softmax(scores, axis=1)

    categorical = np.flatnonzero(chosen == "category").tolist()
    return Problem.of(table[3:], table[:3].copy(), predict, categorical=categorical, seeding=seeding)
