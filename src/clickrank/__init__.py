"""Unbiased learning to rank: measure the position bias in a click log and train a ranker that is free of it.

Names are imported on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clickrank import metrics
    from clickrank.api import (
        Bias,
        Comparison,
        Evaluation,
        LargeLog,
        Log,
        Model,
        Simulation,
        Update,
        compare,
        estimate_bias,
        evaluate,
        features,
        fit,
        load,
        rank,
        read_log,
        simulate,
        update,
    )
    from clickrank.errors import InputError

__version__ = "0.1.0"
__all__ = [
    "Bias",
    "Comparison",
    "Evaluation",
    "InputError",
    "LargeLog",
    "Log",
    "Model",
    "Simulation",
    "Update",
    "compare",
    "estimate_bias",
    "evaluate",
    "features",
    "fit",
    "load",
    "metrics",
    "rank",
    "read_log",
    "simulate",
    "update",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'clickrank' has no attribute {name!r}")
    if name == "metrics":
        return import_module("clickrank.metrics")
    return getattr(import_module("clickrank.errors" if name == "InputError" else "clickrank.api"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
