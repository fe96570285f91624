"""Find out whether LIME explanations change from run to run, and get ones that don't."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from limesweep.errors import DatabaseError, InputError, JobsFailedError, LimesweepError, LimesweepWarning

if TYPE_CHECKING:
    from limesweep.analysis.intervals import interval
    from limesweep.api.copying import copy
    from limesweep.api.explainer import Explainer
    from limesweep.api.launching import enqueue, run, run_spec
    from limesweep.api.results import Results, connect
    from limesweep.api.study import Study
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
    "Study",
    "Sweep",
    "connect",
    "copy",
    "enqueue",
    "interval",
    "plot",
    "run",
    "run_spec",
]
_MODULES = {
    "Explainer": "limesweep.api.explainer",
    "Results": "limesweep.api.results",
    "Study": "limesweep.api.study",
    "Sweep": "limesweep.api.sweep",
    "connect": "limesweep.api.results",
    "copy": "limesweep.api.copying",
    "enqueue": "limesweep.api.launching",
    "interval": "limesweep.analysis.intervals",
    "plot": "limesweep.report.figures.weights",
    "run": "limesweep.api.launching",
    "run_spec": "limesweep.api.launching",
}


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that `--help` and worker processes start quickly."""
    if name not in _MODULES:
        raise AttributeError(f"module 'limesweep' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
