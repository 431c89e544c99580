"""The table of parametric examination curves."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from clickrank.curves import walks
from clickrank.curves.walks import Floats
from clickrank.errors import InputError, check_choice, check_count, check_number

MAX_POSITION = 10_000_000  # Every slot up to the deepest one is computed; no page comes near this.


@dataclass(frozen=True)
class Parameter:
    """One parameter of a curve."""

    name: str
    valid: tuple[float, float]  # Values for which the formula means something.
    bounds: tuple[float, float]  # Where a fit searches: narrower, so that examination stays positive.
    start: float
    grid: tuple[float, ...]


@dataclass(frozen=True)
class Shape:
    """A family of curves. `alpha`, the chance of going on to the next slot, is the first parameter of each."""

    summary: str
    walk: Callable[..., Floats]
    parameters: tuple[Parameter, ...]

    @property
    def names(self) -> tuple[str, ...]:
        """The parameters' names, in the order of `bounds` and `start`."""
        return tuple(parameter.name for parameter in self.parameters)

    @property
    def bounds(self) -> tuple[tuple[float, float], ...]:
        """The lowest and highest value of each parameter, for an optimiser."""
        return tuple(parameter.bounds for parameter in self.parameters)

    @property
    def start(self) -> tuple[float, ...]:
        """Where an optimiser starts."""
        return tuple(parameter.start for parameter in self.parameters)

    @property
    def grid(self) -> list[dict[str, float]]:
        """Every setting of a grid search."""
        settings = product(*(parameter.grid for parameter in self.parameters))
        return [dict(zip(self.names, values, strict=True)) for values in settings]

    def check(self, parameters: Mapping[str, object]) -> None:
        """Refuse parameters that are unknown, missing or out of range."""
        for name in parameters:
            check_choice("curve parameter", name, self.names)
        for parameter in self.parameters:
            if parameter.name not in parameters:
                raise InputError(f"This curve needs a value for {parameter.name}, such as {parameter.start:g}.")
            check_number(parameter.name, parameters[parameter.name], *parameter.valid)

    def examination(self, position: ArrayLike, width: int, **parameters: float) -> Floats:
        """Examination at positions counted from 1, in any order and with gaps, relative to position 1.

        A gap is a slot that the user passes like any other. `width` is 1 for a plain list.
        """
        self.check(parameters)
        check_count("A grid's width", width, 1, MAX_POSITION)
        given = np.asarray(position)
        if given.dtype.kind not in "iuf" or not np.all((given >= 1) & (given <= MAX_POSITION) & (given % 1 == 0)):
            raise InputError(f"Positions must be whole numbers from 1 to {MAX_POSITION:,}.")
        slot = given.astype(np.int64) - 1
        onward = np.full(slot.max(initial=0) + 1, float(parameters.pop("alpha")))
        return self.walk(onward, int(width), **parameters)[slot]


# The search grids of alpha, beta and gamma follow Guo et al. (KDD 2020), who leave middle bias out.
_CHANCES = (0.8, 0.825, 0.85, 0.875, 0.9, 0.925, 0.95, 0.975)
ALPHA = Parameter("alpha", valid=(1e-6, 1), bounds=(0.05, 1), start=0.9, grid=_CHANCES)
BETA = Parameter("beta", valid=(1, 100), bounds=(1, 2), start=1.01, grid=(1.05, 1.1, 1.15, 1.2))
GAMMA = Parameter("gamma", valid=(0, 0.999), bounds=(0, 0.99), start=0.3, grid=_CHANCES)
SIGMA = Parameter("sigma", valid=(0.05, 1000), bounds=(0.2, 20), start=1.0, grid=(0.5, 1.0, 2.0, 3.0))

CURVES: dict[str, Shape] = {
    "cascade": Shape("users go on to the next slot with a fixed chance", walks.cascade, (ALPHA,)),
    "slower-decay": Shape("users grow more patient with each row", walks.slower_decay, (ALPHA, BETA)),
    "row-skipping": Shape("users pass over whole rows", walks.row_skipping, (ALPHA, GAMMA)),
    "middle-bias": Shape("users notice the middle columns more", walks.middle_bias, (ALPHA, SIGMA)),
}
