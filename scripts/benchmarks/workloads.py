"""What is timed: generated data, a ready model and a spec."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

_MOST_LEARNED = 5000  # rows that the model learns from, which keeps the set-up short
WIDTHS = [0.25, 0.5, 1, 2, 4]
LEVELS = np.array(list("abcdef"))


@dataclass(frozen=True)
class Workload:
    name: str
    rows: int = 1000
    training_rows: int = 5000
    seeds: int = 10
    seeding: str = "per_row"
    grid: dict[str, Any] = field(default_factory=dict)
    model: str = "lightgbm"
    features: int = 15
    classes: int = 2
    text_columns: int = 0
    gaps: bool = False
    through: str = "command"  # or python, postgres, dask
    peer: str = "lime"  # or onnx

    @property
    def options(self) -> dict[str, list[Any]]:
        grid = {"kernel_multiplier": WIDTHS, **self.grid}
        return {key: value if isinstance(value, list) else [value] for key, value in grid.items()}


PLAIN = {"discretizer": "none"}
ALONE = {"rows": 600, "seeding": "sequential", "grid": {"kernel_multiplier": 1}}

HEADLINE = [
    Workload("per-row", rows=4000, grid=PLAIN),
    Workload("per-row-quartiles", rows=4000),
    Workload("postgres", rows=4000, grid=PLAIN, through="postgres"),
    Workload("postgres-quartiles", rows=4000, through="postgres"),
    Workload("python", rows=4000, grid=PLAIN, through="python"),
    Workload("python-quartiles", rows=4000, through="python"),
    Workload("random-forest", rows=3000, grid={"num_features": 5}, model="forest"),
    Workload("mlp", rows=3000, model="mlp"),
    Workload("sequential", rows=600, seeding="sequential", grid=PLAIN),
    Workload("nothing-to-share", **ALONE),
    Workload("nothing-to-share-onnx", **ALONE, peer="onnx"),
]

DEMANDING = [
    *(
        Workload(name, rows=300, seeding="sequential", model=name)
        for name in ("calibrated", "voting", "search")
    ),
    Workload("150-features", rows=200, features=150),
    Workload("lasso-path", grid={"feature_selection": "lasso_path"}),
    Workload("500-seeds", rows=10, seeds=500),
    Workload("500-explanations", rows=50, grid={"kernel_multiplier": 1}),
]

WIDE = [
    Workload("10-features", rows=4000, features=10, grid=PLAIN),
    Workload("20-features", rows=4000, features=20, grid=PLAIN),
    *(Workload(name, grid={"discretizer": name}) for name in ("decile", "entropy")),
    *(
        Workload(f"selection-{name}", grid={"feature_selection": name, "num_features": 5})
        for name in ("none", "highest_weights", "forward_selection")
    ),
    *(
        Workload(name, grid={**PLAIN, "distance_metric": name})
        for name in ("manhattan", "cosine", "chebyshev")
    ),
    Workload("around-instance", rows=200, grid={**PLAIN, "sample_around_instance": True}),
    Workload("multiclass", classes=5),
    Workload("categories", text_columns=6),
    Workload("missing-values", text_columns=6, gaps=True),
    Workload("xgboost", model="xgboost"),
    Workload("pipeline", model="pipeline", text_columns=6),
    Workload("mlp-sequential", rows=100, model="mlp", seeding="sequential"),
    Workload("200-features", rows=100, features=200),
    Workload(
        "1000-settings",
        rows=100,
        grid={
            "kernel_multiplier": np.geomspace(0.25, 4, 50).round(4).tolist(),
            "num_samples": [500, 1000, 2000, 5000],
            "num_features": [3, 5, 8, 10, 12],
        },
    ),
    Workload("one-row", rows=1, seeds=2, grid={"kernel_multiplier": 1}),
    Workload("dask", rows=4000, through="dask"),
]

MILLION = Workload(
    "million", features=10, grid={"kernel_multiplier": np.geomspace(0.25, 4, 100).round(4).tolist()}
)


def decoded(codes: np.ndarray, text_columns: int) -> pd.DataFrame:
    """Lime's numbers as the table that the model takes. The first columns are text."""
    table = pd.DataFrame(codes, columns=[f"x{number}" for number in range(codes.shape[1])])
    for name in table.columns[:text_columns]:
        table[name] = pd.Categorical.from_codes(table[name].astype(int), LEVELS)
    return table


def prepare(workload: Workload, folder: Path) -> Path:
    """Write the files, and return the spec's path."""
    rng = np.random.default_rng(20_270_102)
    codes = rng.normal(size=(workload.training_rows + workload.rows, workload.features))
    codes[:, : workload.text_columns] = rng.integers(len(LEVELS), size=(len(codes), workload.text_columns))
    effects = (
        rng.normal(size=(workload.features, workload.classes))
        / np.arange(1, workload.features + 1)[:, None] ** 0.5
    )
    scores = (codes - codes.mean(axis=0)) @ effects + rng.gumbel(size=(len(codes), workload.classes))
    scores[:, 0] += codes[:, -1] * codes[:, -2]
    np.save(folder / "codes.npy", codes)
    if workload.gaps:
        codes[:, workload.text_columns :][
            rng.random((len(codes), workload.features - workload.text_columns)) < 0.1
        ] = np.nan
    table = decoded(codes, workload.text_columns)
    train = table[: workload.training_rows]
    train.to_parquet(folder / "train.parquet", index=False)
    table[workload.training_rows :].to_parquet(folder / "explain.parquet", index=False)
    learned = train[:_MOST_LEARNED]
    model = _estimator(workload).fit(
        learned if workload.text_columns else learned.to_numpy(), scores.argmax(axis=1)[: len(learned)]
    )
    joblib.dump(model, folder / "model.joblib")

    grid = "\n".join(f"{key} = {json.dumps(values)}" for key, values in workload.options.items())
    spec = folder / f"{workload.name}.toml"
    spec.write_text(
        f'[data]\npath = "train.parquet"\nexplain = "explain.parquet"\n'
        f'[model]\npath = "model.joblib"\n[grid]\n{grid}\n'
        f'[repeat]\nseeds = {workload.seeds}\nseeding = "{workload.seeding}"\nrows = "all"\n'
    )
    return spec


def _estimator(workload: Workload) -> Any:
    from lightgbm import LGBMClassifier
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import RandomForestClassifier, VotingClassifier
    from sklearn.model_selection import GridSearchCV
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler
    from xgboost import XGBClassifier

    boosting = {
        "n_estimators": 300 // (workload.classes if workload.classes > 2 else 1),
        "learning_rate": 0.05,
    }
    lightgbm = LGBMClassifier(**boosting, random_state=0, n_jobs=1, verbose=-1)
    shallow_forest = RandomForestClassifier(50, max_depth=6, random_state=0)
    text = [f"x{number}" for number in range(workload.text_columns)]
    encoder = make_column_transformer((OneHotEncoder(sparse_output=False), text), remainder=StandardScaler())
    return {
        "lightgbm": lightgbm,
        "xgboost": XGBClassifier(**boosting, random_state=0, n_jobs=1),
        "forest": RandomForestClassifier(100, random_state=0),
        "mlp": MLPClassifier((100, 50), early_stopping=True, random_state=0),
        "pipeline": make_pipeline(encoder, lightgbm),
        "calibrated": CalibratedClassifierCV(lightgbm, cv=3),
        "voting": VotingClassifier([("boosting", lightgbm), ("forest", shallow_forest)], voting="soft"),
        "search": GridSearchCV(lightgbm, {"reg_lambda": [0, 1]}, cv=2),
    }[workload.model]
