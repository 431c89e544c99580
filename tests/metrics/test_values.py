"""Small cases whose value is visible arithmetic."""

from math import exp, isnan, log, log2

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from clickrank import metrics

PAGE = ([1, 0, 2, 0, 1, 1], [6, 5, 4, 3, 2, 1])


def test_ndcg_with_each_gain():
    labels, scores = [0, 2, 1], [0.9, 0.5, 0.1]
    assert float(metrics.ndcg(labels, scores)) == approx((2 / log2(3) + 1 / 2) / (2 + 1 / log2(3)))
    assert float(metrics.ndcg(labels, scores, k=2, gain="exponential")) == approx((3 / log2(3)) / (3 + 1 / log2(3)))


def test_map_counts_relevant_items_that_were_not_retrieved():
    labels = [1, 1, 0, 1, 0, 0, 1] + [1, 0, 1, 0, 1, 1, 1]  # noqa: RUF005
    scores = [7, 6, 5, 4, 3, 2, 1] + [5, 4, 3, 2, 1, None, 99]  # noqa: RUF005
    told = {"lists": ["a"] * 7 + ["b"] * 7, "retrieved": [True] * 12 + [False] * 2}
    result = metrics.average_precision(labels, scores, **told)
    assert result.values == approx([(1 + 1 + 3 / 4 + 4 / 7) / 4, (1 + 2 / 3 + 3 / 5) / 5])
    assert f"{result:.2f}" == "0.64"
    assert "2 relevant not retrieved" in repr(result)
    assert metrics.recall(labels, scores, **told).values == approx([1, 3 / 5])


def test_a_list_with_nothing_retrieved_scores_zero():
    for metric in (metrics.ndcg, metrics.average_precision, metrics.reciprocal_rank, metrics.precision, metrics.err):
        assert float(metric([1, 0], [1, 2], retrieved=[0, 0])) == 0


def test_err():
    # Grades 1 and 2 satisfy with chance 1/4 and 3/4.
    assert float(metrics.err([1, 0, 2], [3, 2, 1])) == approx(1 / 4 + (3 / 4) * (3 / 4) / 3)
    assert float(metrics.err([1, 0, 2], [3, 2, 1], k=2, top_grade=4)) == approx(1 / 16)


def test_lists_with_nothing_relevant_are_skipped_and_counted():
    result = metrics.ndcg([0, 0, 1, 0], [1, 2, 1, 2], ["b", "b", "a", "a"])
    assert float(result) == approx(1 / log2(3))
    assert (result.counted, result.skipped) == (1, 1)
    assert result.table().rows() == [("a", approx(1 / log2(3))), ("b", None)]
    assert repr(result) == (
        "NDCG@10 = 0.6309 (1 list, 1 skipped with nothing relevant; gain = label; ties at their expected value)"
    )


@pytest.mark.parametrize(
    "name", ["ndcg", "average_precision", "reciprocal_rank", "recall", "err", "auc", "calibration"]
)
def test_with_nothing_relevant_at_all_there_is_no_mean(name):
    result = getattr(metrics, name)([0, 0, 0], [0.1, 0.2, 0.2], [1, 1, 2])
    assert isnan(float(result))
    assert result.skipped == 2


def test_position_auc_gives_no_credit_for_knowing_the_position():
    labels, scores = [1, 1, 0, 0, 1, 0, 0], [0.9, 0.6, 0.7, 0.5, 0.2, 0.3, 0.1]
    positions = [1, 1, 1, 1, 2, 2, 2]
    assert float(metrics.position_auc(labels, scores, positions)) == approx((4 * 3 / 4 + 3 * 1 / 2) / 7)
    assert float(metrics.auc(labels, scores)) == approx(8 / 12)
    assert float(metrics.auc(labels, scores, positions)) == approx((3 / 4 + 1 / 2) / 2)
    assert float(metrics.group_auc(labels, scores, positions, "relevant")) == approx((2 * 3 / 4 + 1 / 2) / 3)
    with_one_class = metrics.position_auc([*labels, 1], [*scores, 0.0], [*positions, 3])
    assert (float(with_one_class), with_one_class.skipped) == (approx(4.5 / 7), 1)


def test_log_loss_is_a_mean_over_rows():
    result = metrics.log_loss([1, 0, 0], [0.8, 0.5, 0.1], ["a", "a", "b"])
    assert float(result) == approx(-(log(0.8) + log(0.5) + log(0.9)) / 3)
    assert result.values == approx([-(log(0.8) + log(0.5)) / 2, -log(0.9)])


def test_calibration_counts_the_predictions_of_lists_without_a_click():
    result = metrics.calibration([0, 0, 1, 1], [0.1, 0.3, 0.9, 0.9], [1, 1, 2, 2], bins=2)
    assert float(result) == approx(2.2 / 2)
    assert result.values == approx([np.nan, 0.9], nan_ok=True)
    assert result.error == approx((0.2 + 0.1) / 2)
    assert result.curve().rows() == [(2, approx(0.2), 0), (2, approx(0.9), 1)]
    assert "predicted / observed" in repr(result)


def test_purchase_and_revenue_ndcg():
    scores, lists, purchases = [2, 1, 2, 1, 2, 1], [1, 1, 2, 2, 3, 3], [1, 1, 1, 1, 0, 1]
    assert metrics.purchase_ndcg(purchases, scores, lists).values == approx([1, 1, 1 / log2(3)])
    result = metrics.revenue_ndcg([10, 30.5, 5, None, None, 8], scores, lists, purchases=purchases)
    first = (10 + 30.5 / log2(3)) / (30.5 + 10 / log2(3))
    assert result.values == approx([first, np.nan, 1 / log2(3)], nan_ok=True)
    assert "unknown revenue (1)" in repr(result)


@pytest.mark.parametrize(
    ("browsing", "expected"),
    [
        ({"curve": "cascade"}, 3.0173),
        ({"curve": "slower-decay", "beta": 1.2}, 3.2434),
        ({"curve": "middle-bias", "sigma": 1}, 2.6385),
        ({"curve": "row-skipping", "gamma": 0.3}, 2.7961),
    ],
)
def test_grid_gain(browsing, expected):
    assert float(metrics.grid_gain(*PAGE, width=3, alpha=0.8, **browsing)) == approx(expected, abs=1e-4)


def test_the_best_page_uses_the_most_examined_slots_that_the_list_fills():
    browsing = {"width": 3, "curve": "middle-bias", "sigma": 1, "alpha": 1}
    edge = exp(0.241971 - 0.398942)
    result = metrics.grid_ndcg([1, 0, 0, 0, 1, 0, 1], [3, 2, 1, 3, 2, 1, 1], [1, 1, 1, 2, 2, 2, 3], **browsing)
    assert result.values == approx([edge, 1, 1], abs=1e-5)


def test_grid_err():
    # Two columns. Slots 1, 3, 5 and 6 satisfy with chance 1/4, 3/4, 1/4 and 1/4.
    past_second_row = 0.3 + 0.7 / 4
    skipping = 1 / 4 + 3 / 4 * 0.7 * (3 / 4 / 3 + past_second_row * (1 / 4 / 5 + 3 / 4 * 1 / 4 / 6))
    assert float(metrics.grid_err(*PAGE, width=2, curve="row-skipping", gamma=0.3)) == approx(skipping)
    slower = 1 / 4 + 3 / 4 * (3 / 4 / 3 + 1.2 / 4 * (1 / 4 / 5 + min(3 / 4 * 1.2**2, 1) * 1 / 4 / 6))
    assert float(metrics.grid_err(*PAGE, width=2, curve="slower-decay", beta=1.2)) == approx(slower)
    middle = exp(0.241971 - 0.398942) * (1 / 4 + 3 / 4 * 3 / 4 / 3)
    assert float(metrics.grid_err(*PAGE, k=3, width=3, curve="middle-bias", sigma=1)) == approx(middle, abs=1e-5)
