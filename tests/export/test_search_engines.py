"""Each format is read here one row and one node at a time, as its engine does, with none of the exporter's code."""

import json
import math
import re
from dataclasses import replace

import lightgbm
import numpy as np
import pytest

import clickrank
from clickrank.errors import InputError
from clickrank.export import export, ltr_plugin, solr, thresholds, vespa
from clickrank.trees.forest import Forest
from clickrank.trees.lightgbm_text import parse_trees
from clickrank.trees.steps import category_tree, step_tree

f32 = np.float32
NAMES = ["price", "brand", "tiny", "shop id"]
CATEGORIES = {"brand": ("acme", "北京", 'a "quoted"\\', "x||y", "007"), "shop id": tuple(map(str, range(100, 140)))}
# What each release reads for a feature without a value, and whether it follows a split's missing branch.
RELEASES = [
    ("elasticsearch", "7.17", 0, False),
    ("elasticsearch", "8.11.3", 0, False),
    ("elasticsearch", "8.11.4", math.nan, True),
    ("elasticsearch", None, math.nan, True),
    ("opensearch", "2.19.1", 0, False),
    ("opensearch", "3.1", 0, False),
    ("opensearch", "3.2", math.nan, False),
    ("opensearch", "3.7.0", math.nan, False),
    ("opensearch", "3.8", math.nan, True),
]


@pytest.fixture(scope="module")
def forest():
    random = np.random.default_rng(0)
    rows = random.normal(size=(3000, 4)).round(1) * [40, 1, 1e-7, 1]
    rows[:, 1], rows[:, 3] = random.integers(5, size=3000), random.integers(40, size=3000)
    rows[random.random(rows.shape) < 0.1] = np.nan
    label = np.sin(np.nan_to_num(rows * [0.05, 1, 1e7, 1], nan=2)).prod(axis=1) - 1
    data = lightgbm.Dataset(rows, label, categorical_feature=[1, 3])
    options = {"verbose": -1, "num_threads": 1, "min_data_per_group": 5, "learning_rate": 0.5, "num_leaves": 15}
    steps = [
        step_tree(0, [-1, -1e-35, 0, 0.1, 1 + 1e-9, 2**24 + 1], np.arange(7) / 3, missing=-2, gain=1),
        category_tree(3, [[0, 39], [], range(2, 38, 2)], [1, 2, 3], other=0.25, gain=1),
        category_tree(1, [], [], other=0.125, gain=0),
    ]
    return Forest([*steps, *parse_trees(lightgbm.train(options, data, 8).model_to_string())], 4)


def boundary_rows(forest, dtype):
    random, columns = np.random.default_rng(1), []
    for feature, name in enumerate(NAMES):
        edges = forest.nodes.threshold[forest.nodes.feature == feature]
        edges = edges[(np.abs(edges) < 1e30) & (np.abs(edges) > 1e-30)].astype(dtype)
        beside = [np.nextafter(edges, dtype(side)) for side in (-np.inf, np.inf)]
        values = np.arange(len(CATEGORIES[name])) if name in CATEGORIES else np.r_[edges, *beside, 0, 0, 1e-9, -1e-9]
        columns.append(np.where(random.random(500) < 0.15, np.nan, random.choice(values, 500).astype(dtype)))
    return np.column_stack(columns).astype(np.float64)


def documents(rows, names=NAMES, categories=CATEGORIES):
    """What the index holds: numbers and texts, without the missing ones."""
    for row in rows.tolist():
        pairs = [(name, value) for name, value in zip(names, row, strict=True) if not math.isnan(value)]
        yield {name: categories[name][int(value)] if name in categories else value for name, value in pairs}


def feature_value(entry, document, missing):
    value = document.get(entry["source"])
    if "any_of" in entry:
        return f32(value in entry["any_of"])
    if value is None:
        return f32(entry.get("if_missing", missing))
    return f32(entry["codes"][value] if "codes" in entry else value)


def written(forest, tmp_path, to, names=NAMES, categories=CATEGORIES, **options):
    exported = export(forest, names, categories, tmp_path / "shop.json", to, **options)
    return json.loads(exported.path.read_text()), json.loads(exported.feature_list.read_text())


def plugin_scores(body, listing, documents, missing, follows_missing):
    assert body["model"]["model"]["type"] == "model/xgboost+json"
    trees, scores = json.loads(body["model"]["model"]["definition"]), []
    for document in documents:
        values = {entry["name"]: feature_value(entry, document, missing) for entry in listing["features"]}
        total = f32(0)
        for node in trees:
            while "leaf" not in node:
                assert set(node) == {"nodeid", "depth", "split", "split_condition", "yes", "no", "missing", "children"}
                assert [child["nodeid"] for child in node["children"]] == [node["yes"], node["no"]]
                if follows_missing and np.isnan(values[node["split"]]):
                    node = node["children"][node["missing"] != node["yes"]]
                else:
                    node = node["children"][not f32(node["split_condition"]) > values[node["split"]]]
            total += f32(node["leaf"])
        scores.append(total)
    return np.array(scores, np.float64)


def solr_scores(model, listing, documents):
    defaults = {entry["name"]: float(entry["defaultValue"]) for entry in listing["features"]}
    branches, scores = not model["params"].get("isNullSameAsZero", True), []
    for document in documents:
        values = {e["name"]: feature_value(e, document, defaults[e["name"]]) for e in listing["features"]}
        for feature in model["features"]:
            norm = feature.get("norm", {"params": {"avg": "0", "std": "1"}})["params"]
            with np.errstate(over="ignore"):
                values[feature["name"]] = (values[feature["name"]] - f32(norm["avg"])) / f32(norm["std"])
        total = f32(0)
        for tree in model["params"]["trees"]:
            node = tree["root"]
            while "feature" in node:
                assert ("missing" in node) == branches
                if branches and np.isnan(values[node["feature"]]):
                    node = node[node["missing"]]
                else:
                    node = node["left" if values[node["feature"]] <= f32(node["threshold"]) + f32(1e-6) else "right"]
            total += f32(tree["weight"]) * f32(node["value"])
        scores.append(total)
    return np.array(scores, np.float64)


def vespa_scores(dump, listing, documents):
    """The importer writes one expression, which is Python too once its `if` is a function."""
    tested = sorted(set(map(int, re.findall(r'(\d+), "threshold": "', json.dumps(dump)))))
    tables = dict(zip(tested, dump["pandas_categorical"], strict=True))

    def expression(node):
        if "left_child" not in node:
            return repr(node["leaf_value"])
        name, threshold = dump["feature_names"][node["split_feature"]], node["threshold"]
        if node["decision_type"] == "==":
            strings = ",".join(f'"{tables[node["split_feature"]][int(code)]}"' for code in threshold.split("||"))
            test = f"{name} in [{strings}]"
        else:
            test = f"not ({name} >= {threshold})" if node["default_left"] else f"{name} < {threshold}"
        return f"either({test}, {expression(node['left_child'])}, {expression(node['right_child'])})"

    program = compile(" + ".join(expression(tree["tree_structure"]) for tree in dump["tree_info"]), "", "eval")
    scores = []
    for document in documents:
        values = {"either": lambda test, left, right: left if test else right}
        for entry in listing["features"]:
            value = document.get(entry["source"], math.nan)
            values[entry["name"]] = entry["strings"].get(value, "") if "strings" in entry else value
        scores.append(eval(program, values))
    return np.array(scores)


@pytest.mark.parametrize(("engine", "version", "missing", "follows_missing"), RELEASES)
def test_each_release_of_the_plugins_scores_the_same(forest, tmp_path, engine, version, missing, follows_missing):
    body, listing = written(forest, tmp_path, engine, version=version)
    rows = boundary_rows(forest, f32)
    scores = plugin_scores(body, listing, documents(rows), missing, follows_missing)
    assert body["model"]["name"] == "shop"
    assert forest.predict(rows).min() < 0 <= scores.min()
    np.testing.assert_allclose(scores - listing["offset"], forest.predict(rows), rtol=0, atol=1e-5)
    assert any("if_missing" in entry for entry in listing["features"]) != follows_missing


@pytest.mark.parametrize("version", ["8.11", "9.1", "9.2", None])
def test_solr_scores_the_same_in_spite_of_its_slack(forest, tmp_path, version):
    model, listing = written(forest, tmp_path, "solr", version=version, name="ranker")
    rows = boundary_rows(forest, f32)
    assert model["name"] == "ranker"
    assert ("isNullSameAsZero" in model["params"]) == (version in ("9.2", None))
    np.testing.assert_allclose(solr_scores(model, listing, documents(rows)), forest.predict(rows), rtol=0, atol=1e-5)


def test_vespa_scores_the_same_on_a_threshold(forest, tmp_path):
    dump, listing = written(forest, tmp_path, "vespa")
    rows = boundary_rows(forest, np.float64)
    assert dump["feature_names"] == ["price", "brand", "tiny", "shop_id"]
    np.testing.assert_allclose(vespa_scores(dump, listing, documents(rows)), forest.predict(rows), rtol=0, atol=1e-12)


def test_onnx_scores_the_same_on_a_threshold(forest, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    export(forest, NAMES, CATEGORIES, tmp_path / "shop.onnx", "onnx")
    rows = boundary_rows(forest, f32)
    (scores,) = runtime.InferenceSession(tmp_path / "shop.onnx").run(None, {"features": rows.astype(f32)})
    np.testing.assert_allclose(scores, forest.predict(rows), rtol=0, atol=1e-5)


def test_xgboost_dumps_the_exported_trees_as_they_were_written(tmp_path):
    xgboost = pytest.importorskip("xgboost")
    from clickrank.export.xgboost_dump import score_dump

    random = np.random.default_rng(0)
    rows = np.where(random.random((500, 2)) < 0.1, np.nan, random.normal(size=(500, 2))).astype(f32)
    data = xgboost.DMatrix(rows, np.nan_to_num(rows, nan=1).prod(axis=1), feature_names=["a", "b"])
    booster = xgboost.train({"base_score": 0, "nthread": 1}, data, 5)
    dump = [json.loads(tree) for tree in booster.get_dump(dump_format="json")]
    np.testing.assert_allclose(score_dump(dump, {"a": rows[:, 0], "b": rows[:, 1]}), booster.predict(data), atol=1e-6)

    body, _ = written(Forest([step_tree(0, [0], [1, 2], 3, 1)], 1), tmp_path, "opensearch", ["a"], {})
    assert json.loads(body["model"]["model"]["definition"])[0].keys() == dump[0].keys()


def test_a_fitted_model_with_many_categories_scores_the_same_everywhere(tmp_path):
    table = clickrank.simulate(lists=1500, features=4, categorical=3, missing=0.1, seed=2).table
    model = clickrank.fit(table, trees=30)
    rows = model.matrix(table[:150]).astype(f32).astype(np.float64)
    described = model.encoder.names, model.categories
    held, expected = list(documents(rows, *described)), model.scorer.predict(rows)

    body, listing = written(model.scorer, tmp_path, "opensearch", *described, version="2.19")
    np.testing.assert_allclose(plugin_scores(body, listing, held, 0, False) - listing["offset"], expected, atol=2e-5)
    np.testing.assert_allclose(
        solr_scores(*written(model.scorer, tmp_path, "solr", *described), held), expected, atol=1e-5
    )
    np.testing.assert_allclose(vespa_scores(*written(model.scorer, tmp_path, "vespa", *described), held), expected)


def test_sets_that_would_swell_the_trees_become_features(forest, tmp_path, monkeypatch):
    monkeypatch.setattr(thresholds, "LEAVES_IN_ALL", 0)
    monkeypatch.setattr(thresholds, "LEAST_GROWTH", 1)
    body, listing = written(forest, tmp_path, "elasticsearch")
    rows = boundary_rows(forest, f32)
    assert any("any_of" in entry for entry in listing["features"])
    scores = plugin_scores(body, listing, documents(rows), math.nan, True)
    np.testing.assert_allclose(scores - listing["offset"], forest.predict(rows), rtol=0, atol=1e-5)
    test_onnx_scores_the_same_on_a_threshold(forest, tmp_path)


@pytest.mark.parametrize(("engine", "version", "missing", "follows_missing"), [RELEASES[0], RELEASES[-1]])
def test_missing_as_zero(forest, tmp_path, engine, version, missing, follows_missing):
    body, listing = written(forest, tmp_path, engine, version=version, missing_as_zero=True)
    rows = boundary_rows(forest, f32)
    scores = plugin_scores(body, listing, documents(rows), missing, follows_missing)
    rows[:, [0, 2]] = np.nan_to_num(rows[:, [0, 2]])
    np.testing.assert_allclose(scores - listing["offset"], forest.predict(rows), rtol=0, atol=1e-5)
    assert [entry["name"] for entry in listing["features"]] == NAMES


@pytest.mark.parametrize("engine", ["elasticsearch", "solr", "vespa", "onnx"])
def test_a_forest_without_trees(tmp_path, engine):
    assert export(Forest([], 4), NAMES, CATEGORIES, tmp_path / "empty", engine).path.stat().st_size


def test_thresholds_that_float32_cannot_tell_apart_are_named(tmp_path):
    forest = Forest([step_tree(0, [1_700_000_001, 1_700_000_002], [1, 2, 3], 0, 1)], 1)
    _, listing = written(forest, tmp_path, "solr", ["listed_at"], {})
    assert any("coarser" in note and "listed_at" in note for note in listing["notes"])


@pytest.mark.parametrize(
    ("engine", "module", "name", "spoilt"),
    [
        ("opensearch", thresholds, "rounded_down", lambda edges: np.clip(edges, -3e38, 3e38).astype(f32)),
        ("opensearch", thresholds._Conversion, "_stand_in", lambda *_: 0.0),
        ("opensearch", ltr_plugin, "_offset", lambda forest: 0.0),
        ("solr", solr, "_scaled", lambda name, edges: solr._Scaled(name, 1.0, {t: solr._text(t) for t in edges})),
        ("vespa", vespa, "_node", lambda t, n, real=vespa._node: real(replace(t, missing_left=t.feature < 0), n)),
    ],
)
def test_the_usual_faults_of_an_exporter_are_caught(forest, tmp_path, monkeypatch, engine, module, name, spoilt):
    monkeypatch.setattr(module, name, spoilt)
    with pytest.raises(InputError, match="nothing was written"):
        export(forest, NAMES, CATEGORIES, tmp_path / "shop", engine, version="3.3" if engine == "opensearch" else None)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("engine", "options", "message"),
    [
        ("elasticsearch", {"version": "8.11"}, "in full"),
        ("elasticsearch", {"version": "1.5.9"}, "of Elasticsearch itself"),
        ("opensearch", {"version": 3.1}, "as text"),
        ("vespa", {"version": "8"}, "does not apply to vespa"),
    ],
)
def test_a_version_that_does_not_settle_the_rules_is_refused(forest, tmp_path, engine, options, message):
    with pytest.raises(InputError, match=message):
        export(forest, NAMES, CATEGORIES, tmp_path / "shop", engine, **options)
