"""How far a user gets on a page, given the chance of going on after each slot.

Slots come in reading order, `width` to a row, and the last row may be short. `onward[i]` is the chance that a user
who has examined slot i goes on. Each function returns the examination of every slot, relative to the first.
The grid models are those of Xie et al. (WWW 2019), as Guo et al. (KDD 2020) use them for products.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def cascade(onward: Floats, width: int = 1) -> Floats:
    """The user reads slot after slot until they give up, whatever the width. Leading axes may hold many pages."""
    reached = np.ones_like(onward)
    np.cumprod(onward[..., :-1], axis=-1, out=reached[..., 1:])
    return reached


def slower_decay(onward: Floats, width: int, beta: float) -> Floats:
    """The user grows more patient with each row: the chance of going on is `beta` times larger, up to certainty."""
    row = np.arange(len(onward)) // width
    with np.errstate(over="ignore"):  # A very deep row overflows to infinity, which the cap makes 1.
        return cascade(np.minimum(onward * np.float64(beta) ** row, 1.0))


def row_skipping(onward: Floats, width: int, gamma: float, skip_first: bool = True) -> Floats:
    """The user passes over each row with chance `gamma`, and otherwise reads along it as in a cascade.

    If the first row can be skipped too, the chance of examining a slot is `1 - gamma` times the result.
    If it cannot, the result is that chance itself.
    """
    rows = np.pad(onward, (0, -len(onward) % width), constant_values=1.0).reshape(-1, width)
    skipped = np.full(len(rows), float(gamma))
    entered = np.ones(len(rows))
    if not skip_first:
        skipped[:1] = 0.0
        entered = 1 - skipped
    reached = cascade(skipped + (1 - skipped) * rows.prod(axis=1))
    return ((reached * entered)[:, None] * cascade(rows)).ravel()[: len(onward)]


def middle_factor(width: int, sigma: float) -> Floats:
    """How much each column draws the eye, relative to the best: exp of a normal density about the middle."""
    distance = np.arange(width) - (width - 1) / 2
    density = np.exp(-0.5 * (distance / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))
    factor: Floats = np.exp(density - density.max())
    return factor


def middle_bias(onward: Floats, width: int, sigma: float) -> Floats:
    """A cascade in which the middle columns are noticed more. A short last row keeps the page's columns."""
    factor = middle_factor(width, sigma)
    relative: Floats = cascade(onward) * factor[np.arange(len(onward)) % width] / factor[0]
    return relative
