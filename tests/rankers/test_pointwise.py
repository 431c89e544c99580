from itertools import product

import numpy as np
import polars as pl
import pytest

import clickrank
from clickrank.rankers.corrections import correct
from clickrank.rankers.objective import Objective
from clickrank.rankers.pointwise import Poisson, pointwise_examples
from clickrank.rankers.task import Settings
from clickrank.trees import examples as sampling
from clickrank.trees.examples import Examples

RANKERS = [("gbdt", {}), ("groves", {"bags": 4, "grove_trees": 2, "leaves": 4})]


def task_of(log):
    return correct(log, Objective({"click": 1.0}), "none", None, Settings())


def test_poisson_loss_is_that_of_the_best_intercept():
    target, exposure, scores = np.array([1.0, 0, 2, 0]), np.array([1.0, 0.5, 0.25, 2]), np.array([0.1, -1, 2, 0])
    loss = Poisson(Examples(np.arange(4), np.array([0, 2, 4]), target, exposure, np.ones(4), np.zeros(4)))
    mean = exposure * np.exp(scores)
    mean *= 3 / mean.sum()
    assert loss.value(scores) == pytest.approx((mean - target * np.log(mean)).sum())
    np.testing.assert_allclose(loss.derivatives(scores + 7)[0], mean - target, rtol=1e-6)


def test_sampling_keeps_every_click_and_each_slots_exposure(monkeypatch):
    monkeypatch.setattr(sampling, "ROWS_WORTH_SAMPLING", 1000)
    log = clickrank.simulate(8000, seed=1, length=6, features=2, click_scale=0.3, pinned=(3,)).log
    examples = pointwise_examples(task_of(log))
    assert len(examples.rows) < log.n_rows / 2
    assert examples.target.sum() == (log.click & ~log.pinned).sum()
    exposure = np.bincount(log.slot[examples.rows], examples.exposure)
    np.testing.assert_allclose(exposure, [8000, 8000, 0, 8000, 8000, 8000], rtol=0.12)


@pytest.mark.parametrize(("ranker", "options"), RANKERS)
def test_lists_without_clicks_teach_what_no_comparison_within_a_list_can(ranker, options):
    random, lists = np.random.default_rng(0), np.repeat(np.arange(4000), 3)
    night = lists % 2
    table = pl.DataFrame({"list_id": lists, "position": np.tile([1, 2, 3], 4000), "night": night})
    table = table.with_columns(click=random.random(len(lists)) < np.where(night, 0.02, 0.1))
    model = clickrank.fit(table, ranker=ranker, debias="none", **options)
    np.testing.assert_allclose(model.click_rate(pl.DataFrame({"night": [0, 1]}), 2), [0.1, 0.02], rtol=0.3)


@pytest.mark.parametrize("debias", ["offset", "ips"])
@pytest.mark.parametrize(
    ("ranker", "options"), [*RANKERS, *((name, {}) for name in ("gbrank", "xgboost", "logistic", "ftrl", "ffm"))]
)
def test_a_correction_finds_the_better_item_that_production_buries(ranker, options, debias):
    """The buried item is twice as attractive, but mostly sits where a fifth of the users look."""
    if ranker == "xgboost":
        pytest.importorskip("xgboost")
    random, count = np.random.default_rng(0), 6000
    shuffled = np.repeat(random.random(count) < 0.2, 2)
    position = np.tile([1, 2], count)
    buried = (position == 2) ^ (shuffled & np.repeat(random.random(count) < 0.5, 2))
    click = random.random(2 * count) < np.where(buried, 0.6, 0.3) * np.where(position == 1, 1, 0.2)
    columns = {"list_id": np.arange(2 * count) // 2, "position": position, "randomized": shuffled, "click": click}
    log = clickrank.read_log(pl.DataFrame({**columns, "buried": buried * 1.0}), features=["buried"])

    def lead(debias):
        return np.diff(clickrank.fit(log, ranker=ranker, debias=debias, **options).predict(np.array([[0.0], [1]])))[0]

    assert lead("none") < 0 < lead(debias)


@pytest.mark.parametrize(
    ("ranker", "feature"),
    [*product(["gbdt", "groves"], [[1.0, 2, 1, 2], [1.0, 1, 1, 1]]), ("gbrank", [1.0, 2, 1, 2])],
)
def test_a_tiny_log_still_gives_a_model(ranker, feature):
    table = pl.DataFrame({"list_id": [1, 1, 2, 2], "position": [1, 2, 1, 2], "click": [1, 0, 0, 0], "x": feature})
    model = clickrank.fit(clickrank.read_log(table, features=["x"]), ranker=ranker)
    assert np.isfinite(model.predict(table)).all()
