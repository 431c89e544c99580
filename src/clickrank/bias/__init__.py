"""How much less often each slot is looked at than the first, and the evidence for it.

Names are imported on first use, so that the tables in `names` cost nothing to import.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from clickrank.bias.names import CURVE_NAMES, ESTIMATORS

if TYPE_CHECKING:
    from clickrank.bias.estimate import compare_estimators, estimate_bias
    from clickrank.bias.result import Bias, CurveFit

__all__ = ["CURVE_NAMES", "ESTIMATORS", "Bias", "CurveFit", "compare_estimators", "estimate_bias"]

_HOMES = {"Bias": "result", "CurveFit": "result", "compare_estimators": "estimate", "estimate_bias": "estimate"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
