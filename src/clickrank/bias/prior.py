"""What curves are assumed to look like before the clicks are seen: Gaussian priors on the log scale.

The click rate of ordered lists is examination times the *quality* of what production puts in each slot. Examination
may have any of the usual trends, teeth on a grid and steps between pages. Quality falls smoothly down the ranking,
knows nothing of columns, and is much the same in every layout. That is why the ordered lists, of which there are many,
can lend their fine structure to a curve whose slope comes from a little real evidence.
"""

from dataclasses import dataclass, replace

import numpy as np

from clickrank.bias.knots import Floats, Knots, Places

USUAL_SLOPE = -0.5  # of log examination on log position; published curves lie between 0 and -1.2
QUALITY_SLOPE = -0.3  # the same for quality
TREND_SPREADS = (0.7, 5.0)  # of examination's slopes on log position and on position as a share of the deepest
QUALITY_SPREADS = (0.4, 1.0)  # the same for quality
LAYOUT_SPREADS = (0.4, 0.8)  # the same for one layout's difference from the others
QUALITY_APART = 0.2  # one ranker fills all layouts, so only this share of quality's spread is a layout's own
USUAL_DEPTH = 24
END_SPREAD = 0.1  # the first and the last slot often stand out
SMOOTH_TERMS = 8  # waves along log position that make up a smooth deviation


@dataclass(frozen=True)
class Sizes:
    """Standard deviations of the ways in which a curve may leave its trends. The clicks choose them."""

    smooth: float = 0.2
    rough: float = 0.1
    quality_smooth: float = 0.1
    quality_rough: float = 0.01
    between_layouts: float = 0.5  # times LAYOUT_SPREADS


def usual_curve(places: Places) -> Floats:
    return USUAL_SLOPE * np.log(places.position)


def _trends(places: Places, depth: float) -> Floats:
    """Log position and position itself, as columns. `depth` is the deepest position of any layout.

    A longer list may fall further in all, though less from one slot to the next.
    """
    return np.column_stack([np.log(places.position), places.position / np.sqrt(depth * min(depth, USUAL_DEPTH))])


def _waves(places: Places, depth: float) -> Floats:
    """Columns whose sum with unit normal weights is a smooth curve of about unit size."""
    order = np.arange(1, SMOOTH_TERMS + 1)
    along = np.log1p(places.position) / np.log1p(depth)
    return np.asarray(np.sin(np.pi * np.outer(along, order)) / order**1.5)


def _same(values: Floats) -> Floats:
    return np.equal.outer(values, values).astype(np.float64)


def _page_structure(knots: Knots, sizes: Sizes) -> Floats:
    """The covariance of what belongs to one layout's examination alone: columns, rows, pages and single slots."""
    places = knots.places
    covariance = sizes.rough**2 * np.eye(len(knots))
    ends = [np.argmin(places.position), np.argmax(places.position)]
    covariance[ends, ends] += END_SPREAD**2
    if knots.width > 1:
        across = (places.column - 1) / (knots.width - 1)
        trends = np.column_stack([0.5 * across, 0.3 * np.log(places.row), 0.1 * across * np.log(places.row)])
        covariance += trends @ trends.T + 0.15**2 * _same(places.column) + sizes.rough**2 * _same(places.row)
    if (places.page > 1).any():
        covariance += _pages(knots, sizes)
    return covariance


def _pages(knots: Knots, sizes: Sizes) -> Floats:
    """Someone who loads a page may read it afresh from its top, and more or less keenly than the page before."""
    places, on_page = knots.places, knots.mean(knots.slots.on_page())
    later = places.page > 1
    afresh = _examination_shapes(replace(places, position=on_page), on_page.max(), sizes)
    keener = np.column_stack([later, 0.3 * later * np.log(on_page)])
    return afresh @ afresh.T + keener @ keener.T + 0.3**2 * _same(places.page)


def _examination_shapes(
    places: Places, depth: float, sizes: Sizes, spreads: tuple[float, float] = TREND_SPREADS
) -> Floats:
    return np.hstack([_trends(places, depth) * spreads, sizes.smooth * _waves(places, depth)])


def _quality_shapes(places: Places, depth: float, sizes: Sizes) -> Floats:
    return np.hstack([_trends(places, depth) * QUALITY_SPREADS, sizes.quality_smooth * _waves(places, depth)])


def single_prior(knots: Knots) -> Floats:
    """A loose covariance for one curve by itself."""
    shapes = _examination_shapes(knots.places, knots.places.position.max(), Sizes())
    return np.asarray(shapes @ shapes.T + _page_structure(knots, Sizes()))


@dataclass(frozen=True)
class Prior:
    """Of one layout's log examination followed by its ordered lists' log click rate.

    They are `mean + shared @ w + own`, where w is standard normal and the same for all layouts.
    """

    mean: Floats
    shared: Floats
    own: Floats  # a covariance


def joint_prior(knots: Knots, depth: float, sizes: Sizes) -> Prior:
    places = knots.places
    shapes, quality = _examination_shapes(places, depth, sizes), _quality_shapes(places, depth, sizes)
    apart = sizes.between_layouts * _examination_shapes(places, depth, sizes, LAYOUT_SPREADS)
    own = apart @ apart.T + _page_structure(knots, sizes)
    own_quality = QUALITY_APART**2 * quality @ quality.T + sizes.quality_rough**2 * np.eye(len(knots))
    usual = usual_curve(places)
    return Prior(
        mean=np.concatenate([usual, usual + QUALITY_SLOPE * np.log(places.position)]),
        shared=np.block([[shapes, np.zeros_like(quality)], [shapes, quality]]),
        own=np.block([[own, own], [own, own + own_quality]]),
    )
