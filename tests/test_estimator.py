import pickle

import numpy as np
import polars as pl
import pytest

import clickrank

sklearn = pytest.importorskip("sklearn")

from sklearn.exceptions import NotFittedError  # noqa: E402
from sklearn.model_selection import GridSearchCV, GroupKFold  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.preprocessing import StandardScaler  # noqa: E402

from clickrank.estimator import ClickRanker  # noqa: E402

FEATURES = ["f0", "f1", "f2", "f3"]


@pytest.fixture(scope="module")
def table():
    return clickrank.simulate(3000, seed=4, length=10, features=4, relevance="linear", skill=0.2, shuffled=0.2).table


def test_it_is_fit_under_another_name_and_survives_clone_and_pickle(table):
    renamed = table.rename({"list_id": "search"}).to_pandas()
    ranker = ClickRanker("gbrank", trees=3, options={"tau": 1}, read={"list_id": "search"})
    copy = pickle.loads(pickle.dumps(sklearn.clone(ranker).fit(renamed)))
    expected = clickrank.fit(table, ranker="gbrank", trees=3, tau=1).predict(table)
    np.testing.assert_array_equal(copy.predict(renamed), expected)
    with pytest.raises(NotFittedError):
        ranker.predict(renamed)


@pytest.mark.parametrize("convert", [lambda table: table, pl.DataFrame.to_pandas])
def test_a_grouped_search_prefers_the_correction(table, convert):
    search = GridSearchCV(ClickRanker(trees=0), {"debias": ["none", "offset"]}, cv=GroupKFold(2), error_score="raise")
    search.fit(convert(table.drop("click")), table["click"].to_numpy(), groups=table["list_id"].to_numpy())
    assert search.best_params_ == {"debias": "offset"}


def test_a_search_over_a_pipeline_routes_the_roles(table):
    matrix, roles = table[FEATURES].to_numpy(), {role: table[role].to_numpy() for role in ("list_id", "position")}
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(
            make_pipeline(StandardScaler(), ClickRanker(trees=2)),
            {"clickranker__leaves": [2, 4]},
            cv=GroupKFold(2),
            error_score="raise",
        ).fit(matrix, table["click"].to_numpy(), groups=roles["list_id"], **roles)
    direct = clickrank.fit(table.select(*FEATURES, *roles, "click"), trees=2).predict(table)
    assert np.corrcoef(search.predict(matrix), direct)[0, 1] > 0.99


def test_the_score_weighs_each_click_by_its_slot(table):
    bias = clickrank.estimate_bias(clickrank.read_log(table), intervals=False)
    ranker = ClickRanker(trees=0, bias=bias).fit(table)
    rows = table.head(20).with_columns(click=pl.int_range(20).is_in([0, 14]))
    scores = ranker.predict(rows)
    ranks = 1 + (scores[:10] > scores[0]).sum(), 1 + (scores[10:] > scores[14]).sum()
    weights = 1 / bias.table()["examination"].to_numpy()[[0, 4]]
    expected = np.average(1 / np.log2(1 + np.array(ranks)), weights=weights)
    assert ranker.score(rows.reverse()) == pytest.approx(expected)


def test_without_positions_y_is_grades(table):
    matrix, lists = table[FEATURES].to_numpy(), table["list_id"].to_numpy()
    grades = (matrix[:, 1] > 0) * 1 + (matrix[:, 1] > 1)
    ranker = ClickRanker(trees=2).fit(matrix, grades, list_id=lists)
    assert ranker.score(matrix, grades, list_id=lists) > 0.98
    with pytest.raises(clickrank.InputError, match="3 columns"):
        ranker.predict(matrix[:, :3])
    with pytest.raises(clickrank.InputError, match="30,000 rows"):
        ranker.fit(matrix, grades[:5], list_id=lists)


def test_without_lists_the_score_is_the_auc_within_positions(table):
    rows = table.select(*FEATURES, "position", "click")
    ranker = ClickRanker("gbdt", trees=0).fit(rows)
    expected = clickrank.metrics.position_auc(rows["click"], ranker.predict(rows), rows["position"])
    assert ranker.score(rows) == pytest.approx(float(expected))
