"""The bias curve as an evaluation needs it: its best estimate, and how far off that may be."""

import numpy as np

from clickrank.bias import Bias
from clickrank.curves.walks import Floats
from clickrank.lift.resampling import DRAWS
from clickrank.log import Log

MEASURED = ("randomized", "repeats")
EXTREME = 2.5  # standard deviations from the estimate to a flat and a steep curve that are still plausible
FAINT = 0.1  # the power of the curve that is left if nearly all of its fall is production's hidden knowledge


class Curves:
    """A measured curve errs by chance, so its draws join the resampling.

    A curve from features, or a guess, errs by an amount that no sample size cures, and a curve that is too steep
    flatters every order that differs from production's. Then the interval must hold under each of the `extremes`.
    """

    def __init__(self, bias: Bias, log: Log, seed: int) -> None:
        self.examination, self.reach = bias.at(log.slots), bias.reach(log.slots)
        self.evidence = "supplied" if bias.estimator == "supplied" else bias.evidence
        self._noise = np.log(bias.draws(log.slots, DRAWS, seed) / (self.examination * self.reach))
        self._layout = log.slots.layout[:, None] == np.arange(len(log.slots.layouts))
        self.extremes: list[Floats] = []
        self.notes: list[str] = []
        if self.evidence == "supplied":
            self.notes.append("The curve was supplied, and the interval takes it as exact.")
        elif self.evidence not in MEASURED:
            margin = np.exp(EXTREME * self._noise.std(axis=0))
            flat = np.minimum(self.examination * margin, np.maximum(self.examination, 1))
            faint = self.examination ** (FAINT if self.evidence == "features" else 0)
            self.extremes, self._noise = [faint, flat, self.examination / margin], self._noise * 0
            self.notes.append(
                "The curve was not measured on shuffled lists or repeats, so the interval spans every plausible curve. "
                + ("More shuffled lists" if log.randomized.any() else "Shuffling a few percent of the lists")
                + " would narrow it."
            )

    def errors(self, slopes: Floats) -> Floats:
        """How each draw of the curve changes a total that has these slopes, as [draw, layout]."""
        return np.asarray(self._noise @ (slopes[:, None] * self._layout))
