import itertools

import lightgbm
import numpy as np
import pytest

from clickrank import metrics
from clickrank.rankers.pair_debias import PairDebiased
from clickrank.trees.lambdas import Lambdas


def plain(starts, gain, **options):
    ones = np.ones(len(gain))
    return Lambdas(np.array(starts), np.array(gain, float), ones, ones, **options)


def test_the_three_kinds_of_pair_of_guo_et_al():
    inverse = 1 / np.array([1, 0.8, 0.82])
    mixing = np.array([[0, 0, 0], [1, 0, 0], [2, 3, 0]], float)
    lose = np.array([1, inverse[1], inverse[2]])
    kind = np.arange(3, dtype=np.int8)
    pairs = Lambdas(np.array([0, 3]), np.array([0.0, 1, 3]), inverse, lose, kind=kind, mixing=mixing, sigma=2.0)
    gradient, hessian = pairs.derivatives(np.array([0.3, 0.2, 0.1]))
    assert gradient == pytest.approx([1.3462, 0.2230, -1.5692], abs=1e-4)
    assert hessian == pytest.approx([1.0941, 0.4523, 1.2949], abs=1e-4)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("name", "metric"), [("ndcg", metrics.ndcg), ("map", metrics.average_precision)])
def test_a_pair_weighs_what_swapping_it_changes(name, metric, seed):
    rng = np.random.default_rng(seed)
    labels, scores, lists = rng.permutation([1, 1, 1, 0, 0, 0, 0, 0]), rng.normal(size=8), np.zeros(8)
    expected = np.zeros(8)
    for i, j in itertools.product(np.flatnonzero(labels), np.flatnonzero(labels == 0)):
        swapped = scores.copy()
        swapped[[i, j]] = scores[[j, i]]
        change = abs(float(metric(labels, swapped, lists)) - float(metric(labels, scores, lists)))
        expected[[i, j]] += np.array([-1, 1]) * change / (1 + np.exp(scores[i] - scores[j]))
    assert plain([0, 8], labels, metric=name).derivatives(scores)[0] == pytest.approx(expected, abs=1e-6)


def test_it_grows_the_same_trees_as_lightgbm_s_lambdarank():
    rng = np.random.default_rng(0)
    features, labels, first = rng.normal(size=(2000, 4)), rng.integers(3, size=2000), rng.normal(size=2000)
    ours = plain(np.arange(0, 2001, 25), 2.0**labels - 1)

    def scores(objective):
        data = lightgbm.Dataset(features, labels, group=[25] * 80, init_score=first)
        parameters = {"objective": objective, "lambdarank_norm": False, "verbosity": -1, "num_leaves": 4}
        return lightgbm.train(parameters, data, 3).predict(features)

    assert scores(lambda raw, _: ours.derivatives(raw)) == pytest.approx(scores("lambdarank"), abs=1e-4)


def test_a_constant_model_is_not_credited_with_the_logged_order():
    pairs = plain(np.arange(0, 4001, 4), [1, 0, 0, 0] * 1000)
    by_chance = np.mean(1 / np.log2(np.arange(4) + 2))
    assert 1 - pairs.value(np.zeros(4000)) / pairs.total == pytest.approx(by_chance, abs=0.02)


def test_one_update_of_unbiased_lambdamart():
    pairs = plain([0, 3, 6, 9], [1, 0, 0, 0, 1, 0, 0, 0, 1])
    debiased = PairDebiased(pairs, np.tile(np.arange(3, dtype=np.int32), 3), np.zeros(3, int), regulariser=1)
    debiased.derivatives(np.array([1, 0, -1, 1, 0.5, -1, 2, 0, -0.5]))
    assert debiased.clicked == pytest.approx([1, 1.4679, 2.8129], abs=1e-4)
    assert debiased.unclicked == pytest.approx([1, 0.3840, 0.2334], abs=1e-4)
