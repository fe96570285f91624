"""Stock lime under joblib, with no limesweep code. Its start-up is not counted against it."""

import itertools
import math
import random
import time
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from lime.lime_tabular import LimeTabularExplainer

from benchmarks.agreement import Result
from benchmarks.workloads import Workload, decoded

_SEQUENCE = 10  # rows that one sequential explainer goes through


def sample_rate(workload: Workload, folder: Path, duration: float) -> tuple[float, list[Result]]:
    """Explanations a second on two workers, for about `duration` seconds, and those explanations."""
    chooser = random.Random(0)
    settings = [
        dict(zip(workload.options, values, strict=True))
        for values in itertools.product(*workload.options.values())
    ]
    chooser.shuffle(settings)
    turns = itertools.cycle(settings)

    def timed(n_tasks: int) -> tuple[float, list[Result]]:
        tasks = []
        for options in itertools.islice(turns, n_tasks):
            rows = (
                range(min(_SEQUENCE, workload.rows))
                if workload.seeding == "sequential"
                else [chooser.randrange(workload.rows)]
            )
            tasks.append(
                joblib.delayed(_explain)(workload, folder, options, chooser.randint(1, workload.seeds), rows)
            )
        started = time.perf_counter()
        results = [result for part in parallel(tasks) for result in part]
        return time.perf_counter() - started, results

    with joblib.Parallel(n_jobs=2) as parallel:
        timed(4)  # starts the workers
        seconds, _ = timed(4)
        seconds, results = timed(2 * math.ceil(2 * duration / seconds))
    return len(results) / seconds, results


def _explain(workload: Workload, folder: Path, options: dict[str, Any], seed: int, rows: Any) -> list[Result]:
    warnings.simplefilter("ignore")
    codes, predict, classes = _load(folder, workload.text_columns, workload.peer)
    discretizer = options.get("discretizer", "quartile")
    explainer = LimeTabularExplainer(
        codes[: workload.training_rows],
        training_labels=classes[: workload.training_rows],
        categorical_features=range(workload.text_columns),
        kernel_width=options["kernel_multiplier"] * (math.sqrt(workload.features) * 0.75),
        feature_selection=options.get("feature_selection", "auto"),
        discretize_continuous=discretizer != "none",
        discretizer=discretizer,
        sample_around_instance=options.get("sample_around_instance", False),
        random_state=seed,
    )
    per_call = {
        key: options[key] for key in ("num_features", "num_samples", "distance_metric") if key in options
    }
    results = []
    for row_id in rows:
        label = 1 if workload.classes == 2 else classes[workload.training_rows + row_id]
        ranking = explainer.explain_instance(
            codes[workload.training_rows + row_id], predict, [label], **per_call
        ).as_map()[label]
        results.append(
            Result(options, seed, row_id, [(f"x{feature}", weight) for feature, weight in ranking])
        )
    return results


@cache
def _load(folder: Path, text_columns: int, peer: str) -> tuple[np.ndarray, Any, np.ndarray]:
    codes, model = np.load(folder / "codes.npy"), joblib.load(folder / "model.joblib")

    def predict(samples: np.ndarray) -> np.ndarray:
        return model.predict_proba(decoded(samples, text_columns) if text_columns else samples)

    return codes, _through_onnx(model) if peer == "onnx" else predict, predict(codes).argmax(axis=1)


def _through_onnx(model: Any) -> Any:
    import onnxmltools
    import onnxruntime
    from onnxmltools.convert.common.data_types import FloatTensorType

    graph = onnxmltools.convert_lightgbm(
        model, initial_types=[("x", FloatTensorType([None, model.n_features_in_]))], zipmap=False
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    return lambda samples: session.run(["probabilities"], {"x": samples.astype(np.float32)})[0]


def serial_study() -> tuple[float, list[Result]]:
    """The kernel-width study as a plain loop: the seconds that its 2,440 explanations take, and those."""
    from lightgbm import LGBMClassifier
    from sklearn.model_selection import train_test_split

    rng = np.random.default_rng(0)
    x = rng.normal(size=(5000, 10))
    logits = 1.6 * x[:, 0] + 1.1 * x[:, 1] - 0.9 * x[:, 2] + 0.6 * x[:, 3] + 0.8 * x[:, 0] * x[:, 1]
    y = rng.binomial(1, 1 / (1 + np.exp(-logits)))
    train, held_out = train_test_split(np.arange(5000), test_size=0.3, random_state=0)
    model = LGBMClassifier(n_estimators=300, learning_rate=0.05, random_state=0, verbose=-1, n_jobs=1).fit(
        x[train], y[train]
    )
    series = [*itertools.product([0.25, 0.5, 1, 2, 4], [500, 2000], range(1, 7)), (1, 2000, 1000)]
    results, started = [], time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        for multiplier, samples, seed in series:
            width = multiplier * (math.sqrt(10) * 0.75)
            explainer = LimeTabularExplainer(
                x[train], kernel_width=width, discretize_continuous=False, random_state=seed
            )
            for row_id in held_out[:40].tolist():
                ranking = explainer.explain_instance(
                    x[row_id], model.predict_proba, num_samples=samples
                ).as_map()[1]
                options = {"kernel_multiplier": multiplier, "num_samples": samples}
                results.append(
                    Result(options, seed, row_id, [(f"x{feature}", weight) for feature, weight in ranking])
                )
    return time.perf_counter() - started, results
