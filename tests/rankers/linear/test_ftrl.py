from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import clickrank
from clickrank.rankers.linear.proximal import learn


def steps(rule, places, clicks):
    """The scores before each step, and the table after the last."""
    table, click = np.zeros((1 + int(np.max(places, initial=0)), 3)), np.array(clicks, np.float32)
    no_values = np.zeros((len(click), 0), np.float32)
    return learn(table, np.array(rule), np.array(places, np.int32), no_values, click, 1 - click, 0 * click), table


def test_three_steps_on_one_weight():
    scores, table = steps([0.1, 1, 0.2, 1], [[], [], []], [1, 1, 0])
    np.testing.assert_allclose(scores, [0, 0.01875, 0.04621], atol=1e-5)
    np.testing.assert_allclose(table[0, :2], [-0.59881, 0.75702], atol=1e-5)


def test_it_is_the_papers_algorithm_with_colliding_hashes_summed():
    random = np.random.default_rng(0)
    places, clicks = random.integers(1, 8, (300, 4)), random.random(300) < 0.3
    alpha, beta, l1, l2 = 0.3, 0.5, 0.4, 2.0
    z, n, expected = np.zeros(8), np.zeros(8), []
    for row, click in zip(places, clicks, strict=True):
        x = np.bincount([0, *row], minlength=8)
        w = np.where(np.abs(z) <= l1, 0, -(z - np.sign(z) * l1) / ((beta + np.sqrt(n)) / alpha + l2))
        expected.append(w @ x)
        g = (expit(w @ x) - click) * x
        z, n = z + g - w * (np.sqrt(n + g**2) - np.sqrt(n)) / alpha, n + g**2
    scores, table = steps([alpha, beta, l1, l2], places, clicks)
    np.testing.assert_allclose(scores, expected, atol=1e-6)
    np.testing.assert_allclose(table[:, :2].T, [z, n], atol=1e-9)


@pytest.fixture(scope="module")
def table():
    """Its second half has categories that the first lacks."""
    table = clickrank.simulate(
        1500, seed=6, length=6, features=3, categorical=2, missing=0.1, days=4, shuffled=0.3
    ).table
    late = pl.col("timestamp") > pl.col("timestamp").min() + timedelta(days=3)
    return table.with_columns(c1=pl.when(late & (pl.col("f0") > 0)).then(pl.col("c1") + " new").otherwise("c1"))


@pytest.mark.parametrize("lists", [True, False])
@pytest.mark.parametrize(
    "options", [{"debias": "none"}, {"debias": "offset", "crosses": "all"}, {"debias": "ips", "bits": 9}]
)
def test_two_halves_give_the_same_model_as_the_whole(table, options, lists, tmp_path):
    curve = clickrank.estimate_bias(clickrank.read_log(table), intervals=False).table()
    options = options | {"ranker": "ftrl", "bias": clickrank.estimate_bias(clickrank.read_log(table), table=curve)}
    table = table if lists else table.drop("list_id")
    early = pl.col("timestamp") <= pl.col("timestamp").median()
    clickrank.fit(table.filter(early), **options).save(tmp_path / "half.model")
    both = clickrank.update(clickrank.load(tmp_path / "half.model"), table.filter(~early))
    assert both.accepted
    np.testing.assert_array_equal(both.model.predict(table), clickrank.fit(table, **options).predict(table))


def test_rows_are_taken_by_time():
    """Users liked a at first and b later, though the later lists have the lower ids."""
    lists, is_a = np.arange(4000) // 2, np.random.default_rng(0).random(4000) < 0.5
    columns = {"list_id": lists, "position": np.arange(4000) % 2 + 1, "timestamp": 1_700_000_000 - lists}
    table = pl.DataFrame(columns).with_columns(kind=np.where(is_a, "a", "b"), click=is_a == (lists >= 1000))
    model = clickrank.fit(table, ranker="ftrl", debias="none", learning_rate=0.5)
    a, b = model.predict(pl.DataFrame({"kind": ["a", "b"]}))
    assert b > a + 2


@pytest.fixture(scope="module")
def matches():
    """A click needs the item's colour to be the user's, which neither says alone."""
    random = np.random.default_rng(0)
    item, user, noise = random.integers(0, [[2], [2], [300]], (3, 6000))
    click = random.random(6000) < np.where(item == user, 0.4, 0.1)
    texts = {name: np.char.add("v", codes.astype(str)) for name, codes in {"a": item, "b": user, "c": noise}.items()}
    return pl.DataFrame({**texts, "position": np.arange(6000) % 3 + 1, "click": click})


def test_a_cross_learns_what_no_single_feature_can(matches):
    def gap(**options):
        model = clickrank.fit(matches, ranker="ftrl", debias="none", **options)
        return -np.diff(model.predict(pl.DataFrame({"a": ["v0", "v0"], "b": ["v0", "v1"], "c": ["v1", "v1"]})))[0]

    assert abs(gap()) < 0.3
    assert gap(crosses="a*b") == gap(crosses=[("b", "a")]) == pytest.approx(np.log(0.4 / 0.6 * 0.9 / 0.1), abs=0.3)


def test_l1_makes_weights_exactly_zero(matches):
    def kept(l1):
        weights = clickrank.fit(matches, ranker="ftrl", debias="none", l1=l1).coefficients()
        return (weights.filter(feature="c", term="category")["coefficient"] != 0).sum()

    assert kept(0) == 300
    assert kept(5) < 15


@pytest.mark.parametrize("options", [{"crosses": "a*z"}, {"crosses": ["a"]}, {"bits": 40}, {"l1": -1}])
def test_bad_options_are_refused(matches, options):
    with pytest.raises(clickrank.InputError, match=next(iter(options))):
        clickrank.fit(matches, ranker="ftrl", debias="none", **options)
