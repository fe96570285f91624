"""The commented spec that `limesweep init` writes."""

import json
from collections.abc import Iterable
from os.path import relpath
from pathlib import Path

from limesweep.spec.schema import DataSpec, FileSpec

_SPEC = """\
# Run this with `limesweep run`. Running it again, also with more settings, seeds or rows,
# does only the jobs that are missing. Paths are relative to this file's folder.
name = {name}

[data]
path = {path}
target = {target}
{optional}
# explain = "new_rows.csv"      # rows to explain. Default: a held-out 30% of `path`
# id = {id:<24} # a column to show as row_key
# categorical = ["zip"]         # numbers that are codes. Text and booleans are categories already
# attributes = ["sex"]          # columns for --where and --by that are not features
# background = "approved.csv"   # the rows that a row is compared with. Default: the training data

[model]                         # Default: LightGBM, trained here. Or one of:
# estimator = "sklearn.ensemble.RandomForestClassifier"   # with params = {{ n_estimators = 200 }}
# path = "model.joblib"         # .joblib or .pkl, LightGBM .txt, XGBoost .json or .ubj, CatBoost .cbm
# function = "scoring:predict"  # in a module beside this file: a DataFrame in, probabilities out
# task = "regression"           # Default: what the model is, else what the target looks like
# label = "yes"                 # Default: the second of two classes, else each row's predicted class

[reference]                     # The settings of each [[grid]] below are compared with this one:
method = "converged"            # the explanation that lime tends to as its samples grow without end
kernel_multiplier = 1

# [in_use]                      # The setting in production. Verdicts and `limesweep check` begin with it
# method = "lime"
# kernel_multiplier = 1
# num_samples = 5000

[[grid]]                        # lime, in every combination of these values
kernel_multiplier = [0.25, 0.5, 1, 2, 4]   # times lime's default width, 0.75 * sqrt(features)
num_samples = [500, 2000, 5000]
# discretizer = ["quartile"]    # "none", "decile", "entropy"
# feature_selection = ["auto"]  # "none", "highest_weights", "forward_selection", "lasso_path"
# num_features = [10]
# sample_around_instance = [false]
# distance_metric = ["euclidean"]   # "manhattan", "cosine", "chebyshev"
# ridge_alpha = [1.0]
# direction = ["any"]           # "positive" or "negative" keeps only the weights of that sign

[[grid]]                        # and the converged explanation, at lime's default width
method = "converged"

[[grid]]                        # and Shapley values, which weigh the row's own values and not their bins
method = "shapley"

[[grid]]                        # Those of boosted trees and linear classifiers are exact, in log-odds.
method = "shapley"              # These are of the probability, which may mislead less near 0 and 1
scale = "output"
max_samples = 131072            # a quarter of the default, for a quick first run

[repeat]
seeds = 5                       # 1 to 5, or a list. More give narrower intervals
rows = 100                      # or "all", or a list of row_id
# pairs = "all"                 # or "disjoint", or [[1, 2], [1, 3]]
# seeding = "per_row"           # or "sequential": one explainer taken through all the rows
"""


def spec_text(data: DataSpec, output: Path) -> str:
    """Return the text of a commented spec for a data file.

    Args:
        data: What was found in the file. Its `id` and `one_hot` are only suggested, in comments.
        output: Where the spec will be saved. The data's path is written relative to it.
    """
    path = Path(str(data.path))
    name = "".join(character for character in path.stem if character.isprintable()).strip()[:200]
    about_file = data.model_dump(include=set(FileSpec.model_fields) - {"id"}, exclude_defaults=True)
    optional = [f"{key} = {_quoted(value)}" for key, value in about_file.items()]
    if data.drop:
        optional.append(f"drop = {_array(data.drop)}   # these look like ids or other unusable text")
    else:
        optional.append('# drop = ["notes"]              # columns that are not features')
    if data.one_hot:
        groups = ", ".join(f"{_quoted(name)} = {_array(dummies)}" for name, dummies in data.one_hot.items())
        optional.append("# These look like dummies of one category. To explain each group as one feature:")
        optional.append(f"# one_hot = {{ {groups} }}")
    return _SPEC.format(
        name=_quoted(name or "sweep"),
        path=_quoted(_seen_from(output.resolve().parent, path.resolve()).as_posix()),
        target=_quoted(str(data.target)),
        id=_quoted(data.id or "customer"),
        optional="\n".join(optional),
    )


def _seen_from(folder: Path, path: Path) -> Path:
    try:
        return Path(relpath(path, folder))
    except ValueError:  # on another Windows drive
        return path


def _array(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(_quoted, texts))}]"


def _quoted(value: object) -> str:
    """Return a value as TOML, which is its JSON in which DEL is escaped too."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
