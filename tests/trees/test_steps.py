import numpy as np
import pytest

from clickrank.trees.forest import Forest
from clickrank.trees.steps import category_tree, step_tree


def scores(tree, values):
    return Forest([tree], 2).predict(np.column_stack([np.zeros(len(values)), values])).tolist()


def test_a_step_includes_its_upper_edge():
    tree = step_tree(1, [1, 2], [10, 20, 30], missing=-1, gain=5)
    assert scores(tree, [-np.inf, 1, np.nextafter(1, 2), 2, 2.1, np.inf, np.nan]) == [10, 10, 20, 20, 30, 30, -1]
    assert Forest([tree], 2).importance().tolist() == [0, 5]


@pytest.mark.parametrize("count", [0, 1, 2, 5, 63, 64, 1000])
def test_steps_agree_with_a_sorted_search(count):
    random = np.random.default_rng(count)
    edges, values = np.sort(random.normal(size=count).round(2)), random.normal(size=count + 1)
    x = np.append(random.normal(size=500), edges)
    assert scores(step_tree(1, edges, values, 0, 1), x) == values[np.searchsorted(edges, x)].tolist()


def test_unlisted_and_missing_categories_get_the_other_value():
    tree = category_tree(1, [[4, 0], [], [2], [5000]], [10, 15, 20, 30], other=-1, gain=5)
    assert scores(tree, [0, 4, 2, 5000, 1, 5001, -1, 1e18, np.nan]) == [10, 10, 20, 30, -1, -1, -1, -1, -1]
    assert Forest([tree], 2).importance().tolist() == [0, 5]


@pytest.mark.parametrize("count", [1, 2, 7, 600])
def test_categories_agree_with_a_table(count):
    random = np.random.default_rng(count)
    group_of_code, values = random.integers(count, size=3000), random.normal(size=count)
    tree = category_tree(1, [np.flatnonzero(group_of_code == group) for group in range(count)], values, 0, 1)
    assert scores(tree, np.arange(3000)) == values[group_of_code].tolist()


@pytest.mark.parametrize(("edges", "values"), [([2, 1], [0, 0, 0]), ([np.nan], [0, 0]), ([1], [0])])
def test_unusable_steps_are_refused(edges, values):
    with pytest.raises(ValueError, match="ascending edges"):
        step_tree(0, edges, values, 0, 0)
