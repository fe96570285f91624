"""KernelSHAP as a limesweep method. It needs the `shap` package."""

import numpy as np
import shap


def explain(predict, train, row, *, seed, categorical, nsamples=200, background=20):
    """One Shapley value for each feature, against `background` training rows."""
    np.random.seed(seed)  # shap draws from numpy's global generator
    rows = train[np.random.choice(len(train), min(background, len(train)), replace=False)]
    return shap.KernelExplainer(predict, rows).shap_values(row, nsamples=nsamples, l1_reg=False, silent=True)
