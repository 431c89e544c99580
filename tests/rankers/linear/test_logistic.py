import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import clickrank

linear_model = pytest.importorskip("sklearn.linear_model")

ROWS = 6000


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    price, stars, colour = random.normal(50, 20, ROWS), random.normal(size=ROWS), random.integers(0, 3, ROWS)
    unrated = random.random(ROWS) < 0.2
    logit = -0.04 * (price - 50) + np.where(unrated, -1, 0.7 * stars) + np.array([0, 0.8, -0.5])[colour] - 1
    return pl.DataFrame(
        {
            "list_id": np.arange(ROWS) // 6,
            "position": np.arange(ROWS) % 6 + 1,
            "click": random.random(ROWS) < expit(logit),
            "price": price,
            "stars": np.where(unrated, np.nan, stars),
            "colour": np.array(["red", "green", "blue"])[colour],
        }
    )


def fit(table, **options):
    return clickrank.fit(table, ranker="logistic", debias="none", **options)


@pytest.mark.parametrize("l2", [0.5, 200])
def test_it_solves_scikit_learns_problem(table, l2):
    numbers = table["price", "stars"].to_numpy()
    standard = np.nan_to_num((numbers - np.nanmean(numbers, axis=0)) / np.nanstd(numbers, axis=0))
    matrix = np.column_stack((standard, np.isnan(numbers[:, 1]), table["colour"].to_dummies().to_numpy()))
    reference = linear_model.LogisticRegression(C=1 / l2, tol=1e-9).fit(matrix, table["click"].to_numpy())
    scores = fit(table, scale="standard", l2=l2).predict(table)
    np.testing.assert_allclose(scores, reference.decision_function(matrix), atol=5e-3)


@pytest.mark.parametrize("scale", ["rank", "standard"])
def test_coefficients_read_as_the_truth(table, scale):
    rows = fit(table, scale=scale).coefficients().rows_by_key(["feature", "term", "category"], named=True, unique=True)
    assert rows["price", "number", None]["per_unit"] == pytest.approx(-0.04, rel=0.15)
    assert rows["stars", "number", None]["per_unit"] == pytest.approx(0.7, rel=0.15)
    assert rows["stars", "missing", None]["coefficient"] == pytest.approx(-1, abs=0.2)
    green, red = (rows["colour", "category", name]["coefficient"] for name in ("green", "red"))
    assert green - red == pytest.approx(0.8, abs=0.15)


def test_scale_and_outliers_do_no_harm(table):
    warped = table.with_columns(price=(pl.col("price") / 10).exp() * 1e9)
    assert np.corrcoef(fit(warped).predict(warped), fit(table).predict(table))[0, 1] > 0.998


def test_a_category_that_is_noise_is_shrunk(table):
    noisy = table.with_columns(noise=pl.Series(np.random.default_rng(1).integers(0, 200, ROWS)).cast(pl.String) + "x")

    def spread(**options):
        return fit(noisy, **options).coefficients().filter(feature="noise")["coefficient"].std()

    assert spread() < 0.05 < 0.25 < spread(l2=1)


@pytest.mark.parametrize("options", [{"l2": -1}, {"scale": "log"}, {"trees": 5}])
def test_bad_options_are_refused(table, options):
    with pytest.raises(clickrank.InputError, match=next(iter(options))):
        fit(table, **options)
