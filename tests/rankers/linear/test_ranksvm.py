import numpy as np
import polars as pl
import pytest

import clickrank
from clickrank.rankers.linear import ranksvm

svm = pytest.importorskip("sklearn.svm")

FEATURES = ["f0", "f1", "f2", "f3"]


@pytest.fixture(scope="module")
def table():
    return clickrank.simulate(800, seed=5, length=6, features=4, relevance="linear", shuffled=0.5, eta=1).table


@pytest.mark.parametrize("debias", ["none", "ips"])
@pytest.mark.parametrize("c", [0.05, 10])
def test_it_reaches_the_optimum_of_linear_svc_on_explicit_pairs(table, debias, c):
    """Each click is paired with all other rows of its list, clicked ones too, at a weight of 1 / examination."""
    bias = clickrank.estimate_bias(clickrank.read_log(table), intervals=False)
    examination = bias.table()["examination"].to_numpy() if debias == "ips" else np.ones(6)
    rows = table.filter(pl.col("click").max().over("list_id") > 0).with_row_index()
    pairs = rows.filter(pl.col("click") > 0).join(rows, on="list_id").filter(pl.col("index") != pl.col("index_right"))
    first, second = pairs["index"].to_numpy(), pairs["index_right"].to_numpy()
    weight = c / rows["click"].sum() / examination[pairs["position"].to_numpy() - 1]
    matrix = rows[FEATURES].to_numpy() / rows[FEATURES].to_numpy().std(axis=0)
    differences, sign = matrix[first] - matrix[second], np.resize([1, -1], len(pairs))
    reference = svm.LinearSVC(loss="hinge", fit_intercept=False, tol=1e-6, max_iter=100_000, random_state=0)
    best = reference.fit(differences * sign[:, None], sign, weight).coef_[0]

    model = clickrank.fit(table, ranker="ranksvm", debias=debias, bias=bias, scale="standard", c=c)
    found = model.coefficients().filter(term="number")["coefficient"].to_numpy()

    def objective(weights):
        return weights @ weights / 2 + weight @ np.maximum(1 - differences @ weights, 0)

    assert objective(found) == pytest.approx(objective(best), rel=1e-3)
    np.testing.assert_allclose(found, best, atol=0.02)


def test_the_parts_of_a_long_list_stand_for_all_its_pairs(monkeypatch):
    random = np.random.default_rng(0)
    matrix = random.normal(size=(3000, 2))
    label = matrix @ [1, 0.5] + random.normal(size=3000) > 1
    table = pl.DataFrame(matrix).with_columns(list_id=np.arange(3000) // 1000, label=label * 1)
    whole = clickrank.fit(table, ranker="ranksvm", c=0.001).predict(table)
    monkeypatch.setattr(ranksvm, "LONGEST_LIST", 100)
    np.testing.assert_allclose(clickrank.fit(table, ranker="ranksvm", c=0.001).predict(table), whole, atol=0.06)


def test_the_c_that_was_chosen_gives_the_same_model(table):
    model = clickrank.fit(table, ranker="ranksvm")
    c = float(model.training.notes[0].rpartition("=")[2].rstrip("."))
    np.testing.assert_allclose(
        clickrank.fit(table, ranker="ranksvm", c=c).predict(table), model.predict(table), atol=0.02
    )
