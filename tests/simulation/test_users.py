"""The walk that simulated users take, against arithmetic and against the formulas."""

import numpy as np
import pytest

from clickrank.simulation import USERS, Settings

VISITS = 60_000


def user(kind, **options):
    return Settings(users=kind, click_scale=1.0, **options).user()


@pytest.mark.parametrize(
    ("kind", "options", "width", "examination"),
    [
        ("position", {"eta": 2}, 1, [1, 1 / 4, 1 / 9, 1 / 16]),
        ("position", {"page_size": 2, "next_page": 0.3}, 1, [1, 1 / 2, 0.3, 0.3 / 2]),
        # Every second item is clicked and every second click satisfies.
        ("cascade", {"alpha": 0.8, "satisfied": 0.5}, 1, (0.8 * 0.75) ** np.arange(4)),
        ("cascade", {"alpha": 1, "satisfied": 1, "page_size": 2, "next_page": 0.4}, 1, [1, 0.5, 0.1, 0.05]),
        ("trust", {"eta": 1, "trust": 0.6}, 1, [1.6, 1.3 / 2, 1.2 / 3, 1.15 / 4]),
        ("row-skipping", {"alpha": 0.8, "gamma": 0.5}, 2, 0.5 * np.array([1, 0.8, 0.82, 0.656])),
        ("slower-decay", {"alpha": 0.8, "beta": 1.1}, 2, [1, 0.8, 0.64, 0.5632]),
        ("middle-bias", {"alpha": 0.8, "sigma": 1}, 3, [0.8547, 0.8, 0.64 * 0.8547, 0.512 * 0.8547]),
    ],
)
def test_click_chances_by_arithmetic(kind, options, width, examination):
    chances = user(kind, **options).chances(np.full((1, 4), 0.5), width)
    assert chances.clicked[0] == pytest.approx(0.5 * np.array(examination), abs=1e-4)


@pytest.mark.parametrize("page_size", [None, 6])
@pytest.mark.parametrize("kind", USERS)
def test_the_walk_has_the_chances_that_the_formulas_give(kind, page_size):
    attraction = np.array([[0.3, 0.9, 0.1, 0.5, 0.7, 0.2, 0.6, 0.8, 0.4, 0.9, 0.0]])
    walker = user(kind, page_size=page_size, next_page=0.6 if page_size else 0.3)
    visits = walker.visit(attraction.repeat(VISITS, axis=0), 3, np.random.default_rng(0))
    chances = walker.chances(attraction, 3)
    for event in ("loaded", "clicked", "attracted"):
        expected = getattr(chances, event)[0]
        error = np.sqrt(expected * (1 - expected) / VISITS)
        assert np.all(np.abs(getattr(visits, event).mean(axis=0) - expected) <= 4 * error), event


def clicks_on_perfect_items(kind, width, **options):
    return user(kind, **options).visit(np.ones((2_000, 6)), width, np.random.default_rng(0)).clicked


def test_a_satisfied_user_clicks_no_more():
    assert clicks_on_perfect_items("cascade", 1, satisfied=1).sum(axis=1).tolist() == [1] * 2_000


def test_rows_are_skipped_whole():
    by_row = clicks_on_perfect_items("row-skipping", 3, alpha=1).reshape(-1, 3).sum(axis=1)
    assert set(by_row) == {0, 3}
