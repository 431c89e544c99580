"""The public verbs and types."""

from clickrank.bias import Bias, estimate_bias
from clickrank.bias.rates import features
from clickrank.comparison import Comparison, compare
from clickrank.lift import Evaluation
from clickrank.log import Log, read_log
from clickrank.model import Model, fit, load
from clickrank.model.evaluation import evaluate
from clickrank.model.updating import Update, update
from clickrank.simulation import Simulation, simulate

__all__ = [
    "Bias",
    "Comparison",
    "Evaluation",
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
    "read_log",
    "simulate",
    "update",
]
