import numpy as np
import pytest

from clickrank.bias import estimate_bias
from clickrank.bias.em import Cells, all_pairs, em_step, run_em, unclicked_posterior
from clickrank.log import read_log

TWO_ITEMS = Cells(np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]), np.full(4, 100.0), np.array([40.0, 20, 20, 10]))


def test_posterior_of_a_row_without_a_click():
    assert unclicked_posterior(np.array(0.5), np.array(0.4)) == pytest.approx((0.375, 0.25))


def test_first_step_and_limit():
    assert em_step(TWO_ITEMS, np.full(2, 0.5), np.full(2, 0.5))[0] == pytest.approx([0.5333, 0.4333], abs=1e-4)
    assert np.exp(np.diff(run_em(TWO_ITEMS, np.zeros(2)))) == pytest.approx(0.5, abs=1e-4)


def test_the_likelihood_never_falls():
    rng = np.random.default_rng(0)
    group, knot = np.divmod(np.arange(60), 5)
    cells = Cells(group, knot, np.full(60, 20.0), rng.integers(1, 15, 60).astype(float))
    examination, attractiveness, heights = np.full(5, 0.5), np.full(12, 0.5), []
    for _ in range(50):
        examination, attractiveness = em_step(cells, examination, attractiveness)
        chance = examination[knot] * attractiveness[group]
        heights.append(cells.clicks @ np.log(chance) + (20 - cells.clicks) @ np.log1p(-chance))
    assert np.diff(heights).min() > -1e-9
    assert heights[-1] > heights[0]


def test_all_pairs_on_three_positions():
    clicks = np.array([[0, 0.6, 0.5], [0.3, 0, 0.2], [0.15, 0.1, 0]])
    values = all_pairs(clicks, np.ones((3, 3)), np.zeros(3))
    assert np.exp(values - values[0]) == pytest.approx([1, 0.5122, 0.2838], abs=2e-4)


@pytest.mark.parametrize("estimator", ["em", "all-pairs"])
def test_items_that_are_shown_only_a_few_times_do_not_bias_the_curve(estimator, clicks, bumpy, error):
    assert error(estimate_bias(read_log(clicks(bumpy, lists=20_000, queries=4000)), estimator), bumpy) < 0.06
