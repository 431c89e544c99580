"""The slots of one layout, and the knots at which its curve is fitted.

Deep slots are assumed to differ little from their neighbours, so they share a knot. That keeps the fitted matrices
small however long the lists are.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clickrank.log import Slots

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

OWN_KNOTS = 48  # a long first page: these slots each have a knot of their own
OWN_KNOTS_LATER = 12  # the same on later pages
BAND_GROWTH = 1.25  # a deeper band of a plain list ends this many times as deep as it starts
DEEP_COLUMNS = 8  # in deep bands, columns past this one share a knot
DEEP_PAGES = 3  # and so do pages past this one


@dataclass(frozen=True)
class Places:
    """Where slots or knots lie on the page. Everything counts from 1."""

    position: Floats
    row: Floats
    column: Floats
    page: Floats

    def __len__(self) -> int:
        return len(self.position)

    def on_page(self) -> Floats:
        """Position counted from the top of its own page."""
        page = np.unique(self.page, return_inverse=True)[1]
        top = np.full(page.max() + 1, np.inf)
        np.minimum.at(top, page, self.position)
        return np.asarray(self.position - top[page] + 1)


@dataclass(frozen=True)
class Knots:
    """One layout: its stretch of the log's slots, and the knot of each."""

    name: str
    width: int
    span: slice
    slots: Places
    places: Places
    of_slot: Ints
    first: int  # the layout's first slot that is not always pinned: the curve is relative to it

    def __len__(self) -> int:
        return len(self.places)

    def total(self, per_slot: NDArray[np.number]) -> Floats:
        """Sum a count, given for all the log's slots, at each knot."""
        return np.bincount(self.of_slot, per_slot[self.span].astype(np.float64), len(self)).astype(np.float64)

    def mean(self, values: Floats) -> Floats:
        """Average values at the layout's own slots at each knot."""
        return np.bincount(self.of_slot, values) / np.bincount(self.of_slot)

    def relative(self, values: Floats, covariance: Floats) -> tuple[Floats, Floats]:
        """Log values at the knots and their covariance, as differences from the first slot."""
        first = self.of_slot[self.first]
        covariance = covariance - covariance[first]
        return values - values[first], covariance - covariance[:, [first]]

    def spread(self, values: Floats) -> Floats:
        """Values at every slot from those at the knots."""
        if len(self) == len(self.slots) or self.slots.page.max() > 1:  # a curve is not smooth from page to page
            return values[self.of_slot]
        return interpolate(self.places, values, self.slots)


def layout_places(slots: Slots) -> list[tuple[slice, Places]]:
    """For each layout, its stretch of `slots` and where those lie."""
    edges = np.searchsorted(slots.layout, np.arange(len(slots.layouts) + 1)).tolist()
    axes = [np.asarray(axis, np.float64) for axis in (slots.position, slots.row, slots.column, slots.page)]
    spans = map(slice, edges[:-1], edges[1:])
    return [(span, Places(*(axis[span] for axis in axes))) for span in spans]


def place_knots(slots: Slots, impressions: Ints) -> list[Knots]:
    """Knots for each layout."""
    layouts = []
    for name, width, (span, places) in zip(slots.layouts, slots.widths, layout_places(slots), strict=True):
        of_slot = _bands(places, width)
        sizes = np.bincount(of_slot)
        axes = (places.position, places.row, places.column, np.minimum(places.page, DEEP_PAGES))
        centres = Places(*(np.bincount(of_slot, axis) / sizes for axis in axes))
        layouts.append(Knots(name, width, span, places, centres, of_slot, int(np.argmax(impressions[span] > 0))))
    return layouts


def _bands(slots: Places, width: int) -> Ints:
    """The knot of each slot. A deep band keeps its columns apart, since a grid's curve is saw-toothed."""
    index = np.arange(len(slots))
    rank = index - np.maximum.accumulate(np.where(np.diff(slots.page, prepend=0) != 0, index, 0))
    own = np.where(slots.page > 1, OWN_KNOTS_LATER, OWN_KNOTS)
    deeper = np.log(np.maximum(rank / own, 1)) / (np.log(BAND_GROWTH) * np.sqrt(width))
    band = np.minimum(rank, own) + deeper.astype(np.int64)
    if slots.page.max() == 1:
        band[-min(width, DEEP_COLUMNS) :] += 1  # the last row stands apart, so that no slot lies past the last knot
    keys = np.column_stack([np.minimum(slots.page, DEEP_PAGES), band, np.minimum(slots.column, DEEP_COLUMNS)])
    return np.unique(keys, axis=0, return_inverse=True)[1].reshape(-1)


def interpolate(known: Places, values: Floats, wanted: Places) -> Floats:
    """Log examination at other places: linear in log position within a column, and level past either end.

    Values that are NaN are passed over, and a column that was never seen follows all the others.
    """
    order = np.argsort(known.position, kind="stable")
    order = order[np.isfinite(values[order])]
    if not len(order):
        return np.zeros(len(wanted))
    depth, values, columns = np.log(known.position[order]), values[order], known.column[order]
    result = np.interp(np.log(wanted.position), depth, values)
    for column in np.unique(columns):
        source, target = columns == column, wanted.column == column
        result[target] = np.interp(np.log(wanted.position[target]), depth[source], values[source])
    return result
