"""Find out whether LIME explanations change from run to run, and get ones that don't."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from limesweep.errors import DatabaseError, InputError, JobsFailedError, LimesweepError, LimesweepWarning

if TYPE_CHECKING:
    from limesweep.analysis.intervals import interval
    from limesweep.api.explainer import Explainer
    from limesweep.api.notebook import Results, connect, run, run_spec
    from limesweep.api.sweep import Sweep
    from limesweep.report.figures.weights import plot

__all__ = [
    "DatabaseError",
    "Explainer",
    "InputError",
    "JobsFailedError",
    "LimesweepError",
    "LimesweepWarning",
    "Results",
    "Sweep",
    "connect",
    "interval",
    "plot",
    "run",
    "run_spec",
]
_MODULES = {"interval": "analysis.intervals", "Explainer": "api.explainer", "plot": "report.figures.weights"}


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that `--help` and worker processes start quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'limesweep' has no attribute {name!r}")
    return getattr(import_module(f"limesweep.{_MODULES.get(name, 'api.notebook')}"), name)


def __dir__() -> list[str]:
    return __all__
