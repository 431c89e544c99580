import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import clickrank
from clickrank import InputError
from clickrank.metrics import ndcg

xgboost = pytest.importorskip("xgboost")


@pytest.fixture(scope="module")
def world():
    return clickrank.simulate(1000, seed=2, length=8, features=4, categorical=1, missing=0.1, relevance="linear")


def fit(log, **options):
    return clickrank.fit(log, ranker="xgboost", debias="none", **{"threads": 1} | options)


@pytest.mark.parametrize("loss", ["pointwise", "lambda"])
@pytest.mark.parametrize("booster", ["gbtree", "dart", "gblinear"])
def test_each_booster_learns_by_itself(world, booster, loss):
    model, unseen = fit(world.log, booster=booster, loss=loss, start=False), world.unseen(300)
    quality = [
        float(ndcg(unseen["grade"], s, unseen["list_id"])) for s in (model.predict(unseen), unseen["production"])
    ]
    assert quality[0] > quality[1]


def test_without_the_start_it_is_xgboost_on_the_poisson_gradient(world):
    parameters = {"eta": 0.3, "max_depth": 3, "reg_lambda": 2, "min_child_weight": 4, "gamma": 0.5, "max_bin": 100}
    matrix, click = world.log.matrix(), world.log.click

    def derivatives(scores, _):
        share = np.exp(scores) / np.exp(scores).sum()
        return click.sum() * share - click, click.sum() * share * (1 - share)

    data = xgboost.DMatrix(matrix[:, :4])
    expected = xgboost.train({"base_score": 0, "nthread": 1, **parameters}, data, 5, obj=derivatives).predict(data)
    log = clickrank.read_log(world.table, ignore=["c0"])
    found = fit(log, start=False, trees=5, **parameters).predict(matrix[:, :4])
    # The rows come in another order, which moves the edges of XGBoost's bins a little.
    assert np.corrcoef(found, expected)[0, 1] > 0.99
    assert found.std() == pytest.approx(expected.std(), rel=0.02)


def test_parameters_reach_xgboost(world):
    forest = fit(world.log, start=False, trees=3, max_depth=1, num_parallel_tree=2).scorer
    assert [len(tree.feature) for tree in forest.trees] == [1] * 6


@pytest.mark.parametrize("sign", [1, -1])
def test_monotone_constraints_hold_for_the_whole_model(world, sign):
    model = fit(world.log, trees=30, eta=0.3, monotone_constraints=[sign] * 4 + [0])
    for feature in range(4):
        rows = np.zeros((50, 5))
        rows[:, feature] = np.linspace(-3, 3, 50)
        assert (sign * np.diff(model.predict(rows)) >= 0).all()


def test_infinite_values_can_be_trained_on(world):
    table = world.table.with_columns(f1=pl.when(pl.col("f1") > 1).then(np.inf).otherwise("f1"))
    assert np.isfinite(fit(table, trees=5).predict(table)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_dept": 3}, "Did you mean 'max_depth'"),
        ({"n_estimators": 3}, "Did you mean 'trees'"),
        ({"rate_drop": 0.1}, "gbtree has no parameter 'rate_drop'"),
        ({"booster": "gblinear", "max_depth": 3}, "gblinear has no parameter 'max_depth'"),
        ({"booster": "gblinear", "leaves": 3}, "grows no trees"),
        ({"booster": "forest"}, "gbtree, dart, gblinear"),
        ({"scale_pos_weight": 10}, "no parameter 'scale_pos_weight' that applies"),
        ({"subsample": 7}, "XGBoost refused.*subsample"),
        ({"max_depth": "deep"}, "XGBoost refused.*max_depth"),
        ({"monotone_constraints": {"f0": 1}}, "one for each feature"),
        ({"eta": 0.1, "learning_rate": 0.2}, "set twice"),
        ({"loss": "hinge"}, "pointwise, lambda"),
        ({"pair_metric": "map"}, "loss='lambda'"),
        ({"start": True, "monotone_constraints": [1, 0, 0, 0, 0]}, "does not go with"),
    ],
)
def test_mistakes_are_refused(world, options, message):
    with pytest.raises(InputError, match=message):
        fit(world.log, trees=2, **options)


def test_the_lambda_gradient_needs_lists(world):
    with pytest.raises(InputError, match="no list_id"):
        fit(world.table.drop("list_id"), loss="lambda")


def test_a_saved_model_scores_where_xgboost_is_not_installed(world, tmp_path):
    model = fit(world.log, trees=5, booster="dart")
    model.save(tmp_path / "m.model")
    script = (
        "import sys; sys.modules['xgboost'] = None; import clickrank, numpy;"
        "print(clickrank.load(sys.argv[1]).predict(numpy.zeros((1, 5)))[0])"
    )
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "m.model"], capture_output=True, check=True)
    assert float(done.stdout) == model.predict(np.zeros((1, 5)))[0]
