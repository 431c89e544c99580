"""The curve from features alone, for a log with neither shuffled lists nor repeats.

Slot effects are fitted together with an additive model of the features. Whatever production knew beyond the features
then shows up as position bias too, so the fitted curve is too steep by an amount that the log cannot show. The
estimate keeps a share of its slope, and the interval spans the shares that are plausible.
"""

from dataclasses import dataclass

import numpy as np

from clickrank.log import Log, Slots
from clickrank.trees.additive import LinearTerms, backfit
from clickrank.trees.bins import bin_features
from clickrank.trees.blocks import threads_for_blocks
from clickrank.trees.effects import single_effects
from clickrank.trees.examples import Floats, sample
from clickrank.trees.linear import fit_linear
from clickrank.trees.softmax import Softmax

HEDGE, LEAST_SHARE = 0.75, 0.4  # shares of the fitted slope: the estimate, and the flat end of the interval
MOST_ROWS = 150_000  # beyond this, sampling error is small beside the doubt about what production knew
KNOTS = 10
SLOPE_SPREAD, BEND_SPREAD, COLUMN_SPREAD, LAYOUT_SPREAD = 2.0, 0.15, 0.3, 0.25  # prior deviations of log examination


@dataclass(frozen=True)
class FeatureCurve:
    """Arrays over the log's slots, as logarithms relative to each layout's first slot; NaN where nothing is known."""

    log_examination: Floats
    joint: Floats  # before hedging
    low: Floats
    high: Floats
    covariance: Floats  # of `joint`, from sampling alone


@threads_for_blocks()
def hedged_curve(log: Log, seed: int = 0) -> FeatureCurve:
    assert log.slot is not None
    assert log.click is not None
    shapes, spreads = _slot_shapes(log.slots)
    examples = sample(log, log.click.astype(np.float64), np.ones(len(log.slots)), seed, MOST_ROWS)
    coefficients, covariance = np.zeros(len(spreads)), np.diag(spreads**2)
    if len(examples.rows):
        binned = bin_features(log, examples.rows)
        of_slots = shapes.astype(np.float32)[log.slot[examples.rows]]
        design = np.hstack((LinearTerms(binned).design(binned), of_slots))
        loss, base, no_direction = Softmax(examples), np.zeros(len(design)), np.zeros(design.shape[1])
        fit = fit_linear(design, loss, base, no_direction, fixed_spread=spreads)
        line = design @ fit.coefficients.astype(np.float32)
        scores = base + line
        if backfit(single_effects(binned), loss, scores):
            fit = fit_linear(design, loss, scores - line, no_direction, fit.coefficients, spreads)
        coefficients, covariance = fit.coefficients[-len(spreads) :], fit.covariance[-len(spreads) :, -len(spreads) :]
    seen = np.bincount(log.slot[~log.pinned], minlength=len(log.slots)) > 0
    joint = np.where(seen, shapes @ coefficients, np.nan)
    return hedged(joint, shapes @ covariance @ shapes.T)


def hedged(joint: Floats, covariance: Floats) -> FeatureCurve:
    """Allow for the part of a jointly fitted curve that is production's hidden knowledge."""
    margin = 1.96 * np.sqrt(np.maximum(np.diag(covariance), 0))
    low, high = np.minimum(joint, LEAST_SHARE * joint), np.maximum(joint, LEAST_SHARE * joint)
    return FeatureCurve(HEDGE * joint, joint, low - margin, high + margin, covariance)


def _slot_shapes(slots: Slots) -> tuple[Floats, Floats]:
    """Slots x shapes, each 0 at a layout's first slot, and the prior deviation of each shape's coefficient."""
    depth = np.log(slots.position)
    knots = np.log(np.unique(np.geomspace(1, slots.position.max(), KNOTS).round()))
    shapes = [depth, *(np.interp(depth, knots, hat) for hat in np.eye(len(knots)))]
    spreads = [SLOPE_SPREAD] + [BEND_SPREAD] * len(knots)
    for layout, width in enumerate(slots.widths):
        here = slots.layout == layout
        if len(slots.layouts) > 1:
            shapes.append(depth * here)
            spreads.append(LAYOUT_SPREAD)
        if width > 1:
            shapes += [here & (slots.column == column) for column in range(1, width + 1)]
            spreads += [COLUMN_SPREAD] * width
    matrix = np.column_stack(shapes)
    return matrix - matrix[np.searchsorted(slots.layout, slots.layout)], np.array(spreads)
