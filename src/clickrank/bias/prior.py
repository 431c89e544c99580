"""What curves are assumed to look like before the clicks are seen: Gaussian priors on the log scale.

The click rate of ordered lists is examination times the *quality* of what production puts in each slot. Examination
may have any of the usual trends, teeth on a grid and steps between pages. Quality falls smoothly down the ranking,
knows nothing of columns, and is much the same in every layout. That is why the ordered lists, of which there are many,
can lend their fine structure to a curve whose slope comes from a little real evidence.

A spread is a standard deviation. Trends come in pairs: the slope on log position, then that on position itself.
"""

from dataclasses import dataclass, replace

import numpy as np

from clickrank.bias.knots import Floats, Knots, Places

QUALITY_SLOPE = -0.3  # of log quality on log position, for a ranker of middling skill
QUALITY_TRENDS = (0.4, 1.0)
QUALITY_APART = 0.2  # one ranker fills all layouts, so only this share of quality's spread is a layout's own
LAYOUT_TRENDS = (0.4, 0.8)  # of one layout's difference from the others, before `between_layouts` scales it
USUAL_DEPTH = 24  # a trend on position is the fall over this many slots
SMOOTH_TERMS = 8  # waves along log position that make up a smooth deviation


@dataclass(frozen=True)
class Family:
    """A guess at the broad shape of examination."""

    slope: float  # on log position; published curves lie between 0 and -1.2
    trends: tuple[float, float]
    ends: float  # the spread by which the first and the last slot stand out


ANY_SHAPE = Family(-0.5, (0.7, 5.0), 0.1)
NEAR_POWER_LAW = Family(-0.6, (0.5, 0.1), 0.02)
NEAR_GEOMETRIC = Family(0.0, (0.03, 4.0), 0.02)


@dataclass(frozen=True)
class Sizes:
    """Spreads of the ways in which a curve may leave its family's trends. The clicks choose them."""

    family: Family = ANY_SHAPE
    smooth: float = 0.2
    rough: float = 0.1
    quality_smooth: float = 0.1
    quality_rough: float = 0.01
    between_layouts: float = 0.0


@dataclass(frozen=True)
class Prior:
    """Log values at knots are `mean + shared @ w + own`, where w is standard normal and the same for all layouts."""

    mean: Floats
    shared: Floats
    own: Floats  # a covariance

    @property
    def covariance(self) -> Floats:
        return self.own + self.shared @ self.shared.T


def examination_prior(knots: Knots, depth: float, sizes: Sizes) -> Prior:
    """Of one layout's log examination. `depth` is the deepest position of any layout."""
    places = knots.places
    apart = sizes.between_layouts * _shapes(places, depth, LAYOUT_TRENDS, sizes.smooth)
    own = apart @ apart.T + sizes.rough**2 * np.eye(len(knots))
    ends = [np.argmin(places.position), np.argmax(places.position)]
    own[ends, ends] += sizes.family.ends**2
    if knots.width > 1:
        own += _grid(knots, sizes)
    if (places.page > 1).any():
        own += _pages(knots, sizes)
    shared = _shapes(places, depth, sizes.family.trends, sizes.smooth)
    return Prior(sizes.family.slope * np.log(places.position), shared, own)


def joint_prior(knots: Knots, depth: float, sizes: Sizes) -> Prior:
    """Of one layout's log examination, followed by the log click rate of its ordered lists."""
    seen, quality = (
        examination_prior(knots, depth, sizes),
        _shapes(knots.places, depth, QUALITY_TRENDS, sizes.quality_smooth),
    )
    own_quality = QUALITY_APART**2 * quality @ quality.T + sizes.quality_rough**2 * np.eye(len(knots))
    return Prior(
        mean=np.concatenate([seen.mean, seen.mean + QUALITY_SLOPE * np.log(knots.places.position)]),
        shared=np.block([[seen.shared, np.zeros_like(quality)], [seen.shared, quality]]),
        own=np.block([[seen.own, seen.own], [seen.own, seen.own + own_quality]]),
    )


def _shapes(places: Places, depth: float, trends: tuple[float, float], smooth: float) -> Floats:
    """Columns whose sum with standard normal weights is two trends and a smooth deviation.

    A longer list may fall further in all, though less from one slot to the next.
    """
    straight = places.position / np.sqrt(depth * min(depth, USUAL_DEPTH))
    order = np.arange(1, SMOOTH_TERMS + 1)
    waves = np.sin(np.pi * np.outer(np.log1p(places.position) / np.log1p(depth), order)) / order**1.5
    return np.column_stack([trends[0] * np.log(places.position), trends[1] * straight, smooth * waves])


def _same(values: Floats) -> Floats:
    return np.equal.outer(values, values).astype(np.float64)


def _grid(knots: Knots, sizes: Sizes) -> Floats:
    """Attention may fade along a row and from row to row, and any column or row may stand out."""
    places = knots.places
    across, down = (places.column - 1) / (knots.width - 1), sizes.family.trends[0] * np.log(places.row)
    trends = np.column_stack([0.5 * across, 0.4 * down, 0.15 * across * down])
    return np.asarray(trends @ trends.T + 0.15**2 * _same(places.column) + sizes.rough**2 * _same(places.row))


def _pages(knots: Knots, sizes: Sizes) -> Floats:
    """Someone who loads a page may read it afresh from its top, and more or less keenly than the page before."""
    places, on_page = knots.places, knots.mean(knots.slots.on_page())
    later = places.page > 1
    afresh = _shapes(replace(places, position=on_page), on_page.max(), sizes.family.trends, sizes.smooth)
    keener = np.column_stack([later, 0.3 * later * np.log(on_page)])
    return np.asarray(afresh @ afresh.T + keener @ keener.T + 0.3**2 * _same(places.page))
