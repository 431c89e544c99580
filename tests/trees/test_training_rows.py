import numpy as np
import polars as pl
import pytest

import clickrank
from clickrank.trees import examples as module
from clickrank.trees.additive import LinearTerms, Start, fit_start
from clickrank.trees.bins import NUMERIC_BINS, bin_features
from clickrank.trees.examples import Examples, fold, sample
from clickrank.trees.forest import Forest
from clickrank.trees.softmax import Softmax
from clickrank.trees.translate import with_feature_fixed


def poisson_log(rate_of, lists=12_000, seed=0):
    """Ten slots examined as 1 / position, with items in random order."""
    rng = np.random.default_rng(seed)
    position = np.tile(np.arange(1, 11), lists)
    table = pl.DataFrame(rng.normal(size=(len(position), 4)), ["a", "b", "c", "d"]).with_columns(
        list_id=np.repeat(np.arange(lists), 10),
        position=position,
        kind=pl.Series(rng.choice(list("xyz"), len(position))),
    )
    truth = table.select(rate_of).to_series().to_numpy()
    return clickrank.read_log(table.with_columns(click=rng.random(len(truth)) < 0.15 * np.exp(truth) / position)), truth


def start_of(log):
    examples = sample(log, log.click * 1.0, 1 / np.arange(1, 11), seed=0)
    binned = bin_features(log, examples.rows)
    start = fit_start(binned, examples, log)
    forest = Forest(start.trees(binned, *Softmax(examples).derivatives(start.scores)), len(binned.scales))
    return examples, start, forest


def test_softmax_by_arithmetic():
    ones = np.ones(2)
    loss = Softmax(Examples(np.arange(2), np.array([0, 2]), np.array([0.0, 1]), np.array([1, 0.5]), ones, ones))
    scores = np.array([0, np.log(6)])  # shares 1 : 3
    assert loss.value(scores) == pytest.approx(-np.log(3 / 4))
    assert np.array(loss.derivatives(scores)) == pytest.approx(np.array([[1 / 4, -1 / 4], [3 / 16, 3 / 16]]))


def test_the_start_recovers_a_line_a_bend_a_category_and_a_pair():
    a, b, c = (pl.col(name).clip(-2, 2) for name in "abc")
    log, truth = poisson_log(0.3 * a - 0.3 * b.abs() + 0.25 * a * c + 0.4 * (pl.col("kind") == "x") - 0.3)
    examples, start, forest = start_of(log)
    assert (0, 2) in start.tables
    assert start.dispersion == pytest.approx(1, abs=0.5)
    assert np.std(forest.predict(log.matrix()) - truth) < 0.3 * truth.std()
    assert forest.predict(log.matrix(examples.rows)) == pytest.approx(start.scores, abs=0.006)
    assert forest.importance().argmin() == 3


def test_the_start_finds_nothing_in_noise():
    log, _ = poisson_log(0 * pl.col("a"))
    assert start_of(log)[2].predict(log.matrix()).std() < 0.06


def test_sampling_keeps_every_click_and_the_fit(monkeypatch):
    log, truth = poisson_log(0.4 * pl.col("a") - 1.5, lists=40_000)
    whole = sample(log, log.click * 1.0, 1 / np.arange(1, 11), seed=0)
    monkeypatch.setattr(module, "ROWS_WORTH_SAMPLING", 1000)
    examples, _, forest = start_of(log)
    assert len(examples.rows) < 0.5 * len(whole.rows)
    assert examples.target.sum() > 0.95 * log.click.sum()  # a click that is left alone in its list compares nothing
    assert np.polyfit(truth, forest.predict(log.matrix()), 1)[0] == pytest.approx(1, abs=0.15)


def test_folding_adds_up_clicks_and_exposure_as_a_group_by_does():
    simulation = clickrank.simulate(600, queries=20, length=6, features=3, pinned=[2])
    log = simulation.log
    folded = fold(log, log.click * 1.0, 1 / np.arange(1, 7))
    expected = (
        simulation.table.filter(~pl.col("pinned").cast(bool))
        .group_by("item_id")
        .agg(pl.col("click").sum(), exposure=(1 / pl.col("position")).sum())
        .sort("item_id")
    )
    order = np.argsort(simulation.table["item_id"].to_numpy()[folded.rows])
    assert folded.target[order].tolist() == expected["click"].to_list()
    assert folded.exposure[order] == pytest.approx(expected["exposure"].to_numpy())


def test_rows_that_do_not_repeat_are_not_folded():
    table = clickrank.simulate(600, queries=20, length=6, features=3).table
    log = clickrank.read_log(table.with_columns(pl.col("f0") + np.random.default_rng(0).random(table.height)))
    assert fold(log, log.click * 1.0, np.ones(6)) is None


def test_codes_agree_with_a_search_of_the_edges():
    rng = np.random.default_rng(0)
    values = np.where(rng.random(5000) < 0.9, 0, rng.lognormal(size=5000))
    values[:3] = np.nan, np.inf, -np.inf
    table = pl.DataFrame({"list_id": np.arange(5000) // 5, "label": rng.integers(3, size=5000), "x": values})
    log = clickrank.read_log(table)
    binned, column = bin_features(log, np.arange(5000)), log.matrix()[:, 0]
    edges = binned.scales[0].edges
    assert NUMERIC_BINS // 2 < len(edges) < NUMERIC_BINS  # the zeros do not use up the bins
    assert (binned.codes[0] == np.where(np.isnan(column), 0, np.searchsorted(edges, column) + 1)).all()


def test_fixing_a_feature_gives_the_scores_of_rows_that_have_that_value():
    log = clickrank.simulate(1500, features=4, categorical=1, missing=0.1).log
    forest, matrix = clickrank.fit(log, trees=5).scorer, log.matrix().copy()
    fixed = Forest([with_feature_fixed(tree, 1, 0.3) for tree in forest.trees], 5).predict(matrix)
    matrix[:, 1] = 0.3
    assert fixed == pytest.approx(forest.predict(matrix))


def test_features_that_are_missing_together_share_one_term():
    table = clickrank.simulate(200, features=4).table
    gaps = {"f0": 3, "f1": 3, "f2": 5}
    log = clickrank.read_log(
        table.with_columns(pl.when(pl.col("item_id") % every > 0).then(name) for name, every in gaps.items())
    )
    binned = bin_features(log, np.arange(log.n_rows))
    terms = LinearTerms(binned)
    design, coefficients = terms.design(binned), np.arange(1.0, 7)
    assert design.shape[1] == 4 + 2
    start = Start(terms.tables(coefficients), np.zeros(0), 1.0)
    np.testing.assert_allclose(start.score(binned), design @ coefficients, atol=1e-5)
