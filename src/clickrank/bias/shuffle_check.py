"""Whether lists that are flagged as shuffled look it: in a real shuffle, nothing about an item predicts its slot."""

import numpy as np

from clickrank.bias.knots import Floats, Ints
from clickrank.log import Log

SAMPLE_ROWS = 20_000  # enough to measure a correlation to 0.01
SURE = 4.0  # standard errors by which a correlation must exceed chance
LEAST_PAIRS = 100  # fewer pairs of showings of one item say nothing


class FlaggedRows:
    """A sample of the flagged lists. Both correlations with a row's place are 0 where they could be chance."""

    def __init__(self, log: Log) -> None:
        assert log.slot is not None
        self.log = log
        lists = np.flatnonzero(log.randomized)
        if log.query is not None:  # whole queries, so that the sample keeps their repeats
            lists = lists[np.argsort(log.query[lists], kind="stable")]
        lengths = np.diff(log.starts)[lists]
        taken = np.searchsorted(np.cumsum(lengths), SAMPLE_ROWS) + 1
        lists, lengths = lists[:taken], lengths[:taken]
        owner = np.repeat(np.arange(len(lists)), lengths)
        rows = log.starts[lists][owner] + np.arange(len(owner)) - (np.cumsum(lengths) - lengths)[owner]
        placed = ~log.pinned[rows]
        self.rows, self.lists = rows[placed], lists[owner[placed]]
        self.group = owner[placed] if log.has_lists else log.layout[self.lists].astype(np.int64)
        place = self._centred(log.slot[self.rows].astype(np.float64))
        self.place = place / np.sqrt(self._mean(place**2) + 1e-9)

    def by_item(self) -> float:
        """The correlation of a row's place with the usual place of its query and item."""
        log = self.log
        if log.item is None:
            return 0.0
        query = 0 if log.query is None else log.query[self.lists].astype(np.int64)
        identity = np.unique((query << 32) + log.item[self.rows].astype(np.int64), return_inverse=True)[1]
        sizes = np.bincount(identity)
        pairs = (sizes * (sizes - 1)).sum() / 2
        if pairs < LEAST_PAIRS:
            return 0.0
        share = ((np.bincount(identity, self.place) ** 2).sum() - self.place @ self.place) / (2 * pairs)
        return float(np.sqrt(min(share, 1.0))) if share > SURE / np.sqrt(pairs) else 0.0

    def by_features(self) -> float:
        """The root of the adjusted R squared of a row's place on the ranks of its features."""
        if not (self.log.encoder.names and self.place.any()):
            return 0.0
        ranks = (np.searchsorted(np.sort(column), column) / len(column) for column in self.log.columns(self.rows))
        features = np.column_stack([self._centred(column) for column in ranks])
        moments = features.T @ self.place
        weights, _, rank, _ = np.linalg.lstsq(features.T @ features, moments, rcond=1e-10)
        freedom = len(self.rows) - len(np.unique(self.group))
        share, chance = weights @ moments / (self.place @ self.place), rank / freedom
        if chance > 0.5 or share <= chance + SURE * np.sqrt(2 * rank + 8) / freedom:
            return 0.0
        return float(np.sqrt((share - chance) / (1 - chance)))

    def _mean(self, values: Floats) -> Floats:
        group: Ints = self.group
        return np.asarray((np.bincount(group, values) / np.maximum(np.bincount(group), 1))[group])

    def _centred(self, values: Floats) -> Floats:
        return values - self._mean(values)
