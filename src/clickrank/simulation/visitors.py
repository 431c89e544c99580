"""How one visitor differs from another: where on the page they look, and which items they like.

Both are factors of at most 1 on the chance of a click. Over many visitors each has the same mean at every slot and for
every item, so the log's curve and the best order for a stranger stay what they were.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from clickrank.curves.walks import Floats
from clickrank.simulation.items import Items
from clickrank.simulation.serving import EMPTY, Integers, Served, in_slots
from clickrank.simulation.settings import Settings

SHARPNESS = 4.0  # At its strongest, a habit leaves over half the usual attention in about a third of the list.


@dataclass(frozen=True)
class Visitors:
    settings: Settings
    focus: Floats  # For each visitor: the place that they look at most, as a share of the longest list.
    leaning: Floats  # For each visitor: 1 or -1, the end of `style` that they like.
    style: Floats  # For each item, from -1 to 1.

    @classmethod
    def of(cls, items: Items, settings: Settings, rng: np.random.Generator) -> Self:
        count = (settings.visitors or 1) if settings.habits or settings.tastes else 0
        style = _style(items.features) if settings.tastes else np.empty(0)
        return cls(settings, rng.random(count), rng.choice([-1.0, 1.0], count), style)

    def attention(self, visitor: Integers, slots: int) -> Floats:
        """A row for each of these visitors: the share of each slot's usual examination that they give it."""
        if not self.settings.habits:
            return np.broadcast_to(1.0, (len(visitor), slots))
        distance = np.arange(slots) / self.settings.lengths[1] - self.focus[visitor, None]
        return np.asarray(1 - self.settings.habits * (1 - np.abs(np.cos(np.pi * distance)) ** SHARPNESS))

    def liking(self, visitor: Integers, item: Integers) -> Floats:
        """A row for each of these visitors: the share of their usual attraction that these items have for them."""
        if not self.settings.tastes:
            return np.broadcast_to(1.0, item.shape)
        return np.asarray(1 - self.settings.tastes * (1 - self.leaning[visitor, None] * in_slots(self.style, item)) / 2)

    def truth(self, items: Items, logged: Served) -> pl.DataFrame:
        """The truth about each logged row, for the visitor who was shown it."""
        present = logged.item != EMPTY
        truth: pl.DataFrame = items.truth[logged.item[present]]
        if self.settings.tastes:
            liking = pl.Series(self.liking(logged.visitor, logged.item)[present])
            truth = truth.with_columns(pl.exclude("grade", "production") * liking)
        if self.settings.habits:
            truth = truth.with_columns(attention=self.attention(logged.visitor, present.shape[1])[present])
        return truth


def _style(features: pl.DataFrame) -> Floats:
    """Each item's rank in the first feature that varies. A missing value is in the middle."""
    for column in features:
        if not column.dtype.is_nested() and column.n_unique() > 1:
            return ((2 * column.rank() - 1) / column.count() - 1).fill_null(0).to_numpy()
    return np.zeros(features.height)
