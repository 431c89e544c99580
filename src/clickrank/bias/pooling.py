"""One curve from several days' curves, in which a day counts by its precision and fades with its age."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clickrank.bias.knots import interpolate
from clickrank.bias.result import Bias, Curve, LayoutBias

STRENGTH = {"randomized": 2, "repeats": 2, "features": 1, "none": 0}


def pool_biases(parts: Sequence[Bias], weights: Sequence[float]) -> Bias:
    """`parts` run from old to new. A hedge never dilutes a measurement: each layout uses its strongest evidence."""
    if len(parts) == 1:
        return parts[0]
    layouts = []
    for name in sorted({layout.name for part in parts for layout in part.layouts}):
        found = [
            (STRENGTH[part.evidence], layout, weight)
            for part, weight in zip(parts, weights, strict=True)
            for layout in part.layouts
            if layout.name == name
        ]
        best = max(strength for strength, _, _ in found)
        used = [(layout, weight) for strength, layout, weight in found if strength == best]
        layouts.append(_pool_layouts(used, measured=best == STRENGTH["randomized"]))
    leader = max(reversed(parts), key=lambda part: STRENGTH[part.evidence])
    note = "The curve pools several days, each counted by its precision and less with age. Counts are the latest day's."
    return replace(leader, curve="free", layouts=tuple(layouts), parameters={}, fits=(), notes=(note,))


def _pool_layouts(parts: list[tuple[LayoutBias, float]], measured: bool) -> LayoutBias:
    """The result has the slots of the latest part among those with the most slots."""
    frame = max((layout for layout, _ in reversed(parts)), key=lambda layout: len(layout.knot))
    fading = np.array([weight for _, weight in parts])
    variance = np.array([_variance(layout) for layout, _ in parts])
    # Hedged curves share their error, which more days do not shrink, so they count by their clicks.
    weight = fading / variance if measured else fading * [layout.clicks.sum() + 1 for layout, _ in parts]
    curves = [interpolate(layout.slots, layout.curve.values, frame.slots) for layout, _ in parts]
    values = np.average(curves, axis=0, weights=weight + 1e-300)
    shrink = 1 / (weight.sum() * _variance(frame) + 1e-12) if measured else 1.0
    own = frame.curve
    low, high = (values + (end - own.values) * np.sqrt(shrink) for end in (own.low, own.high))
    return replace(frame, curve=Curve(values, own.known, low, high, own.covariance * shrink))


def _variance(layout: LayoutBias) -> float:
    return float(np.diag(layout.curve.covariance).mean()) + 1e-9
