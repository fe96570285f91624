"""A table with every kind of column that the trials look at, and a way to wrap a model of it."""

import numpy as np
import pandas as pd

from limesweep.problem.request import request_from_objects

N = 4000
RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": RANDOM.normal(size=N),
        "age": RANDOM.integers(-20, 40, N),
        "shop": RANDOM.integers(1, 9, N) * 10,
        "kind": RANDOM.choice(list("abcd"), N, p=[0.1, 0.002, 0.45, 0.448]),
        "gappy": np.where(RANDOM.random(N) < 0.1, np.nan, RANDOM.lognormal(size=N)),
    }
)
TABLE["twin"] = TABLE.x + 0.1 * RANDOM.normal(size=N)
NUMBERS = TABLE[["x", "age", "shop"]][:400]
Y = 3 * NUMBERS.shop.isin([20, 50]) + NUMBERS.x + np.sin(NUMBERS.age) + (NUMBERS.age == 0)


def built(model, table=TABLE, **options):
    return request_from_objects(model, table, None, name="m", task="regression", **options).build_model()


def hidden(fitted):
    return lambda table: fitted.predict(table)
