import numpy as np
import polars as pl
import pytest

from clickrank.log import read_log


def position_based(curve, lists=8000, queries=None, noise=1.0, shuffled=0.0, seed=0):
    """A log of position-based users that owes nothing to the package's simulator.

    Production knows each item's attractiveness, which no column shows. Without `queries`, no query is asked twice.
    """
    rng = np.random.default_rng(seed)
    length = len(curve)
    quality = rng.standard_normal((queries or lists, length))
    query = rng.integers(queries, size=lists) if queries else np.arange(lists)
    randomized = rng.random(lists) < shuffled
    scores = np.where(randomized[:, None], 0, quality[query]) + (noise + randomized[:, None]) * rng.normal(
        size=(lists, length)
    )
    item = np.argsort(-scores, axis=1)
    attractiveness = 0.7 / (1 + np.exp(0.5 - quality[query[:, None], item]))
    return pl.DataFrame(
        {
            "list_id": np.repeat(np.arange(lists), length),
            "query": np.repeat(query, length),
            "item_id": (query[:, None] * length + item).ravel(),
            "position": np.tile(np.arange(1, length + 1), lists),
            "click": (rng.random(item.shape) < attractiveness * curve).ravel(),
            "randomized": np.repeat(randomized, length),
        }
    )


@pytest.fixture(scope="session")
def clicks():
    """Makes the table of such a log."""
    return position_based


@pytest.fixture(scope="session")
def bumpy():
    """A curve like none of the formulas: a fold after the fourth slot, and a last slot that stands out."""
    return np.array([1, 0.8, 0.72, 0.66, 0.38, 0.34, 0.3, 0.25, 0.24, 0.33])


@pytest.fixture(scope="session")
def both_kinds(bumpy):
    """A log with shuffled lists and repeats."""
    return read_log(position_based(bumpy, lists=20_000, queries=200, shuffled=0.3))


@pytest.fixture(scope="session")
def error():
    """The mean relative error of a Bias against a curve."""
    return lambda bias, truth: np.abs(bias.table()["examination"].to_numpy() / truth - 1).mean()
