from itertools import permutations

import numpy as np
import polars as pl
import pytest

import clickrank
from clickrank.rankers.gbrank import SquaredHinge, boost_by_averaging
from clickrank.trees.bins import bin_features
from clickrank.trees.boosting import Part
from clickrank.trees.examples import Examples
from clickrank.trees.forest import Forest


def examples_of(target, exposure, length):
    size = len(target)
    starts = np.arange(0, size + 1, length)
    return Examples(np.arange(size), starts, np.array(target, float), np.array(exposure), np.ones(size), np.zeros(size))


def test_the_loss_is_half_the_squared_shortfall():
    loss = SquaredHinge(examples_of([1, 0, 0], [1.0, 1, 0.25], 3), tau=1)
    # The click misses the margin by 0.5 and 2, against rows that count 1 / 2 and 0.25 / 1.25.
    assert loss.value(np.array([0, -0.5, 1])) == pytest.approx(0.5 * 0.5**2 / 2 + 0.2 * 2**2 / 2)
    assert loss.value(np.array([2.0, 1, 0])) == 0


def test_equally_attractive_items_pull_neither_way_whatever_their_slots():
    exposure, attraction, pull = np.array([1, 0.2]), 0.4, 0
    for clicks in np.ndindex(2, 2):
        chance = np.prod(np.where(clicks, attraction * exposure, 1 - attraction * exposure))
        pull += chance * SquaredHinge(examples_of(clicks, exposure, 2), tau=2).derivatives(np.zeros(2))[0][0]
    assert pull == pytest.approx(0, abs=1e-7)


def test_rounds_average_regressions_on_the_papers_targets():
    """With a leaf for each kind of item, a regression is the mean target of that kind."""
    kind = np.tile([0, 1, 2], 40)
    grade = np.random.default_rng(0).random(120) < np.array([0.2, 0.5, 0.8])[kind]
    log = clickrank.read_log(pl.DataFrame({"list_id": np.arange(120) // 3, "label": grade * 1, "kind": kind * 1.0}))
    expected = np.zeros(3)
    for k in range(1, 6):
        targets = [[], [], []]
        for first in range(0, 120, 3):
            for i, j in permutations(range(3), 2):
                if grade[first + i] > grade[first + j] and expected[i] < expected[j] + 1:
                    targets[i].append(expected[j] + 1)
                    targets[j].append(expected[i] - 1)
        expected = (k * expected + [np.mean(each) for each in targets]) / (k + 1)

    examples = examples_of(log.label, np.ones(120), 3)
    part = Part(bin_features(log, examples.rows), SquaredHinge(examples, tau=1), np.zeros(120), examples.rows)
    trees, _ = boost_by_averaging(part, 5, {"learning_rate": 1 / 2, "num_threads": 1}, unit=1e-12)
    np.testing.assert_allclose(Forest(trees, 1).predict(np.arange(3.0)[:, None]), expected, atol=1e-5)


def test_a_margin_of_nothing_is_refused():
    with pytest.raises(clickrank.InputError, match="tau must be"):
        clickrank.fit(clickrank.simulate(50, features=2).log, ranker="gbrank", debias="none", tau=0)
