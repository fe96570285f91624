"""The data sets that a spec can name instead of a file."""

import numpy as np
import pandas as pd


def builtin_data(name: str, n_features: int | None) -> tuple[pd.DataFrame, str]:
    """Return a built-in table and the name of its target column.

    Args:
        name: "synthetic", or a data set that scikit-learn ships, such as "wine".
        n_features: For the synthetic data, the width to reach by adding columns of noise.
    """
    if name != "synthetic":
        from sklearn import datasets

        return getattr(datasets, f"load_{name}")(as_frame=True).frame, "target"
    random = np.random.default_rng(0)
    x = random.standard_normal((5000, 10))
    logit = 1.6 * x[:, 0] + 1.1 * x[:, 1] - 0.9 * x[:, 2] + 0.6 * x[:, 3] + 0.8 * x[:, 0] * x[:, 1]
    target = random.binomial(1, 1 / (1 + np.exp(-logit)))
    if n_features is not None:  # drawn last and column by column, so that more features change no other
        x = np.hstack([x, random.standard_normal((n_features - x.shape[1], len(x))).T])
    return pd.DataFrame(x).add_prefix("x").assign(y=target), "y"
