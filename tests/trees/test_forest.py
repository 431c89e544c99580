import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from clickrank.errors import InputError
from clickrank.trees.forest import Forest, Tree
from clickrank.trees.steps import category_tree, step_tree

# Feature 0 at most 1.5, or missing: 10. Otherwise 20 for categories 2 and 7 of feature 1, and 30 for the rest.
TREE = Tree(
    feature=np.array([0, 1], np.int32),
    threshold=np.array([1.5, 0.0]),
    missing_left=np.array([True, False]),
    left=np.array([~0, ~1], np.int32),
    right=np.array([1, ~2], np.int32),
    value=np.array([10.0, 20.0, 30.0]),
    gain=np.array([4.0, 1.0]),
    categories={1: np.array([7, 2], np.int32)},
)
FOREST = Forest([TREE, category_tree(0, [], [], 100, 0), step_tree(0, [0, 5], [1, 2, 3], 4, 0.5)], 3)
ROWS = np.array([[1.5, 2, 0], [np.nextafter(1.5, 2), 2, 0], [np.nan, 7, 0], [9, 7, 0], [9, 3, 0], [9, np.nan, 0]])
SCORES = [10 + 100 + 2, 20 + 100 + 2, 10 + 100 + 4, 20 + 100 + 3, 30 + 100 + 3, 30 + 100 + 3]


def test_scores_are_the_sum_of_the_trees():
    assert FOREST.predict(ROWS).tolist() == SCORES


def test_importance_sums_gain_by_feature():
    assert FOREST.importance().tolist() == [4 + 0.5, 1, 0]


def test_a_forest_without_trees_scores_zero():
    empty = Forest.from_arrays(Forest([], 3).to_arrays())
    assert empty.predict(ROWS).tolist() == [0] * 6
    assert empty.importance().tolist() == [0, 0, 0]


@pytest.mark.parametrize("matrix", [ROWS[:, :2], ROWS[0], ROWS[None], ROWS.astype(str), ROWS.astype(complex)])
def test_a_matrix_of_the_wrong_shape_or_type_is_refused(matrix):
    with pytest.raises(InputError, match="numbers with 3 columns"):
        FOREST.predict(matrix)


def test_arrays_round_trip_through_a_file(tmp_path):
    np.savez(tmp_path / "forest.npz", **FOREST.to_arrays())
    with np.load(tmp_path / "forest.npz", allow_pickle=False) as arrays:
        loaded = Forest.from_arrays(arrays)
    assert loaded.predict(ROWS).tolist() == SCORES
    np.testing.assert_equal(loaded.to_arrays(), FOREST.to_arrays())


@pytest.mark.parametrize("name", FOREST.to_arrays())
def test_a_missing_or_misshapen_array_is_refused(name):
    arrays = FOREST.to_arrays()
    array = arrays.pop(name)
    for damaged in ({}, {name: array[:-1]}, {name: array[None]}, {name: array.astype(np.float32)}):
        with pytest.raises(InputError, match="damaged"):
            Forest.from_arrays(arrays | damaged)


@pytest.mark.parametrize(
    ("name", "index", "value", "fault"),
    [
        ("feature", 0, 3, "feature that does not exist"),
        ("feature", 0, -1, "feature that does not exist"),
        ("n_features", 0, 1, "feature that does not exist"),
        ("threshold", 0, np.nan, "not a number"),
        ("value", 0, np.inf, "not finite"),
        ("codes", 0, -1, "negative"),
        ("starts", 1, 99, "sizes"),
        ("code_starts", 1, -5, "sizes"),
        ("right", 1, 0, "do not form trees"),
        ("right", 1, 1, "do not form trees"),
        ("right", 0, 2, "do not form trees"),
        ("left", 0, ~3, "do not form trees"),
        ("left", 0, ~1, "do not form trees"),
        ("left", 0, -(2**31), "do not form trees"),
    ],
)
def test_a_damaged_entry_is_refused(name, index, value, fault):
    arrays = FOREST.to_arrays()
    arrays[name][index] = value
    with pytest.raises(InputError, match=fault):
        Forest.from_arrays(arrays)


def test_a_loop_that_is_cut_off_from_the_root_is_refused():
    with pytest.raises(ValueError, match="do not form trees"):
        Forest([replace(TREE, right=np.array([~2, 1], np.int32))], 3)


def test_random_damage_is_refused_or_scores_within_the_leaves():
    random = np.random.default_rng(0)
    refused = 0
    for _ in range(400):
        arrays = FOREST.to_arrays()
        array = arrays[random.choice(["starts", "feature", "left", "right", "categorical", "code_starts", "codes"])]
        array[random.integers(len(array), size=2)] = random.integers(-5, 6, 2)
        try:
            scores = Forest.from_arrays(arrays).predict(ROWS)
        except InputError:
            refused += 1
        else:
            assert ((scores >= 10 + 100 + 1) & (scores <= 30 + 100 + 4)).all()
    assert 0 < refused < 400


def test_scoring_does_not_import_lightgbm():
    program = (
        "import sys; from clickrank.trees import forest, lightgbm_text;"
        "forest.Forest([], 1).predict([[0]]); sys.exit('lightgbm' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
