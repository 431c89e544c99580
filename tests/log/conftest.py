import numpy as np
import polars as pl
import pytest

ARRAYS = "starts slot click purchase revenue label item bid pinned key layout randomized query user time fingerprints"


def _shop(lists=300, length=12, seed=0, rate=0.6, shuffled=False):
    """Lists sorted by a noisy score and clicked under position bias. `chance` is the true click probability."""
    random = np.random.default_rng(seed)
    quality = random.normal(size=(lists, length))
    score = quality + 0.5 * random.normal(size=(lists, length))
    order = np.argsort(random.random(score.shape) if shuffled else -score, axis=1)
    quality, score = (np.take_along_axis(values, order, axis=1).ravel() for values in (quality, score))
    position = np.tile(np.arange(1, length + 1), lists)
    appeal = rate / (1 + np.exp(2 - 2 * quality))
    click = random.random(len(position)) < appeal / position**0.7
    return pl.DataFrame(
        {
            "list_id": np.repeat(np.arange(lists), length),
            "position": position,
            "click": click.astype(np.int64),
            "quality": quality,
            "score": score,
            "appeal": appeal,
            "chance": appeal / position**0.7,
            "price": random.lognormal(3, 1, len(position)).round(2),
        }
    )


def _assert_same(log, other):
    for name in ARRAYS.split():
        np.testing.assert_array_equal(getattr(log, name), getattr(other, name), err_msg=name)
    np.testing.assert_array_equal(log.matrix(), other.matrix())
    assert log.encoder == other.encoder
    assert log.reading.left_out == other.reading.left_out
    assert log.reading.dropped == other.reading.dropped


@pytest.fixture
def shop():
    return _shop


@pytest.fixture
def assert_same():
    return _assert_same


@pytest.fixture
def full():
    """A small log with most roles and every kind of feature."""
    random = np.random.default_rng(1)
    table = _shop(lists=40, length=6, rate=1).select("list_id", "position", "click", "price")
    lists, n = table["list_id"].to_numpy(), table.height
    bought = table["click"].to_numpy() * (random.random(n) < 0.5)
    return table.with_columns(
        item_id=pl.Series([f"{item:03}" for item in random.integers(0, 50, n)]),
        query=pl.Series(np.array(["red shoes", "台灯", "lamp, brass"])[lists % 3]),
        user_id=lists % 7,
        timestamp=pl.datetime(2024, 3, 10, 9, 30) + pl.duration(hours=pl.col("list_id") * 7),
        purchase=bought,
        revenue=pl.when(pl.Series(bought) == 1).then(pl.col("price") + 1000).round(2),
        brand=random.choice(["Acme", "NA", "海尔"], n),
        in_stock=random.random(n) < 0.6,
        reviews=pl.Series(random.integers(0, 90, n)).scatter([3, 50], None),
    )
