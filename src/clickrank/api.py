"""The public verbs and types."""

from clickrank.bias import Bias, estimate_bias
from clickrank.log import Log, read_log
from clickrank.model import Model, fit, load
from clickrank.simulation import Simulation, simulate

__all__ = ["Bias", "Log", "Model", "Simulation", "estimate_bias", "fit", "load", "read_log", "simulate"]
