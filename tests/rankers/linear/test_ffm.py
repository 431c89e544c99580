from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import clickrank
from clickrank.rankers.linear.factors import LANES, Factors, Learner
from clickrank.rankers.linear.feedback import Feedback


def test_one_step_on_one_pair():
    vectors = np.zeros((2, 1, 2, LANES), np.float32)
    vectors[0, 0, 1, :2], vectors[1, 0, 0, :2] = (0.1, 0.2), (0.3, 0.4)
    factors, tokens = Factors(np.zeros(2, np.float32), vectors), np.array([[0, 1]], np.int32)
    assert factors.scores(tokens)[0] == pytest.approx(0.11 / 2)  # a row of unit length has two values of 1 / sqrt(2)
    learner = Learner(factors, learning_rate=0.2, l2=0)
    learner.rule[0] = 1  # as if both values were 1
    learner.learn(tokens, Feedback(np.arange(1), *np.array([[1], [0], [0]], np.float32)), np.arange(1))
    np.testing.assert_allclose(vectors[0, 0, 1, :2], [0.1281, 0.2371], atol=1e-4)


@pytest.mark.parametrize("blocks", [1, 2])
def test_the_score_is_the_sum_over_pairs_of_fields(blocks):
    random = np.random.default_rng(0)
    biases, vectors = random.random(30, np.float32), random.random((30, blocks, 5, LANES), np.float32) - 0.5
    tokens = random.integers(0, 30, (20, 5), np.int32)
    pairs = sum((vectors[tokens[:, a], :, b] * vectors[tokens[:, b], :, a]) for a, b in combinations(range(5), 2))
    expected = biases[tokens].sum(axis=1) + pairs.sum(axis=(1, 2)) / 5
    np.testing.assert_allclose(Factors(biases, vectors).scores(tokens), expected, rtol=1e-5)


def tastes(strength, rows=20_000):
    """A log, and the true logits: the product of a visitor's and a film's factors."""
    random = np.random.default_rng(0)
    visitor, film = random.integers(0, 20, (2, rows))
    logit = strength * (random.normal(size=(20, 2))[visitor] * random.normal(size=(20, 2))[film]).sum(axis=1) - 1
    texts = {"visitor": np.char.add("v", visitor.astype(str)), "film": np.char.add("f", film.astype(str))}
    roles = {"list_id": np.arange(rows) // 5, "position": np.arange(rows) % 5 + 1}
    return pl.DataFrame(texts | roles).with_columns(click=random.random(rows) < expit(logit)), logit


@pytest.mark.parametrize("sampled_from", [1, 10**9])
def test_it_learns_interactions_that_the_logistic_ranker_cannot(monkeypatch, sampled_from):
    monkeypatch.setattr("clickrank.rankers.linear.ffm.ROWS_WORTH_SAMPLING", sampled_from)
    table, logit = tastes(1)
    ffm, logistic = (
        clickrank.fit(table, ranker=ranker, debias="none").predict(table) for ranker in ("ffm", "logistic")
    )
    assert np.corrcoef(ffm, logit)[0, 1] > 0.95
    assert expit(ffm).mean() == pytest.approx(table["click"].mean(), rel=0.05)
    assert np.corrcoef(logistic, logit)[0, 1] < 0.6


def test_without_interactions_it_stops_at_the_logistic_ranker():
    table, _ = tastes(0)
    ffm, logistic = (clickrank.fit(table, ranker=ranker, debias="none") for ranker in ("ffm", "logistic"))
    assert "epochs=0" in ffm.training.notes[0]
    np.testing.assert_array_equal(ffm.predict(table), logistic.predict(table))
