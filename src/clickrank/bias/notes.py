"""What a log cannot show, in sentences, and how much shuffled traffic would show it."""

import numpy as np

from clickrank.bias.counts import Counts
from clickrank.bias.knots import Flags, Floats, Knots
from clickrank.bias.result import Z_95, Curve
from clickrank.log.reading import counted

TARGET = np.log(1.1)  # the half-width, on the log scale, of a curve that is good to 10%
FAINTEST = np.log(0.01)  # nobody needs a slot with less examination than this measured to 10%
FEW_CLICKS = 200  # below this no estimator can say much
LISTED = 8  # positions named in one sentence


def about_the_log(counts: Counts) -> list[str]:
    """Notes that hold whatever the estimator."""
    notes, clicks = [], int(counts.clicks.sum())
    if clicks < FEW_CLICKS:
        notes.append(f"The log has only {counted(clicks, 'click')}, too few to measure bias with any precision.")
    if counts.cut_at_last_click:
        notes.append(
            "Lists seem to be cut at their last click, which makes deep slots look far better than they are. The "
            "reported curve allows for the share of lists that reach each slot, assuming that all were equally long. "
            "Log the whole list if you can."
        )
    elif counts.open_ended:
        notes.append(
            "Later pages are logged only when someone loads them. The reported curve is multiplied by the chance of "
            "reaching the page; training uses examination given that it was loaded."
        )
    if counts.only_clicked_lists:
        notes.append(
            "Every list has a click, so lists without one were probably left out, and the click rates are higher than "
            "the real ones. Shuffled lists still give the right curve; repeats give one that is a little too flat."
        )
    return notes


def name_slots(counts: Counts, chosen: list[Flags]) -> str:
    """Such as "positions 3, 4 of phone"; empty if none is chosen."""
    parts = []
    for knots, own in zip(counts.layouts, chosen, strict=True):
        if own.any():
            positions = knots.slots.position[own].astype(np.int64)
            listed = ", ".join(map(str, positions[:LISTED]))
            more = f" and {len(positions) - LISTED:,} more" if len(positions) > LISTED else ""
            layout = f" of {knots.name}" if len(counts.layouts) > 1 else ""
            parts.append(f"position{'s' if len(positions) > 1 else ''} {listed}{more}{layout}")
    return "; ".join(parts[:LISTED]) + ("; and others" if len(parts) > LISTED else "")


def shuffled_lists_needed(counts: Counts, curves: list[Curve]) -> int | None:
    """How many shuffled lists would put the busiest layout's middle slot within 10%; None if it is there already.

    It assumes that the ordered lists lend the fine shape, which leaves three smooth terms to measure.
    """
    knots, curve = max(zip(counts.layouts, curves, strict=True), key=lambda pair: counts.clicks[pair[0].span].sum())
    shown = counts.impressions[knots.span]
    judged = (shown > 0) & (curve.values > FAINTEST) & (np.arange(len(shown)) > knots.first)
    if not judged.any() or np.median(np.where(curve.known, curve.high - curve.low, np.inf)[judged]) <= 2 * TARGET:
        return None
    # A shuffled list has the average item in every slot.
    examination = np.exp(curve.values)
    attractiveness = np.average(counts.clicks[knots.span] / np.maximum(shown, 1) / examination, weights=shown)
    expected = attractiveness * examination * shown / counts.totals.lists
    variances = _variances(knots, expected)[judged]
    needed = np.median(variances) * (Z_95 / TARGET) ** 2
    return int(float(f"{needed:.2g}"))


def _variances(knots: Knots, clicks: Floats) -> Floats:
    """Of each slot's log examination relative to the first, from so many expected clicks at each slot."""
    depth = np.log(knots.slots.position)
    terms = np.vander(depth - depth[knots.first], 4, increasing=True)
    covariance = np.linalg.pinv((terms.T * clicks) @ terms, 1e-12, hermitian=True)[1:, 1:]
    return np.asarray(np.sum(terms[:, 1:] @ covariance * terms[:, 1:], axis=1))
