"""Seeded random cases, against brute force and against other libraries."""

from functools import partial
from itertools import permutations

import numpy as np
import pytest
import pytrec_eval
import sklearn.calibration
import sklearn.metrics

from clickrank import metrics
from clickrank.metrics.sorting import best_first

RANKED = {
    "ndcg": metrics.ndcg,
    "exponential": partial(metrics.ndcg, gain="exponential"),
    "map": metrics.average_precision,
    "mrr": metrics.reciprocal_rank,
    "precision": metrics.precision,
    "recall": metrics.recall,
    "err": metrics.err,
    "grid gain": partial(metrics.grid_gain, width=2, curve="slower-decay", beta=1.1, alpha=0.8),
    "grid ndcg": partial(metrics.grid_ndcg, width=4, curve="row-skipping", gamma=0.4),
    "slower err": partial(metrics.grid_err, width=2, curve="slower-decay", beta=1.3),
    "skipping err": partial(metrics.grid_err, width=2, curve="row-skipping", gamma=0.4),
}


def ragged(seed, tied):
    rng = np.random.default_rng(seed)
    lists = rng.permutation(np.repeat(rng.choice(10_000, 60, replace=False), rng.integers(1, 30, 60)))
    labels = rng.choice(4, len(lists), p=[0.7, 0.15, 0.1, 0.05])
    scores = labels + 2 * rng.normal(size=len(lists))
    return labels, scores.round() if tied else scores, lists


@pytest.mark.parametrize("k", [1, 3, None])
@pytest.mark.parametrize("metric", RANKED.values(), ids=RANKED)
def test_a_tie_scores_the_mean_over_every_way_to_break_it(metric, k):
    rng = np.random.default_rng(0)
    breaks = np.array(list(permutations(range(6)))) / 10
    for _ in range(12):
        labels, scores = np.append(rng.integers(4, size=5), 1), rng.integers(rng.integers(1, 5), size=6)
        every_way = metric(np.tile(labels, 720), (scores + breaks).ravel(), np.repeat(np.arange(720), 6), k=k)
        assert float(metric(labels, scores, k=k)) == pytest.approx(float(every_way))


@pytest.mark.parametrize("metric", [*RANKED.values(), metrics.auc], ids=[*RANKED, "auc"])
def test_neither_row_order_nor_other_lists_matter(metric):
    labels, scores, lists = ragged(1, tied=True)
    whole = metric(labels, scores, lists)
    assert metric(labels[::-1], scores[::-1], lists[::-1]).values == pytest.approx(whole.values, nan_ok=True)
    for name, value in zip(whole.lists, whole.values, strict=True):
        rows = lists == name
        if labels[rows].max() == 3:  # ERR takes its scale from the top grade.
            assert float(metric(labels[rows], scores[rows])) == pytest.approx(value, nan_ok=True)


@pytest.mark.parametrize("metric", [metrics.ndcg, metrics.revenue_ndcg, metrics.group_auc, metrics.err])
def test_text_ids_score_as_numbers_do_whether_shuffled_or_in_runs(metric):
    labels, scores, lists = ragged(4, tied=True)
    expected = metric(labels, scores, lists)
    in_runs = np.lexsort((-lists, labels > 0))  # Most lists come in two runs.
    for rows in (slice(None), in_runs):
        result = metric(labels[rows], scores[rows], [f"{name:05}" for name in lists[rows]])
        assert result.lists.astype(int).tolist() == expected.lists.tolist()
        assert result.values == pytest.approx(expected.values, nan_ok=True)
        assert float(result) == pytest.approx(float(expected))


def test_grid_metrics_without_a_grid_effect_are_the_plain_ones():
    case = ragged(2, tied=True)
    for grid, plain in ((metrics.grid_ndcg, metrics.ndcg), (metrics.grid_err, metrics.err)):
        expected = plain(*case, k=12).values
        assert grid(*case, k=12, width=4, curve="cascade").values == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("seed", range(5))
def test_agrees_with_pytrec_eval(seed):
    labels, scores, lists = ragged(seed, tied=False)
    retrieved = np.random.default_rng(seed).random(len(labels)) < 0.8
    qrels, run = {}, {}
    for row, name in enumerate(map(str, lists)):
        qrels.setdefault(name, {})[str(row)] = int(labels[row])
        if retrieved[row]:
            run.setdefault(name, {})[str(row)] = float(scores[row])
    measures = {
        "ndcg_cut_10": metrics.ndcg,
        "ndcg": partial(metrics.ndcg, k=None),
        "map": metrics.average_precision,
        "map_cut_5": partial(metrics.average_precision, k=5),
        "recip_rank": metrics.reciprocal_rank,
        "P_10": metrics.precision,
        "recall_10": metrics.recall,
    }
    theirs = pytrec_eval.RelevanceEvaluator(qrels, set(measures)).evaluate(run)
    for measure, metric in measures.items():
        ours = metric(labels, scores, lists, retrieved=retrieved)
        expected = [theirs[str(name)][measure] if str(name) in theirs else 0 for name in ours.lists]
        assert np.nan_to_num(ours.values) == pytest.approx(expected)


@pytest.mark.parametrize("tied", [False, True])
def test_agrees_with_scikit_learn(tied):
    labels, scores, lists = ragged(3, tied)
    labels = labels * 1.37
    ndcg, auc = metrics.ndcg(labels, scores, lists), metrics.auc(labels, scores, lists)
    assert auc.counted > 40
    for index in np.flatnonzero(~np.isnan(auc.values)):
        rows = lists == auc.lists[index]
        assert ndcg.values[index] == pytest.approx(sklearn.metrics.ndcg_score([labels[rows]], [scores[rows]], k=10))
        assert auc.values[index] == pytest.approx(sklearn.metrics.roc_auc_score(labels[rows] > 0, scores[rows]))

    clicks, chances = labels > 0, np.append(1 / (1 + np.exp(-scores[1:])), 0)
    assert float(metrics.auc(clicks, scores)) == pytest.approx(sklearn.metrics.roc_auc_score(clicks, scores))
    assert float(metrics.log_loss(clicks, chances, lists)) == pytest.approx(sklearn.metrics.log_loss(clicks, chances))
    observed, predicted = sklearn.calibration.calibration_curve(clicks, chances, n_bins=8, strategy="quantile")
    ours = metrics.calibration(clicks, chances, bins=8)
    assert (ours.observed, ours.predicted) == (pytest.approx(observed), pytest.approx(predicted))


@pytest.mark.parametrize(
    "values",
    [
        np.array([-np.inf, -1e300, -1, -5e-324, -0.0, 0.0, 5e-324, 1, np.nextafter(1, 2), 1 + 1e-9, 1e300, np.inf]),
        np.array([-(2**63), -1, 0, 2**62, 2**62 + 1, 2**63 - 1]),
        np.array([0, 1, 2**63, 2**64 - 2, 2**64 - 1], dtype=np.uint64),
        np.array([-2.5, 0, 0.1, 7], dtype=np.float32),
        np.array([3.0]),
    ],
    ids=lambda values: str(values.dtype),
)
def test_sorting_tells_apart_scores_that_differ_in_their_last_bit(values):
    rng = np.random.default_rng(0)
    lists, scores = rng.integers(3_000, size=20_000), rng.choice(values, 20_000)
    order, tied = best_first(lists, scores)
    expected = np.lexsort((scores, -lists))[::-1]
    assert np.array_equal(np.sort(order), np.arange(20_000))
    assert np.array_equal(lists[order], lists[expected])
    assert np.array_equal(scores[order], scores[expected])
    assert np.array_equal(tied[1:], (np.diff(lists[order]) == 0) & (scores[order][1:] == scores[order][:-1]))


def test_a_constant_model_on_one_long_list():
    labels, scores = np.arange(100_000) % 10 == 0, np.zeros(100_000)
    assert float(metrics.ndcg(labels, scores)) == pytest.approx(0.1)
    assert float(metrics.average_precision(labels, scores)) == pytest.approx(0.1, abs=1e-3)
    # The first hit's rank is nearly geometric, and the mean of 1 / rank is then -p log(p) / (1 - p).
    assert float(metrics.reciprocal_rank(labels, scores)) == pytest.approx(-0.1 * np.log(0.1) / 0.9, abs=1e-4)


def test_many_rows_score_the_same_grouped_as_shuffled():
    rng = np.random.default_rng(0)
    lists = np.repeat(np.arange(2_001), np.insert(rng.integers(1, 60, 2_000), 700, 40_000))
    labels, scores = rng.integers(3, size=len(lists)), rng.normal(size=len(lists)).round(2)
    mixed = rng.permutation(len(lists))
    shuffled = metrics.average_precision(labels[mixed], scores[mixed], lists[mixed])
    assert metrics.average_precision(labels, scores, lists).values == pytest.approx(shuffled.values, nan_ok=True)
