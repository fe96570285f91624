"""Random data, models and settings on plain arrays."""

import numpy as np
from scipy.special import softmax

from limesweep.problem.parts import MethodPart
from limesweep.problem.plan import expand
from limesweep.problem.prepared import PreparedModel
from limesweep.problem.request import request_from_objects


def problem_of(train, rows, predict, **keywords):
    task = "regression" if predict(rows).shape[1] == 1 else "classification"
    request = request_from_objects(predict, train, rows, name="test", task=task, **keywords)
    prepared = PreparedModel.of(request.build_model(), request.dataset)
    return request.new_problem(prepared, prepared.in_this_process.predict)


def explain(problem, batch, engine="fast"):
    problem = problem.with_settings(batch.settings, problem.model.predict)
    return problem.in_this_process.explain(batch, engine)


def audit(problem, batch, explanations):
    """Stock lime's complaints, for each setting by position."""
    problem = problem.with_settings(batch.settings, problem.model.predict)
    oracle, float32 = problem.part(MethodPart("lime", is_oracle=True)), problem.model.float32
    return oracle.audit(batch, problem.rows, problem.model.predict, explanations, float32)


def setting_for(problem, multiplier=1.0, **keys):
    grid = {key: [value] for key, value in {"kernel_multiplier": multiplier, **keys}.items()}
    [setting] = expand(grid, len(problem.dataset.columns))
    return setting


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
    return problem_of(table[3:], table[:3].copy(), predict, categorical=categorical, seeding=seeding)
