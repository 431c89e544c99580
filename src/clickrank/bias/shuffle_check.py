"""Whether lists that are flagged as shuffled look it: in a real shuffle, nothing about an item predicts its slot."""

import numpy as np

from clickrank.bias.counts import Counted
from clickrank.bias.knots import Flags, Floats, Ints
from clickrank.log import Log

SAMPLE_ROWS = 20_000  # enough to measure a correlation to 0.01
SURE = 4.0  # standard errors by which a correlation must exceed chance
LEAST_PAIRS = 100  # fewer repeated rows than this say nothing


def predictability(log: Log, lists: Flags, slot: Counted) -> float:
    """How well item or features predict a row's place in those lists: a correlation, and 0 if it could be chance."""
    chosen = np.flatnonzero(lists)
    if log.query is not None:  # whole queries, so that the sample keeps their repeats
        chosen = chosen[np.argsort(log.query[chosen], kind="stable")]
    lengths = np.diff(log.starts)[chosen]
    taken = np.searchsorted(np.cumsum(lengths), SAMPLE_ROWS) + 1
    chosen, lengths = chosen[:taken], lengths[:taken]
    owner = np.repeat(np.arange(len(chosen)), lengths)
    rows = log.starts[chosen][owner] + np.arange(len(owner)) - (np.cumsum(lengths) - lengths)[owner]
    placed = ~log.pinned[rows]
    rows, owner = rows[placed], owner[placed]
    group = owner if log.has_lists else log.layout[chosen][owner].astype(np.int64)
    place = _centred(slot[rows].astype(np.float64), group)
    if not place.any():
        return 0.0
    place /= np.sqrt(_mean_by(place**2, group) + 1e-9)
    shares = [0.0]
    if log.item is not None:
        query = 0 if log.query is None else log.query[chosen][owner].astype(np.int64)
        shares.append(_explained_by_identity(place, (query << 32) + log.item[rows].astype(np.int64)))
    if log.encoder.names:
        ranks = [_centred(np.searchsorted(np.sort(column), column) / len(rows), group) for column in log.columns(rows)]
        shares.append(_explained_by_features(place, np.column_stack(ranks), len(rows) - len(np.unique(group))))
    return float(np.sqrt(max(shares)))


def _mean_by(values: Floats, group: Ints) -> Floats:
    return np.asarray((np.bincount(group, values) / np.maximum(np.bincount(group), 1))[group])


def _centred(values: Floats, group: Ints) -> Floats:
    return values - _mean_by(values, group)


def _explained_by_identity(place: Floats, identity: Ints) -> float:
    """The correlation between the places of two showings of the same thing."""
    group = np.unique(identity, return_inverse=True)[1]
    sizes = np.bincount(group)
    pairs = (sizes * (sizes - 1)).sum() / 2
    if pairs < LEAST_PAIRS:
        return 0.0
    share = ((np.bincount(group, place) ** 2).sum() - place @ place) / (2 * pairs)
    return min(float(share), 1.0) if share > SURE / np.sqrt(pairs) else 0.0


def _explained_by_features(place: Floats, features: Floats, freedom: int) -> float:
    """The adjusted R squared of a linear fit."""
    moments = features.T @ place
    weights, _, rank, _ = np.linalg.lstsq(features.T @ features, moments, rcond=1e-10)
    if freedom <= 2 * rank:
        return 0.0
    share, chance = weights @ moments / (place @ place), rank / freedom
    return float((share - chance) / (1 - chance)) if share > chance + SURE * np.sqrt(2 * rank + 8) / freedom else 0.0
