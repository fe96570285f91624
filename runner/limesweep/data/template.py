"""The specs that `limesweep init` writes."""

import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from limesweep.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|index|number|no|nr|uuid)$|^id[\W_]|^unnamed: )|[a-z](Id|ID)$")
_FEWEST_ROWS_TO_JUDGE = 20
_MOST_CATEGORIES = 50

_SPEC = """\
# Run this with `limesweep run`. Running it again, also with more settings, seeds or rows,
# does only the jobs that are missing. Paths are relative to this file's folder.
name = {name}

[data]
path = {path}
target = {target}
{optional}
# explain = "new_rows.csv"      # rows to explain. Default: a held-out 30% of `path`
# id = "customer"               # a column to show as row_key
# categorical = ["zip"]         # numbers that are codes. Text and booleans are categories already

[model]                         # Default: LightGBM, trained here. Or one of:
# estimator = "sklearn.ensemble.RandomForestClassifier"   # with params = {{ n_estimators = 200 }}
# path = "model.joblib"         # .joblib or .pkl, LightGBM .txt, XGBoost .json or .ubj
# function = "scoring:predict"  # in a module beside this file: a DataFrame in, probabilities out
# task = "regression"           # Default: what the model is, else what the target looks like
# label = "yes"                 # Default: the second of two classes, else each row's predicted class

[grid]                          # Every combination is run
kernel_multiplier = [0.25, 0.5, 1, 2, 4]   # times lime's default width, 0.75 * sqrt(features)
num_samples = [500, 2000, 5000]
# discretizer = ["quartile"]    # "none", "decile", "entropy"
# feature_selection = ["auto"]  # "none", "highest_weights", "forward_selection", "lasso_path"
# num_features = [10]
# sample_around_instance = [false]
# distance_metric = ["euclidean"]   # "manhattan", "cosine", "chebyshev"
# ridge_alpha = [1.0]

[repeat]
seeds = 10                      # 1 to 10, or a list
rows = 100                      # or "all", or a list of row_id
# pairs = "all"                 # or "disjoint", or [[1, 2], [1, 3]]
# seeding = "per_row"           # or "sequential": one explainer taken through all the rows

[reference]                     # Every setting is also compared with this one: lime's defaults
kernel_multiplier = 1
num_samples = 5000
seed = 1000
"""


def spec_for_data(path: Path, target: str, *, header: bool, output: Path) -> tuple[str, list[str]]:
    """The spec's text, and notes for the user."""
    from limesweep.data.files.tables import open_file
    from limesweep.spec.schema import DataSpec

    source = open_file(path, DataSpec(path=str(path), header=header))
    source.require("--target", target := source.spelling(target))
    notes, dropped = [], []
    for name in source.columns:
        try:
            reason = _why_no_feature(name, source.typed(name))
        except InputError as error:
            reason = _why_no_feature(name, source.verbatim(name)) if _ID_NAME.search(name) else None
            if reason is None:
                notes.append(f"Before running: {error}")
        if reason and name != target:
            dropped.append(name)
            notes.append(f"Column {name!r} is listed under drop: it looks like {reason}.")
    optional = [] if header else ["header = false                  # the columns are c0, c1, ..."]
    if dropped:
        optional.append(f"drop = [{', '.join(map(_quoted, dropped))}]   # these look like ids or free text")
    else:
        optional.append('# drop = ["notes"]              # columns that are not features')
    text = _SPEC.format(
        name=_quoted("".join(filter(str.isprintable, path.stem)).strip()[:200] or "sweep"),
        path=_quoted(Path(os.path.relpath(path.resolve(), output.resolve().parent)).as_posix()),
        target=_quoted(target),
        optional="\n".join(optional),
    )
    return text, notes


def _why_no_feature(name: str, series: "pd.Series") -> str | None:
    from pandas.api.types import infer_dtype

    values = series.dropna()
    kind = infer_dtype(values)
    if kind == "mixed" and any(hasattr(value, "__len__") and not isinstance(value, str) for value in values):
        return "lists or records"
    if len(values) < _FEWEST_ROWS_TO_JUDGE:
        return None
    distinct = values.nunique()
    if kind == "string":
        if distinct > 0.9 * len(values) or (distinct > 0.5 * len(values) and distinct > _MOST_CATEGORIES):
            return "free text" if values.str.contains(" ").mean() > 0.5 else "an id"
    elif kind in ("integer", "floating") and distinct > 0.9 * len(values) and (values % 1 == 0).all():
        counts_rows = distinct == len(values) and (values.diff().iloc[1:] == 1).all()
        if counts_rows or _ID_NAME.search(name):
            return "an id"
    return None


def _quoted(text: str) -> str:
    """A TOML string, which is a JSON string in which DEL is escaped too."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
