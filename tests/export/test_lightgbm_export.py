import subprocess
import sys
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest

from clickrank.errors import InputError
from clickrank.export import export
from clickrank.export import lightgbm as engine
from clickrank.export.check import probe_rows
from clickrank.trees.forest import Forest
from clickrank.trees.lightgbm_text import parse_trees
from clickrank.trees.steps import category_tree, step_tree

NAMES = ["price", "brand", "rating", "shop", "unused"]
CATEGORIES = {
    "shop": tuple(str(number) for number in range(140, 100, -1)),
    "brand": ("acme", "北京", 'a "quoted",\nname', "", "007"),
}


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    rows = random.normal(size=(3000, 5))
    rows[:, 1], rows[:, 3], rows[:, 4] = random.integers(5, size=3000), random.integers(40, size=3000), 1
    rows[:, :4][random.random((3000, 4)) < 0.1] = np.nan
    return rows


@pytest.fixture(scope="module")
def forest(rows):
    data = lightgbm.Dataset(rows, np.sin(np.nan_to_num(rows, nan=2)).sum(axis=1), categorical_feature=[1, 3])
    grown = lightgbm.train({"verbose": -1, "num_threads": 1, "min_data_per_group": 5}, data, 20)
    steps = [
        step_tree(0, [-np.inf, -1e308, -1, 0, 0.1, 1e308], np.arange(7) / 3, missing=-2, gain=7),
        category_tree(3, [[0, 39], [], [31, 32]], [1, 2, 3], other=0.25, gain=3),
        category_tree(1, [], [], other=0.125, gain=0),
    ]
    return Forest([*steps, *parse_trees(grown.model_to_string())], 5)


@pytest.fixture
def load(forest, tmp_path):
    def load(forest=forest, names=NAMES, categories=CATEGORIES):
        export(forest, names, categories, tmp_path / "model.txt")
        return lightgbm.Booster(model_file=tmp_path / "model.txt")

    return load


def assert_same(scores, expected):
    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_matrix_scores_the_same(load, forest, rows, dtype):
    odd = np.repeat([[np.inf], [-np.inf], [0], [-1], [0.1], [1000], [np.nan]], 5, axis=1)
    matrix = np.concatenate([rows, odd]).astype(dtype)
    assert_same(load().predict(matrix), forest.predict(matrix))


@pytest.mark.parametrize("shop_type", [str, int, float])
def test_a_pandas_frame_scores_the_same_however_it_numbers_its_categories(load, forest, rows, shop_type):
    frame = pd.DataFrame(rows, columns=NAMES)
    for name, convert in (("brand", str), ("shop", shop_type)):
        unseen_or_missing = [convert("999"), None]
        values = [
            unseen_or_missing[row % 2] if np.isnan(code) else convert(CATEGORIES[name][int(code)])
            for row, code in enumerate(frame[name])
        ]
        frame[name] = pd.Categorical(values)
    assert_same(load().predict(frame), forest.predict(rows))


def test_lightgbm_can_inspect_the_model(load, forest, rows):
    booster = load()
    np.testing.assert_allclose(booster.feature_importance("gain"), forest.importance(), rtol=1e-5)
    dump = booster.dump_model()
    assert dump["feature_infos"]["brand"]["values"] == [-1, 0, 1, 2, 3, 4]
    root = dump["tree_info"][1]["tree_structure"]
    assert (root["internal_count"], root["internal_value"]) == (4, (1 + 2 + 3 + 0.25) / 4)
    assert_same(booster.predict(rows[:50], pred_contrib=True).sum(axis=1), forest.predict(rows[:50]))
    assert_same(lightgbm.Booster(model_str=booster.model_to_string()).predict(rows), forest.predict(rows))


@pytest.mark.parametrize(
    ("names", "written"),
    [
        (["a b", "a_b", "a:b", "价格", ""], ["a_b_", "a_b", "a_b__", "价格", "_"]),
        (['{"x":[1]}', "a\\", "x\nTree=0", "é\u3000\t", "a\0"], ["__x___1__", "a_", "x_Tree_0", "é__", "a__"]),
    ],
)
def test_awkward_feature_names_are_made_safe(load, names, written):
    booster = load(names=names, categories={})
    assert booster.feature_name() == booster.dump_model()["feature_names"] == written


def test_a_forest_without_trees(load, rows):
    assert load(Forest([], 5)).predict(rows[:3]).tolist() == [0, 0, 0]


def test_thresholds_that_lightgbm_takes_for_zero(load):
    forest = Forest([step_tree(0, [-1e-35, -5e-324, 0, 1e-40, 2e-35], range(6), -1, 1)], 1)
    assert load(forest, ["x"], {}).predict(np.array([[-2e-35], [0], [2e-35], [3e-35]])).tolist() == [0, 2, 4, 5]


def test_probes_lie_at_and_beside_every_threshold(forest):
    probes = probe_rows(forest)
    nodes = forest.nodes
    for feature in (0, 2):
        thresholds = nodes.threshold[nodes.feature == feature]
        for values in (thresholds, np.nextafter(thresholds, np.inf), np.nextafter(thresholds, -np.inf)):
            assert np.isin(values, probes[:, feature]).all()
    assert np.isin(nodes.codes, probes[:, [1, 3]]).all()
    assert np.isnan(probes[:, :4]).any(axis=0).all()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda tree: replace(tree, threshold=np.nextafter(tree.threshold, np.inf)),
        lambda tree: replace(tree, missing_left=~tree.missing_left),
        lambda tree: replace(tree, value=tree.value.astype(np.float32)),
        lambda tree: replace(tree, categories={node: codes[1:] for node, codes in tree.categories.items()}),
    ],
)
def test_an_export_that_scores_differently_is_not_written(forest, tmp_path, monkeypatch, spoil):
    tree_fields = engine._tree_fields
    monkeypatch.setattr(engine, "_tree_fields", lambda tree: tree_fields(spoil(tree)))
    path = tmp_path / "model.txt"
    path.write_text("the old model")
    with pytest.raises(InputError, match="nothing was written"):
        export(forest, NAMES, CATEGORIES, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["the old model"]


def test_an_unknown_engine_lists_the_known(forest, tmp_path):
    with pytest.raises(InputError, match="Choose one of: lightgbm"):
        export(forest, NAMES, CATEGORIES, tmp_path / "model.txt", to="check")


def test_a_missing_folder_is_one_message(forest, tmp_path):
    with pytest.raises(InputError, match="Cannot write"):
        export(forest, NAMES, CATEGORIES, tmp_path / "absent" / "model.txt")


def test_the_table_of_engines_imports_no_numpy():
    program = "import sys; from clickrank.export import ENGINES; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
