"""A curve that the user supplies: a formula's parameters or a table. It is assumed to be exact."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from clickrank.bias.counts import Counts
from clickrank.bias.formulas import formula_at_slots
from clickrank.bias.knots import Flags, Floats, Knots, interpolate
from clickrank.bias.result import Curve
from clickrank.curves import CURVES
from clickrank.errors import InputError
from clickrank.log import read_table


def parameters_by_layout(counts: Counts, curve: str, given: Mapping[str, Any]) -> dict[str, dict[str, float]]:
    """From one set of parameters for all layouts, or a set under each layout's name."""
    if curve not in CURVES:
        raise InputError(f"Parameters need a formula. Set curve to one of: {', '.join(CURVES)}.")
    if not isinstance(given, Mapping):
        raise InputError(f"parameters must map names to numbers, such as {{'alpha': 0.9}}, not {given!r}.")
    nested = any(isinstance(value, Mapping) for value in given.values())
    chosen = {}
    for knots in counts.layouts:
        own = given.get(knots.name) if nested else given
        if not isinstance(own, Mapping):
            raise InputError(f"There are no parameters for the layout {knots.name!r}. Give a set for every layout.")
        CURVES[curve].check(own)
        chosen[knots.name] = {name: float(own[name]) for name in CURVES[curve].names}
    return chosen


def formula_curves(counts: Counts, curve: str, parameters: dict[str, dict[str, float]]) -> list[Curve]:
    return [
        _exact(knots, formula_at_slots(CURVES[curve], knots, np.array(list(parameters[knots.name].values()))))
        for knots in counts.layouts
    ]


def table_curves(counts: Counts, source: Any) -> list[Curve]:
    """From a table like `Bias.table()`: examination by position, or by row and column, and optionally by layout."""
    table = read_table(source)
    keys = ["position"] if "position" in table.columns else ["row", "column"]
    if not {*keys, "examination"} <= set(table.columns):
        raise InputError(
            "A table of examination needs the columns examination and position (or row and column), and may have "
            f"layout. This one has: {', '.join(table.columns)}."
        )
    examination, *place = (_numbers(table, name) for name in ("examination", *keys))
    for name, values in zip(keys, place, strict=True):
        _require(name, (values >= 1) & (values % 1 == 0), "a whole number from 1")
    _require("examination", np.isnan(examination) | (examination > 0) & np.isfinite(examination), "above 0, or empty")
    reach, curves = counts.reach(), []
    for knots in counts.layouts:
        own = np.ones(table.height, bool)
        if "layout" in table.columns:
            own = (table["layout"].cast(pl.String) == knots.name).fill_null(False).to_numpy()
        position = place[0] if len(place) == 1 else (place[0] - 1) * knots.width + place[1]
        values = _at_slots(knots, position[own], np.log(examination[own])) - np.log(reach[knots.span])
        filled = interpolate(knots.slots, values, knots.slots)
        curves.append(_exact(knots, filled - filled[knots.first], np.isfinite(values)))
    return curves


def _numbers(table: pl.DataFrame, name: str) -> Floats:
    numbers = table[name].cast(pl.Float64, strict=False)
    _require(name, (numbers.is_not_null() | table[name].is_null()).to_numpy(), "a number")
    return numbers.to_numpy()


def _require(column: str, good: Flags, what: str) -> None:
    if not good.all():
        raise InputError(f"In row {np.argmin(good) + 1} of the table of examination, {column} must be {what}.")


def _at_slots(knots: Knots, position: Floats, values: Floats) -> Floats:
    """The values at the layout's slots, and NaN where there is none."""
    by_position = dict(zip(position.tolist(), values.tolist(), strict=True))
    if len(by_position) < len(position):
        raise InputError(
            f"The table of examination gives a slot of the layout {knots.name!r} twice. Keep one row for each slot."
        )
    found = np.array([by_position.get(slot, np.nan) for slot in knots.slots.position.tolist()])
    if np.isnan(found).all():
        raise InputError(f"The table of examination has no value for any slot of the layout {knots.name!r}. Add them.")
    return found


def _exact(knots: Knots, values: Floats, known: Flags | None = None) -> Curve:
    nothing = np.full(len(values), np.nan)
    known = np.ones(len(values), bool) if known is None else known
    return Curve(values, known, nothing, nothing, np.zeros((len(knots), len(knots))))
