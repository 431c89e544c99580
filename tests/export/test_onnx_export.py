import json

import numpy as np
import polars as pl
import pytest

import clickrank
from clickrank.errors import InputError

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

NETWORK = {"epochs": 2, "hidden": (16, 8)}
RANKERS = {
    "trees": {"trees": 15},
    "logistic": {"ranker": "logistic"},
    "ranksvm": {"ranker": "ranksvm"},
    "ftrl": {"ranker": "ftrl"},
    "ftrl with crosses": {"ranker": "ftrl", "crosses": [("c0", "c1"), ("f0", "c0"), ("f1", "f3")], "l1": 0.01},
    "ffm": {"ranker": "ffm", "epochs": 3, "factors": 6},
    "mlp for clicks": {"ranker": "mlp", "objective": "click", **NETWORK},
    "mlp with experts": {"ranker": "mlp", "experts": 3, "objective": "revenue", **NETWORK},
    "mlp with the position": {"ranker": "mlp", "debias": "position-feature", **NETWORK},
    "pal": {"ranker": "mlp", "debias": "pal", **NETWORK},
    "ranknet": {"ranker": "ranknet", **NETWORK},
    "dpin": {"ranker": "dpin", **NETWORK},
}


@pytest.fixture(scope="module")
def table():
    options = {"features": 4, "categorical": 2, "missing": 0.1, "purchases": True, "visitors": 50, "days": 3}
    table = clickrank.simulate(lists=600, length=8, seed=3, **options).table
    return table.with_columns(pl.selectors.float().cast(pl.Float32))


def fit(log, options):
    if "hidden" in options or "tower" in options:
        pytest.importorskip("torch")
    return clickrank.fit(log, **options)


def assert_parity(model, table, path):
    """The matrix is made from the feature list alone, as a user would make it."""
    exported = model.export(path, to="onnx")
    listing = json.loads(exported.feature_list.read_text())["features"]
    assert [entry["name"] for entry in listing] == model.features
    table = table.with_columns(
        pl.when(pl.int_range(pl.len()) % 11 == 0).then(pl.lit("new")).otherwise("c1").alias("c1")
    )
    columns = [
        [entry["codes"].get(text) for text in table[entry["name"]]] if "codes" in entry else table[entry["name"]]
        for entry in listing
    ]
    matrix = np.array([list(column) for column in columns], np.float32).T
    session = onnxruntime.InferenceSession(path)
    (scores,) = session.run(None, {"features": matrix})
    assert scores.std() > 1e-3
    np.testing.assert_allclose(scores, model.predict(table), rtol=0, atol=2e-5)
    assert session.run(None, {"features": matrix[:1]})[0].shape == (1,)
    return exported


@pytest.mark.parametrize("name", RANKERS)
def test_every_kind_of_model_scores_the_same_in_the_runtime(table, tmp_path, name):
    exported = assert_parity(fit(table, RANKERS[name]), table, tmp_path / "model.onnx")
    assert any("position-free" in note for note in exported.notes) == (name == "dpin")


@pytest.mark.parametrize("features", [["f0", "f1"], ["c0", "c1"], ["f0"]])
@pytest.mark.parametrize("name", ["trees", "logistic", "ffm", "mlp for clicks"])
def test_features_of_one_kind(table, tmp_path, name, features):
    model = fit(clickrank.read_log(table, features=features), RANKERS[name])
    assert_parity(model, table, tmp_path / "model.onnx")


def test_a_tower_of_the_users_own_is_part_of_the_graph(table, tmp_path):
    nn = pytest.importorskip("torch").nn
    options = {
        "ranker": "mlp",
        "epochs": 2,
        "tower": lambda n: nn.Sequential(nn.Linear(n, 8), nn.LayerNorm(8), nn.GELU()),
    }
    assert_parity(fit(table, options), table, tmp_path / "model.onnx")


def test_the_reference_implementation_agrees(table, tmp_path):
    from onnx.reference import ReferenceEvaluator

    model = fit(table, RANKERS["ffm"])
    model.export(tmp_path / "model.onnx", to="onnx")
    evaluator = ReferenceEvaluator(onnx.load(tmp_path / "model.onnx"))
    (scores,) = evaluator.run(None, {"features": model.matrix(table[:200]).astype(np.float32)})
    np.testing.assert_allclose(scores, model.predict(table[:200]), rtol=0, atol=2e-5)


@pytest.mark.parametrize("engine", ["lightgbm", "elasticsearch", "opensearch", "solr", "vespa"])
def test_engines_for_trees_refuse_other_models_with_the_remedy(table, tmp_path, engine):
    with pytest.raises(InputError, match="to='onnx'"):
        fit(table, RANKERS["logistic"]).export(tmp_path / "model", to=engine)
    assert not list(tmp_path.iterdir())


def test_the_feature_list_explains_lists_and_rates(table, tmp_path):
    table = table.with_columns(
        tags=pl.concat_list("c0", pl.when(pl.col("f1") > 0).then(pl.lit("a b"))).list.drop_nulls()
    )
    model = clickrank.fit(table, trees=10, rates=[("c1",)])
    exported = model.export(tmp_path / "model.onnx", to="onnx")
    listing, matrix = json.loads(exported.feature_list.read_text())["features"], model.matrix(table)
    assert len(listing) == matrix.shape[1]
    (flag,) = [at for at, entry in enumerate(listing) if entry.get("member") == "a b"]
    assert matrix[:, flag].tolist() == table[listing[flag]["list"]].list.contains("a b").to_list()
    assert any("c1_click_rate" in note for note in exported.notes)
