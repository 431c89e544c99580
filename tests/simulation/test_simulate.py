import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.ensemble import HistGradientBoostingRegressor

from clickrank.curves import CURVES
from clickrank.errors import InputError
from clickrank.simulation import RELEVANCE, USERS, simulate

EVERYTHING = {
    "features": 4,
    "relevance": "skewed",
    "missing": 0.2,
    "length": (5, 24),
    "candidates": 40,
    "queries": 100,
    "zipf": 1.0,
    "grid": {"phone": 2, "desktop": 4},
    "page_size": 8,
    "pinned": (2, 7),
    "shuffled": 0.2,
    "hidden": 0.3,
    "purchases": True,
    "visitors": 50,
    "days": 3,
}


@pytest.fixture(scope="module")
def shop():
    return simulate(4_000, 1, **EVERYTHING)


def correlation(first, second):
    return np.corrcoef(first, second)[0, 1]


def orders(table):
    return table.group_by("list_id").agg(pl.col("query").first(), "item_id")


def test_the_table_holds_only_what_a_real_log_would():
    sim = simulate(10, features=2, length=3)
    assert sim.table.columns == ["list_id", "query", "item_id", "position", "click", "f0", "f1"]
    assert sim.table["f0"].dtype == pl.Float32
    assert sim.table["position"].to_list() == [1, 2, 3] * 10


def test_the_log_reads_every_role_in_the_tables_order(shop):
    log = shop.log
    assert np.array_equal(log.source_row, np.arange(shop.table.height))
    assert log.encoder.names == ("f0", "f1", "f2", "f3", "c0", "c1", "price")
    assert dict(zip(log.slots.layouts, log.slots.widths, strict=True)) == {"desktop": 4, "phone": 2}
    assert np.array_equal(log.slots.position[log.slot], shop.table["position"])
    assert log.randomized.mean() == pytest.approx(0.2, abs=0.03)
    assert log.user.max() == 49
    assert np.ptp(log.time) / 86_400e6 == pytest.approx(3, abs=0.01)
    assert shop.unseen()["f0"].is_null().mean() == pytest.approx(0.2, abs=0.01)


def test_the_seed_fixes_the_log_and_the_world(shop):
    assert_frame_equal(simulate(4_000, 1, **EVERYTHING).table, shop.table)

    def weights(sim, seed):
        unseen = sim.unseen(500, seed)
        return [correlation(unseen[f"f{n}"], unseen["grade"]) for n in range(20)]

    first, second = (simulate(10, seed, relevance="linear") for seed in (1, 2))
    assert correlation(weights(first, 0), weights(first, 1)) > 0.95
    assert correlation(weights(first, 0), weights(second, 0)) < 0.7
    assert not set(first.unseen(10, 1)["f0"]) & set(first.table["f0"])


@pytest.mark.parametrize("relevance", RELEVANCE)
def test_relevance_can_be_learned_from_the_features_unless_it_is_hidden(relevance):
    fits = []
    for hidden in (0.0, 0.8):
        sim = simulate(400, 3, features=6, relevance=relevance, missing=0.1, hidden=hidden)
        unseen = sim.unseen(400)
        model = HistGradientBoostingRegressor(max_iter=40, learning_rate=0.2).fit(sim.log.matrix(), sim.truth["grade"])
        fits.append(correlation(model.predict(sim.log.encoder.matrix(unseen)), unseen["grade"]))
        assert np.bincount(unseen["grade"]) / 8_000 == pytest.approx([0.45, 0.25, 0.17, 0.09, 0.04], abs=0.06)
        # A skill of 0.6 leaves production well behind the features; what is hidden, only production knows.
        lead = correlation(unseen["production"], unseen["grade"]) - fits[-1]
        assert lead > 0.2 if hidden else lead < -0.2
    assert fits[0] > 0.85
    assert fits[1] < 0.45


def test_skewed_features_are_heavy_tailed_and_correlated():
    features = simulate(500, relevance="skewed").table.select(pl.col(r"^f\d+$"))
    assert min(column.skew() for column in features) > 2
    assert np.abs(features.select(pl.all().rank()).corr().to_numpy() - np.eye(20)).max() > 0.3


def test_a_fixed_ranker_shows_its_top_in_order_and_a_noisy_one_varies():
    fixed = simulate(500, queries=20, length=5, candidates=50, noise=0)
    assert orders(fixed.table).n_unique("item_id") == 20
    assert np.all(np.diff(fixed.truth["production"].to_numpy().reshape(-1, 5)) < 0)
    assert fixed.truth["production"].mean() > fixed.unseen()["production"].mean() + 1
    assert orders(simulate(500, queries=20, length=5, candidates=50).table).n_unique("item_id") > 200


def test_a_shuffled_list_holds_the_same_items_in_a_uniform_order():
    table = simulate(8_000, queries=1, length=4, candidates=9, noise=0, shuffled=0.75, pinned=(2,)).table
    counts = orders(table.filter("randomized"))["item_id"].value_counts()["count"]
    assert table["item_id"].n_unique() == 4
    assert counts.to_list() == pytest.approx([1_000] * 6, rel=0.12)


def test_ads_lengths_popularity_and_pages(shop):
    table = shop.table
    assert set(table.filter("pinned")["position"]) == {2, 7}
    assert table.filter("pinned").n_unique(["query", "position"]) == table.filter("pinned").n_unique("item_id")
    assert table.n_unique(["list_id", "item_id"]) == table.height
    lists = table.group_by("list_id").agg(pl.len(), pl.col("position", "query").max())
    assert lists["len"].equals(lists["position"])
    assert (lists["len"].min(), lists["len"].max()) == (5, 24)
    assert lists["query"].value_counts()["count"].max() / 4_000 == pytest.approx(1 / 5.187, abs=0.02)
    assert (lists["len"] > 8).mean() == pytest.approx(0.3 * 16 / 20, abs=0.02)


def test_only_clicked_keeps_exactly_the_lists_with_a_click():
    every, clicked = (simulate(300, only_clicked=flag).table for flag in (False, True))
    assert_frame_equal(every.filter(pl.col("click").any().over("list_id")).drop("list_id"), clicked.drop("list_id"))
    assert clicked.height < every.height


def test_the_truth_is_aligned_with_the_table():
    sim = simulate(10_000, features=3, eta=0, purchases=True)
    rows = sim.table.hstack(sim.truth)
    by_grade = rows.group_by("grade").mean().sort("grade")
    assert by_grade["attraction"].to_list() == pytest.approx(0.6 * (0.1 + 0.9 * np.array([0, 1, 3, 7, 15]) / 15))
    for seen, truth in (("click", "attraction"), ("purchase", "purchase_chance"), ("revenue", "expected_revenue")):
        assert by_grade[seen].to_list() == pytest.approx(by_grade[truth].to_list(), rel=0.12)
    assert rows.filter(pl.col("purchase") > pl.col("click")).is_empty()
    assert rows["revenue"].to_numpy() == pytest.approx((rows["purchase"] * rows["price"]).to_numpy(), rel=1e-6)
    assert 0.1 < correlation(rows["purchase_chance"] / rows["attraction"], rows["grade"]) < 0.6


def test_the_true_curve_of_each_layout_is_its_formula():
    sim = simulate(50, grid={"wide": 4, "narrow": 2}, length=(3, 7), users="row-skipping", alpha=0.8, gamma=0.5)
    for layout, width in (("wide", 4), ("narrow", 2)):
        curve = sim.examination.filter(layout=layout)
        expected = CURVES["row-skipping"].examination(np.arange(1, 8), width, alpha=0.8, gamma=0.5)
        assert curve["examination"].to_numpy() == pytest.approx(expected)
        assert ((curve["row"] - 1) * width + curve["column"]).equals(curve["position"])


@pytest.mark.parametrize("users", USERS)
def test_the_true_curve_is_the_click_rate_of_shuffled_lists(users):
    options = {"grid": 3, "length": 6, "page_size": 3, "next_page": 0.7, "click_scale": 1}
    sim = simulate(60_000, features=2, queries=2_000, users=users, shuffled=1, **options)
    slots = sim.table.group_by("position").agg(pl.len(), pl.col("click").sum()).sort("position")
    curve = sim.examination
    assert (slots["click"] / slots["click"][0]).to_list() == pytest.approx(curve["examination"].to_list(), abs=0.035)
    assert (slots["len"] / 60_000).to_list() == pytest.approx(curve["reach"].to_list(), abs=0.01)


def test_true_lift_by_arithmetic():
    sim = simulate(200, length=5, pinned=(2,), shuffled=0.3, purchases=True)
    rows = sim.table.hstack(sim.truth).filter(~pl.col("randomized"))
    rank = pl.col("f0").rank("ordinal", descending=True).over("list_id", "pinned")
    moved = pl.when("pinned").then(2).otherwise(rank + (rank > 1))
    expected = {
        measure: rows.select((pl.col(truth) / moved).sum() / (pl.col(truth) / pl.col("position")).sum() - 1).item()
        for measure, truth in (
            ("click", "attraction"),
            ("purchase", "purchase_chance"),
            ("revenue", "expected_revenue"),
        )
    }
    assert sim.true_lift(sim.table["f0"]) == pytest.approx(expected)


def test_productions_own_order_has_no_lift_and_a_constant_does_not_inherit_it(shop):
    assert shop.true_lift(-shop.table["position"]) == {"click": 0, "purchase": 0, "revenue": 0}
    assert shop.true_lift(np.zeros(shop.table.height))["click"] < -0.03


@pytest.mark.parametrize("users", USERS)
def test_true_lift_is_what_an_ab_test_finds(users):
    options = {"features": 3, "queries": 300, "length": 12, "grid": 3, "users": users, "purchases": True}
    noisy, fixed = (simulate(40_000, noise=noise, click_scale=1, purchase_rate=0.5, **options) for noise in (5, 0))
    lift = noisy.true_lift(noisy.truth["production"])
    for measure in ("click", "purchase", "revenue"):
        assert fixed.table[measure].sum() / noisy.table[measure].sum() - 1 == pytest.approx(lift[measure], abs=0.025)
    assert lift["click"] > 0.03


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lists": 0}, "lists must be"),
        ({"lists": 10**8}, "at most"),
        ({"candidates": 100_000}, "at most"),
        ({"seed": -1}, "seed must be"),
        ({"lenght": 5}, "Unknown simulation option 'lenght'"),
        ({"length": (9, 3)}, "longest length"),
        ({"length": (1, 2, 3)}, "a pair"),
        ({"shuffled": 3}, "shuffled must be"),
        ({"hidden": float("nan")}, "hidden must be"),
        ({"users": "lazy"}, "Unknown users"),
        ({"relevance": "cubic"}, "Unknown relevance"),
        ({"gamma": 0.5}, "position users have no gamma"),
        ({"users": "cascade", "alpha": 2}, "alpha must be"),
        ({"candidates": 5}, "cannot fill"),
        ({"zipf": 1}, "zipf needs queries"),
        ({"grid": 0}, "width must be"),
        ({"grid": {}}, "grid must be"),
        ({"grid": 4, "page_size": 10}, "whole rows"),
        ({"pinned": (21,)}, "pinned position"),
        ({"pinned": 1}, "sequence of positions"),
        ({"purchases": 0.2}, "purchases must be True or False"),
        ({"purchase_rate": 0.2}, "no effect without purchases"),
        ({"trained_on": 0.5}, "needs a source"),
        ({"lists": 1, "click_scale": 1e-6, "only_clicked": True}, "No list got a click"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        simulate(**options)


def test_true_lift_needs_a_score_for_each_row_and_an_order_to_beat(shop):
    for scores in ([1.0, 2.0], np.full(shop.table.height, np.nan)):
        with pytest.raises(InputError, match="needs a score"):
            shop.true_lift(scores)
    with pytest.raises(InputError, match="Every list was shuffled"):
        simulate(1, shuffled=1).true_lift(np.arange(20))
