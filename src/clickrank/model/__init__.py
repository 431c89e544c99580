"""Fitting a model, and the model's file."""

from clickrank.model.fitting import fit
from clickrank.model.model import Model, load

__all__ = ["Model", "fit", "load"]
