import numpy as np
import polars as pl
import pytest

import clickrank
from clickrank.trees.bins import bin_features
from clickrank.trees.forest import Forest
from clickrank.trees.grove import Bag, Cell, Rows


def graded(truth, rows=3000, noise=0.0):
    random = np.random.default_rng(0)
    x = random.integers(0, 2, (rows, 6)).astype(float)
    label = 20 + truth(x) + noise * random.normal(size=rows)
    return clickrank.read_log(pl.DataFrame(x).with_columns(label=label, list_id=np.arange(rows) // 5))


def two_products(x):
    return 3 * x[:, 0] * x[:, 1] + 2 * x[:, 2] * x[:, 3]


def test_backfitting_gives_each_term_its_own_tree():
    log = graded(two_products)
    rows = np.arange(log.n_rows)
    response = log.label - log.label.mean()
    bag = Bag(Rows(bin_features(log, rows), response, np.ones(log.n_rows), rows), {}, np.random.default_rng(0))
    single = bag.step([()], Cell(leaves=3, trees=1))[1]
    best, grove = bag.step([single], Cell(leaves=3, trees=2))
    assert best == 0
    assert bag.residual(single).std() > 0.5
    assert bag.residual(grove).std() < 0.01
    assert sorted(sorted(tree.feature) for tree in bag.trees(grove)) == [[0, 1], [2, 3]]
    np.testing.assert_allclose(Forest(bag.trees(grove), 6).predict(log.matrix()), response, atol=0.02)


def test_the_chosen_grove_has_room_for_interactions_and_bags_are_averaged():
    log = graded(two_products, noise=1.0)
    model = clickrank.fit(log, ranker="groves", bags=4, grove_trees=4, leaves=8, bag_rows=2000)
    # A score is the label relative to the mean label, less 1.
    found = (model.predict(log.matrix()) + 1) * log.label.mean()
    assert np.abs(found - 20 - two_products(log.matrix())).mean() < 0.15
    assert model.training.trees == len(model.scorer.trees)
    assert model.importance()["importance"][:4].sum() > 0.95


@pytest.mark.parametrize("options", [{"bags": 0}, {"grove_trees": 2.5}, {"trees": 10}])
def test_bad_options_are_refused(options):
    with pytest.raises(clickrank.InputError, match=next(iter(options))):
        clickrank.fit(graded(two_products, rows=50), ranker="groves", **options)
