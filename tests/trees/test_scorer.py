"""The scorer against a row-by-row reading of what a Tree means."""

import math
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

from clickrank.trees.forest import Forest, Tree

ODD_VALUES = [np.nan, np.inf, -np.inf, 0.0, -0.0, 5e-324, -0.5, -1.0, 1e300, -1e300, 2.0**31 - 1, 2.0**31, 2.0**32 + 1]


def by_definition(trees, rows):
    def leaf(tree, row):
        node = 0 if len(tree.feature) else -1
        while node >= 0:
            x = row[tree.feature[node]]
            if node in tree.categories:
                left = math.isfinite(x) and int(x) in tree.categories[node].tolist()
            else:
                left = tree.missing_left[node] if math.isnan(x) else x <= tree.threshold[node]
            node = tree.left[node] if left else tree.right[node]
        return tree.value[~node]

    return np.array([sum(leaf(tree, row) for tree in trees) for row in np.asarray(rows, np.float64).tolist()])


def random_tree(random, splits, features, thresholds, codes=(), chain=False):
    """Nodes are numbered in no order. Leaves are whole numbers, so that sums are exact."""
    children = np.zeros((2, splits), np.int32)
    free = [(0, 0), (1, 0)] if splits else []
    for node in 1 + random.permutation(max(splits - 1, 0)):
        children[free.pop(-1 if chain else random.integers(len(free)))] = node
        free += [(0, node), (1, node)]
    for place, leaf in zip(free, random.permutation(len(free)), strict=True):
        children[place] = ~leaf
    return Tree(
        feature=random.choice(features, splits).astype(np.int32),
        threshold=random.choice(thresholds, splits),
        missing_left=random.random(splits) < 0.5,
        left=children[0],
        right=children[1],
        value=random.integers(-(10**6), 10**6, splits + 1).astype(np.float64),
        gain=np.ones(splits),
        categories={
            node: random.choice(codes, random.integers(min(len(codes), 300))).astype(np.int32)
            for node in range(splits)
            if len(codes) and random.random() < 0.4
        },
    )


def rows_around(random, values, shape):
    values = np.asarray(values, np.float64)
    with np.errstate(over="ignore"):
        near = np.concatenate([values, np.nextafter(values, np.inf), np.nextafter(values, -np.inf)])
    return np.where(random.random(shape) < 0.15, random.choice(ODD_VALUES, shape), random.choice(near, shape))


@pytest.fixture(scope="module")
def forest():
    random = np.random.default_rng(0)
    thresholds = random.normal(size=40) * 3
    shapes = [(30, [0, 1, 2])] * 5 + [(20, [1]), (300, [0, 1, 2])]
    return Forest([random_tree(random, *shape, thresholds, range(6)) for shape in shapes], 3)


@pytest.mark.parametrize("seed", range(20))
def test_random_forests_score_by_definition(seed):
    random = np.random.default_rng(seed)
    thresholds = [*random.normal(size=random.choice([1, 7, 8, 63, 64, 600])) * 4, np.inf, -np.inf, 0.0, 2.0, 2.5]
    codes = [*range(9), 100, 2**31 - 1] if seed % 2 else []
    trees = [
        random_tree(random, splits, random.choice(5, random.choice([1, 2, 5])), thresholds, codes)
        for splits in random.choice([0, 1, 2, 7, 30, 100, 255, 256], random.integers(1, 14))
    ]
    rows = rows_around(random, [*thresholds, *codes], (300, 6))
    np.testing.assert_array_equal(Forest(trees, 6).predict(rows), by_definition(trees, rows))


@pytest.mark.parametrize("splits", [254, 255, 256, 257, 3000])
@pytest.mark.parametrize("features", [[0], [0, 1]])
def test_every_leaf_of_the_deepest_tree_is_reached(splits, features):
    tree = random_tree(np.random.default_rng(splits), splits, features, [0.0], chain=True)
    node = 0
    for depth in range(splits):
        tree.threshold[node] = depth
        node = tree.right[node]
    rows = np.repeat(np.arange(splits + 1.0), 2).reshape(-1, 2)
    expected = []
    node = 0
    for _ in range(splits):
        expected.append(tree.value[~tree.left[node]])
        node = tree.right[node]
    assert Forest([tree], 2).predict(rows).tolist() == [*expected, tree.value[~node]]


def test_thousands_of_thresholds_and_categories_on_one_feature():
    random = np.random.default_rng(1)
    thresholds, codes = random.uniform(0, 5000, 20_000), np.arange(5000)
    trees = [random_tree(random, 100, [0, 1], thresholds, codes if index < 8 else ()) for index in range(120)]
    rows = rows_around(random, np.concatenate([codes, *(tree.threshold for tree in trees)]), (300, 2))
    np.testing.assert_array_equal(Forest(trees, 2).predict(rows), by_definition(trees, rows))


def read_only(rows):
    rows = rows.copy()
    rows.flags.writeable = False
    return rows


@pytest.mark.parametrize(
    "convert",
    [
        lambda rows: rows.astype(np.float32),
        lambda rows: rows.astype(np.float16),
        lambda rows: rows.astype(">f8"),
        lambda rows: rows.astype(np.int64),
        lambda rows: np.abs(rows).astype(np.uint8),
        lambda rows: rows > 0,
        lambda rows: rows[::-2, ::-1],
        lambda rows: rows.tolist(),
        np.asfortranarray,
        read_only,
    ],
)
def test_any_type_and_memory_order(forest, convert):
    rows = convert(np.random.default_rng(2).normal(size=(150, 3)) * 3)
    np.testing.assert_array_equal(forest.predict(rows), by_definition(forest.trees, rows))


def test_float32_values_meet_float64_thresholds_exactly():
    random = np.random.default_rng(3)
    values = random.normal(size=20).astype(np.float32)
    thresholds = np.concatenate([np.nextafter(values.astype(np.float64), side) for side in (-np.inf, np.inf)])
    trees = [random_tree(random, 30, [0, 1], thresholds) for _ in range(6)]
    rows = random.choice(values, (200, 2))
    np.testing.assert_array_equal(Forest(trees, 2).predict(rows), by_definition(trees, rows))


@pytest.mark.parametrize("count", [0, 1, 127, 128, 129, 2049, 30_001])
def test_a_score_does_not_depend_on_the_other_rows_or_on_threads(forest, count, monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)
    random = np.random.default_rng(count)
    distinct = rows_around(random, forest.nodes.threshold, (50, 3))
    chosen = random.integers(50, size=count)
    np.testing.assert_array_equal(forest.predict(distinct[chosen]), by_definition(forest.trees, distinct)[chosen])


def test_threads_share_a_forest_from_its_first_use(forest):
    batches = np.random.default_rng(4).normal(size=(32, 3000, 3))
    with ThreadPoolExecutor(8) as pool:
        scores = list(pool.map(Forest(forest.trees, 3).predict, batches))
    np.testing.assert_array_equal(scores, [forest.predict(batch) for batch in batches])
