"""The software that produced a result."""

import json
import platform
import sys
from functools import cache
from importlib.metadata import version

_LIBRARIES = (
    "limesweep",
    "lime",
    "numpy",
    "scipy",
    "scikit-learn",
    "pandas",
    "lightgbm",
    "numba",
    "treelite",
    "joblib",
)


def library_versions() -> str:
    """The versions of Python and of the libraries that bear on a result, as JSON."""
    versions = {"python": platform.python_version(), **_installed()}
    if "xgboost" in sys.modules:  # optional, and published under two names
        versions["xgboost"] = sys.modules["xgboost"].__version__
    return json.dumps(versions)


@cache
def _installed() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}
