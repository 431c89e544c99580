"""Daily Parquet files that are far larger than `simulate` can hold, written a day at a time."""

import numpy as np
import polars as pl

import clickrank

LENGTH, DAYS, NOISE, SHUFFLED = 20, 30, 0.3, 0.03
FEATURES = [f"f{number}" for number in range(40)]
EXAMINATION = 1 / np.arange(1, LENGTH + 1)
QUERIES, ORDERS = 15_000, 64  # of the log of repeats; each query has this many orders to choose from


def world(seed):
    return clickrank.simulate(100, seed=seed, features=len(FEATURES), hidden=0.1)


def _roles(day, lists, attraction, generator):
    chance = attraction.reshape(lists, LENGTH) * EXAMINATION.astype(np.float32)
    return {
        "list_id": np.repeat(np.arange(day * lists, (day + 1) * lists), LENGTH),
        "position": np.tile(np.arange(1, LENGTH + 1, dtype=np.int32), lists),
        "click": (generator.random(chance.shape, np.float32) < chance).ravel(),
    }


def write_features(folder, rows, seed):
    """Every list has a query of its own and 40 features, and 3% are shuffled."""
    folder.mkdir(parents=True)
    lists, source = rows // DAYS // LENGTH, world(seed)
    for day in range(DAYS):
        generator, items = np.random.default_rng([seed, day]), source.unseen(lists, seed=100 + day)
        shuffled = generator.random(lists) < SHUFFLED
        score = items["production"].to_numpy().reshape(lists, LENGTH) * ~shuffled[:, None]
        order = np.argsort(-score - NOISE * generator.standard_normal(score.shape), axis=1)
        items = items.select(*FEATURES, "attraction")[(order + np.arange(lists)[:, None] * LENGTH).ravel()]
        roles = _roles(day, lists, items["attraction"].to_numpy(), generator)
        table = items.select(FEATURES).with_columns(**roles, randomized=np.repeat(shuffled, LENGTH))
        table.write_parquet(folder / f"day{day:02}.parquet", compression="uncompressed")


def write_repeats(folder, rows, seed):
    """Queries recur, and noise moves their items. Returns how many (query, item, position) cells there can be."""
    folder.mkdir(parents=True)
    generator, lists = np.random.default_rng(seed), rows // DAYS // LENGTH
    quality = generator.standard_normal((QUERIES, 1, LENGTH))
    orders = np.argsort(-quality - NOISE * generator.standard_normal((QUERIES, ORDERS, LENGTH)), axis=2)
    items = (orders + np.arange(QUERIES)[:, None, None] * LENGTH).astype(np.int32)
    attraction = (0.6 / (1 + np.exp(1 - quality))).astype(np.float32).ravel()
    for day in range(DAYS):
        query = generator.integers(QUERIES, size=lists, dtype=np.int32)
        item = items[query, generator.integers(ORDERS, size=lists)].ravel()
        table = pl.DataFrame(_roles(day, lists, attraction[item], generator))
        table.with_columns(query=np.repeat(query, LENGTH), item_id=item).write_parquet(
            folder / f"day{day:02}.parquet", compression="lz4"
        )
    return len(np.unique(items * np.int64(LENGTH) + np.arange(LENGTH)))
