import json

import numpy as np
import polars as pl
import pytest

import clickrank
from clickrank import InputError
from clickrank.model import calibration
from clickrank.model.calibration import Calibration

POSITIONS = np.array([1, 2, 3, 4, 6, 7, 8, 9])


class Column:
    """Scores by the only feature, on a scale of its own."""

    def __init__(self, scale=lambda x: x):
        self.scale = scale

    def predict(self, matrix):
        return self.scale(matrix[:, 0].astype(np.float64))


def true_rate(x, position, phone=False):
    return np.where(phone, 0.4, 0.8) / position / (1 + np.exp(1 - x))


def shop(lists=20_000, rate=true_rate, phones=False, seed=0):
    """Better items tend to be higher, so a slot's click rate mixes both causes."""
    random, position = np.random.default_rng(seed), np.tile(POSITIONS, lists)
    list_id = np.repeat(np.arange(lists), len(POSITIONS))
    x, phone = random.normal(size=len(position)) + 0.5 - position / 9, (list_id % 3 == 0) & phones
    click = random.random(len(x)) < rate(x, position, phone)
    table = pl.DataFrame({"list_id": list_id, "position": position, "click": click, "x": x})
    return table.with_columns(layout=np.where(phone, "phone", "desktop")) if phones else table


def fit(table, scorer=None):
    return Calibration.fit(clickrank.read_log(table), scorer or Column(), None)


@pytest.fixture(scope="module")
def fitted():
    return fit(shop())


@pytest.mark.parametrize("scale", [lambda x: x, lambda x: 1e6 + 1e3 * x, np.exp])
def test_rates_are_true_at_each_slot_whatever_the_scale_of_the_scores(scale):
    found, x = fit(shop(), Column(scale)), np.linspace(-1, 1.5, 6)
    for position in POSITIONS:
        np.testing.assert_allclose(found.rates(scale(x), position), true_rate(x, position), rtol=0.2)


def test_a_slot_may_be_flatter_than_the_others():
    def trusting(x, position, _):
        return true_rate(x, position) * 0.7 + 0.25 * (position == 1)

    x = np.array([-0.5, 0.5, 1.5])
    found = fit(shop(rate=trusting))
    for position in (1, 3):
        np.testing.assert_allclose(found.rates(x, position), trusting(x, position, False), rtol=0.15)


def test_a_small_sample_still_gives_each_slot_its_clicks_on_new_lists(monkeypatch):
    monkeypatch.setattr(calibration, "SAMPLED_ROWS", 10_000)
    new = shop(seed=1)
    x, position = new["x"].to_numpy(), new["position"].to_numpy()
    found, truth = fit(shop()).rates(x, position), true_rate(x, position)
    np.testing.assert_allclose(np.bincount(position, found), np.bincount(position, truth), rtol=0.1)


def test_slots_that_were_never_seen_follow_the_others(fitted):
    for position in (5, 20):
        assert fitted.rates(np.zeros(1), position)[0] == pytest.approx(true_rate(0, position), rel=0.3)


def test_a_pinned_slot_has_the_rate_that_an_item_would_get_there():
    table = shop().with_columns(pinned=pl.col("position") == 2, click=pl.col("click") | (pl.col("position") == 2))
    assert fit(table).rates(np.zeros(1), 2)[0] == pytest.approx(true_rate(0, 2), rel=0.15)


def test_each_layout_has_its_own_rates_and_a_new_one_follows_the_busiest():
    found = fit(shop(phones=True))
    phone, desktop, watch = found.rates(np.zeros(3), 2, ["phone", "desktop", "watch"])
    assert (phone, desktop) == pytest.approx((true_rate(0, 2, True), true_rate(0, 2)), rel=0.15)
    assert watch == desktop
    with pytest.raises(InputError, match="one of: desktop, phone"):
        found.rates(np.zeros(1), 2)


def test_rates_never_fall_as_the_score_rises(fitted):
    rates = fitted.rates(np.linspace(-50, 50, 2001), 1)
    assert (np.diff(rates) >= 0).all()
    assert 0 < rates[0] < rates[-1] < 1


@pytest.mark.parametrize("scale", [np.zeros_like, np.negative])
def test_scores_that_say_nothing_give_the_slots_click_rate(scale):
    table = shop(5000)
    observed = table.filter(position=1)["click"].mean()
    np.testing.assert_allclose(fit(table, Column(scale)).rates(np.array([-1.0, 1]), 1), observed, rtol=0.03)


@pytest.mark.parametrize("clicks", [[1, 0, 0, 0], [1, 1, 1, 1]])
def test_a_tiny_log_gives_chances(clicks):
    table = pl.DataFrame({"position": [1, 1, 1, 1], "click": clicks, "x": [0.3, 0.1, 0.4, 0.2]})
    rates = fit(table).rates(np.array([0.0, 1]), [1, 30])
    assert ((rates > 0) & (rates < 1)).all()


def test_grades_have_no_click_rates():
    assert fit(shop(10).drop("position").rename({"click": "label"})) is None


def test_json_keeps_the_rates_and_damage_is_noticed(fitted):
    saved, x = json.loads(json.dumps(fitted.to_json(), allow_nan=False)), np.linspace(-3, 3, 9)
    np.testing.assert_array_equal(Calibration.from_json(saved).rates(x, 12), fitted.rates(x, 12))
    with pytest.raises(ValueError, match="finite"):
        Calibration.from_json(saved | {"scores": [None] * len(saved["scores"])})


@pytest.mark.parametrize("position", [0, "first", None, np.nan, [1, 2]])
def test_bad_positions_are_refused(fitted, position):
    with pytest.raises(InputError, match="position"):
        fitted.rates(np.zeros(3), position)
