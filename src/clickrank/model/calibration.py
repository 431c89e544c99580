"""Click rates for a slot, from scores on any scale.

The assumption is that a higher score means a higher click rate, by one curve whose height and steepness depend on the
slot. The curve is fitted after training, to rows that stand for the whole log, so it does not matter how the ranker
sampled or weighted its rows, nor what it ranks for.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clickrank.bias import Bias
from clickrank.errors import InputError
from clickrank.log import Log
from clickrank.metrics.arrays import sums
from clickrank.rankers.task import Scorer
from clickrank.trees.examples import Floats, Indices, uniform

SAMPLED_ROWS = 100_000  # from the lists with a click, and again from those without
SEED = 101  # any that the rankers do not sample with
# The edges of the score's bins, as quantiles. They crowd at the ends, where the click rate changes most.
QUANTILES = 1 / (1 + np.exp(-np.linspace(-6, 6, 31)))
LEAST_CLICKS = 20.0  # a bin is pulled towards its neighbours as if they had lent it this many
# How far a slot is expected to stray from the trend of the others, in log odds and in slope.
LEVEL_SPREAD, SLOPE_SPREAD = 0.5, 0.25
NEWTON_STEPS = 8


@dataclass(frozen=True)
class LayoutRates:
    """The log odds of a click at a position are `level + slope * quality`."""

    position: Floats
    level: Floats
    slope: Floats
    decay: float  # past the last known position, the odds fall as the position to this power

    def log_odds(self, quality: Floats, position: Floats) -> Floats:
        known, wanted = np.log(self.position), np.log(position)
        level = np.interp(wanted, known, self.level) - self.decay * np.maximum(wanted - known[-1], 0)
        return np.asarray(level + np.interp(wanted, known, self.slope) * quality)


@dataclass(frozen=True)
class Calibration:
    scores: Floats  # ascending
    quality: Floats  # at those scores: the log of the click rate relative to an average item's
    layouts: Mapping[str, LayoutRates]  # the busiest first

    @classmethod
    def fit(cls, log: Log, scorer: Scorer, bias: Bias | None) -> Self | None:
        """None for a log of grades, which has no click rates."""
        if log.click is None or log.slot is None:
            return None
        rows, weight = _sample(log)
        scores, slot, click = scorer.predict(log.matrix(rows)), log.slot[rows], log.click[rows]
        knots, quality = _quality_curve(scores, slot, click, weight)
        of_row = np.interp(scores, knots, quality)
        size = len(log.slots)
        exposed, clicks = sums(slot, weight * np.exp(of_row), size), sums(slot, weight * click, size)
        level, slope = _fit_slots(of_row, slot, click, weight, _trend(log, bias, clicks, exposed))

        layouts = {}
        for layout in np.argsort(-np.bincount(log.slots.layout, exposed), kind="stable"):
            if (own := log.slots.layout == layout).any():
                position = log.slots.position[own].astype(np.float64)
                decay = _decay(position, level[own], clicks[own])
                layouts[log.slots.layouts[layout]] = LayoutRates(position, level[own], slope[own], decay)
        return cls(knots, quality, layouts)

    def rates(self, scores: Floats, position: Any, layout: Any = None) -> Floats:
        """The chance of a click, given that the slot is loaded. `position` and `layout` are one for all, or one each.

        A position that was never seen follows its neighbours, and a layout that was never seen follows the busiest.
        """
        positions = _one_each("position", position, len(scores))
        if positions.dtype.kind not in "iuf" or not (np.isfinite(positions) & (positions >= 1)).all():
            raise InputError(
                "A position must be a number of 1 or more. The first slot is 1, whatever the log calls it."
            )
        if layout is None and len(self.layouts) > 1:
            raise InputError(f"Click rates differ by layout. Give layout=, one of: {', '.join(self.layouts)}.")
        names, busiest = _one_each("layout", layout, len(scores)).astype(str), next(iter(self.layouts.values()))
        quality, log_odds = np.interp(scores, self.scores, self.quality), np.empty(len(scores))
        for name in np.unique(names):
            own = names == name
            log_odds[own] = self.layouts.get(name, busiest).log_odds(quality[own], positions[own].astype(np.float64))
        return _chance(log_odds)

    def to_json(self) -> dict[str, Any]:
        layouts = {
            name: {key: np.asarray(value).tolist() for key, value in vars(rates).items()}
            for name, rates in self.layouts.items()
        }
        return {"scores": self.scores.tolist(), "quality": self.quality.tolist(), "layouts": layouts}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        layouts = {}
        for name, rates in saved["layouts"].items():
            position, level, slope = _curves(rates["position"], rates["level"], rates["slope"])
            layouts[name] = LayoutRates(position, level, slope, float(rates["decay"]))
        if not layouts:
            raise ValueError("A calibration needs a layout.")
        scores, quality = _curves(saved["scores"], saved["quality"])
        return cls(scores, quality, layouts)


def _curves(*saved: list[float]) -> Floats:
    curves = np.array(saved, np.float64)
    if curves.ndim != 2 or not curves.size or not np.isfinite(curves).all():
        raise ValueError("A calibration's curves must be finite and of one length.")
    return curves


def _one_each(name: str, value: Any, count: int) -> NDArray[Any]:
    values = np.asarray(value)
    if values.shape not in ((), (count,)):
        raise InputError(f"Give one {name} for all candidates, or one for each of the {count:,}, not {values.size:,}.")
    return np.broadcast_to(values, count)


def _chance(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(np.minimum(-log_odds, 700))))


def _sample(log: Log) -> tuple[Indices, Floats]:
    """The unpinned rows of some whole lists, with weights that give each slot the whole log's clicks and non-clicks."""
    assert log.click is not None
    assert log.slot is not None
    clicked = np.logical_or.reduceat(log.click & ~log.pinned, log.starts[:-1]).astype(np.int64)
    share = np.minimum(SAMPLED_ROWS / np.maximum(np.bincount(clicked, np.diff(log.starts)), 1), 1)[clicked]
    rows = np.flatnonzero((uniform(log.key, SEED) < share)[log.list_of_row] & ~log.pinned)
    weight, cell = 1 / share[log.list_of_row[rows]], 2 * log.slot + log.click
    whole, sampled = np.bincount(cell[~log.pinned]), np.bincount(cell[rows], weight)
    return rows, weight * whole[cell[rows]] / sampled[cell[rows]]


def _quality_curve(
    scores: Floats, slot: NDArray[np.int32], click: NDArray[np.bool_], weight: Floats
) -> tuple[Floats, Floats]:
    """Fit click rate = slot's factor * rising function of the score, by turns, on bins of the score."""
    from scipy.optimize import isotonic_regression

    band = np.unique(np.searchsorted(np.quantile(scores, QUANTILES), scores), return_inverse=True)[1]
    by_slot, by_band = np.bincount(slot, weight * click), sums(band, weight * click)
    relative = np.ones(len(by_band))
    for _ in range(6):
        factor = by_slot / np.maximum(np.bincount(slot, weight * relative[band]), 1e-12)
        exposed = sums(band, weight * factor[slot]) + 1e-12
        fitted = isotonic_regression(_smoothed(by_band, exposed), weights=exposed)
        relative = fitted.x / np.average(fitted.x, weights=exposed)
    # One knot for each level, at the middle of its scores, so that the curve rises wherever the score does.
    level = np.searchsorted(fitted.blocks, band, side="right") - 1
    return np.bincount(level, weight * scores) / np.bincount(level, weight), np.log(relative[fitted.blocks[:-1]])


def _smoothed(clicks: Floats, exposed: Floats) -> Floats:
    """Each bin's rate, pulled towards that of the bins around it, and never 0."""
    band = np.arange(len(clicks))
    near = np.exp(-np.abs(band[:, None] - band))
    around = (near @ clicks + 0.5) / (near @ exposed + 0.5)
    return np.asarray((clicks + LEAST_CLICKS) / (exposed + LEAST_CLICKS / around))


def _trend(log: Log, bias: Bias | None, clicks: Floats, exposed: Floats) -> Floats:
    """What an average item's click rate should be at each slot, going by all the others. A thin slot leans on this."""
    slots = log.slots
    shapes = [-np.log(slots.position), *([np.log(bias.at(slots))] if bias else [])]
    design = np.column_stack((np.eye(len(slots.layouts))[slots.layout], *shapes))
    base = np.log((clicks.sum() + 0.5) / (exposed.sum() + 1))
    coefficients = np.zeros(design.shape[1])
    for _ in range(2 * NEWTON_STEPS):  # Poisson regression under a standard normal prior
        expected = exposed * np.exp(base + design @ coefficients)
        curvature = design.T * expected @ design + np.eye(len(coefficients))
        step = np.linalg.solve(curvature, design.T @ (clicks - expected) - coefficients)
        coefficients += step / max(np.abs(design @ step).max(), 1)
    return np.asarray(np.minimum(np.exp(base + design @ coefficients), 0.9))


def _fit_slots(
    quality: Floats, slot: NDArray[np.int32], click: NDArray[np.bool_], weight: Floats, trend: Floats
) -> tuple[Floats, Floats]:
    """A logistic regression on the quality for each slot. Its prior says that the rate is `trend * exp(quality)`."""
    prior = np.column_stack((np.log(trend / (1 - trend)), 1 / (1 - np.minimum(trend, 0.5))))
    precision = np.array([LEVEL_SPREAD, SLOPE_SPREAD]) ** -2
    fitted = prior.copy()

    def moments(values: Floats, count: int) -> Floats:
        return np.column_stack([np.bincount(slot, values * quality**power, len(trend)) for power in range(count)])

    for _ in range(NEWTON_STEPS):
        chance = _chance(fitted[slot, 0] + fitted[slot, 1] * quality)
        pull = moments(weight * (click - chance), 2) - precision * (fitted - prior)
        curvature = moments(weight * chance * (1 - chance), 3)[:, [[0, 1], [1, 2]]] + np.diag(precision)
        step = np.linalg.solve(curvature, pull[:, :, None])[:, :, 0]
        fitted += step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
    return fitted[:, 0], np.maximum(fitted[:, 1], 0)


def _decay(position: Floats, level: Floats, clicks: Floats) -> float:
    """The power law that the later half of the positions follows. It never rises."""
    later = slice(max(len(position) // 2 - 1, 0), None)
    depth, weight = np.log(position[later]), clicks[later] + 1
    depth -= np.average(depth, weights=weight)
    # Where they say little, as when there is only one, the odds fall as 1 / position.
    return float(max((1 - (weight * depth) @ level[later]) / (1 + weight @ depth**2), 0))
