"""Examination formulas for lists and grids.

`CURVES[name].examination(position, width, **parameters)` is the curve at positions counted from 1, relative to the
first slot. A Shape's `names`, `bounds` and `start` are tuples in one order, ready for an optimiser, and `grid` lists
the settings of a grid search.
"""

from clickrank.curves.shapes import CURVES, Parameter, Shape

__all__ = ["CURVES", "Parameter", "Shape"]
