"""The candidates of some queries, with the truth about each: what a catalogue and a graded table both provide."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.curves.walks import Floats
from clickrank.simulation.settings import Settings

TRUTH_COLUMNS = ("grade", "attraction", "purchase_chance", "expected_revenue", "production")
STRAY_CLICKS = 0.1  # An irrelevant item gets this share of the best item's clicks (Joachims et al., WSDM 2017).
MEDIAN_PRICE = 30.0
PRICE_SPREAD = 0.7  # On the log scale: nineteen prices in twenty lie between 8 and 120.
# What turns a click into a purchase, in log odds for each standard deviation.
BUY_RELEVANT, BUY_TASTE, BUY_DEAR = 0.4, 0.9, -0.4


@dataclass(frozen=True)
class Items:
    """Query q has the rows from `starts[q]` up to `starts[q + 1]`."""

    starts: NDArray[np.int64]
    features: pl.DataFrame
    truth: pl.DataFrame  # TRUTH_COLUMNS, less those of purchases if there are none.
    price: Floats

    def table(self) -> pl.DataFrame:
        """Every candidate, a list for each query, with its features and its truth."""
        list_id = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))
        return pl.DataFrame({"list_id": list_id}).hstack(self.features).hstack(self.truth)


@dataclass(frozen=True)
class Traits:
    """What is true of each item. All but the grade have a mean near 0 and a standard deviation near 1."""

    grade: Floats
    relevance: Floats
    production: Floats
    taste: Floats  # What matters to a buyer but not to someone who only clicks.
    dearness: Floats

    @property
    def price(self) -> Floats:
        """Log-normal prices, in whole cents."""
        return np.maximum(np.round(MEDIAN_PRICE * np.exp(PRICE_SPREAD * self.dearness), 2), 0.01)

    def truth(self, top_grade: float, settings: Settings) -> pl.DataFrame:
        """The chances that follow from these traits."""
        gain = (2.0**self.grade - 1) / (2.0**top_grade - 1)
        attraction = settings.click_scale * (STRAY_CLICKS + (1 - STRAY_CLICKS) * np.minimum(gain, 1))
        columns = {"grade": self.grade, "attraction": attraction}
        if settings.purchases:
            appeal = BUY_RELEVANT * self.relevance + BUY_TASTE * self.taste + BUY_DEAR * self.dearness
            odds = settings.purchase_rate / (1 - settings.purchase_rate) * np.exp(appeal)
            columns["purchase_chance"] = attraction * odds / (1 + odds)
            columns["expected_revenue"] = columns["purchase_chance"] * self.price
        return pl.DataFrame({**columns, "production": self.production})


def blend(first: Floats, second: Floats, share: float) -> Floats:
    """Mix two unrelated standard variables so that `share` of the variance is the second's."""
    mixed: Floats = np.sqrt(1 - share) * first + np.sqrt(share) * second
    return mixed


@dataclass(frozen=True)
class Scale:
    """Brings values to the mean of 0 and standard deviation of 1 that a reference sample has after it."""

    mean: float
    spread: float

    @classmethod
    def of(cls, sample: Floats) -> "Scale":
        """The scale of a sample. A constant one becomes 0."""
        return cls(float(sample.mean()), float(sample.std()) or 1.0)

    def __call__(self, values: Floats) -> Floats:
        return (values - self.mean) / self.spread
