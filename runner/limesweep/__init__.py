"""Measure how stable LIME explanations are."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from limesweep.errors import DatabaseError, InputError, JobsFailedError, LimesweepError, LimesweepWarning

if TYPE_CHECKING:
    from limesweep.analysis.pair_means import interval
    from limesweep.api.notebook import Results, connect, run, run_spec
    from limesweep.api.sweep import Sweep

__all__ = [
    "DatabaseError",
    "InputError",
    "JobsFailedError",
    "LimesweepError",
    "LimesweepWarning",
    "Results",
    "Sweep",
    "connect",
    "interval",
    "run",
    "run_spec",
]


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that `--help` and worker processes start quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'limesweep' has no attribute {name!r}")
    module = "analysis.pair_means" if name == "interval" else "api.notebook"
    return getattr(import_module(f"limesweep.{module}"), name)


def __dir__() -> list[str]:
    return __all__
