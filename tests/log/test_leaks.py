import numpy as np
import polars as pl
import pytest

from clickrank.log import read_log

LOGS = {
    "usual": {"lists": 1500},
    "small": {"lists": 60, "rate": 1},
    "rare clicks": {"lists": 6000, "length": 24, "rate": 0.025},
    "shuffled": {"lists": 1500, "shuffled": True},
    "long lists": {"lists": 120, "length": 300},
    "short lists": {"lists": 1500, "length": 3},
}


def with_honest_features(table, random):
    n = table.height
    return table.with_columns(
        past_ctr=random.binomial(200, table["chance"]) / 200,
        grade=(pl.col("quality") * 1.5).round().clip(0, 4),
        relevant=pl.col("quality") > 1,
        sparse=np.where(random.random(n) < 0.03, random.random(n), 0),
        sparse_and_strong=pl.when(pl.col("quality") > 2).then("quality"),
        top_normalised=pl.col("score") - pl.col("score").max().over("list_id"),
        views=random.integers(0, 10**8, n),
        hour=pl.col("list_id") % 24,
        brand=random.choice(list("abcdeghijklm"), n),
        band=pl.when(pl.col("quality") > 1).then(pl.lit("18-24")).otherwise(pl.lit("25-34")),
    )


@pytest.mark.parametrize("kind", LOGS)
def test_honest_features_are_kept_however_strong(shop, kind):
    for seed in range(3):
        table = with_honest_features(shop(**LOGS[kind], seed=seed), np.random.default_rng(seed + 99))
        assert read_log(table).reading.left_out == {}


@pytest.mark.parametrize("kind", LOGS)
def test_columns_that_give_away_the_feedback_are_left_out(shop, kind):
    table, random = shop(**LOGS[kind]), np.random.default_rng(5)
    click, n = table["click"].to_numpy() == 1, table.height
    bought = click & (random.random(n) < 0.2)
    leaks = {
        "clicked": click,
        "skipped": ~click,
        "booking_bool": bought,
        "gross": np.where(bought, random.lognormal(5, 1, n), np.nan),
        "dwell": np.where(click, random.exponential(30, n), 0),
        "dwell_or_minus_one": np.where(click, random.exponential(30, n), -1),
        "dwell_mixed": np.where(click, random.exponential(30, n), np.where(random.random(n) < 0.5, 0, np.nan)),
        "seconds_in_view": np.where(click, 3 + random.exponential(30, n), random.exponential(1, n)),
        "blurred": click + random.normal(0, 0.2, n),
        "flipped": click ^ (random.random(n) < 0.02),
        "event": np.where(bought, "purchase", np.where(click, "click", "impression")),
        "action": np.where(click, "open", random.choice(["seen", "scrolled past"], n)),
        "payment": pl.Series(np.where(bought, random.choice(["card", "cash"], n), "")),
    }
    log = read_log(table.with_columns(**{name: pl.Series(values) for name, values in leaks.items()}))
    assert list(log.reading.left_out) == list(leaks)
    assert all("gives away the feedback" in reason for reason in log.reading.left_out.values())


@pytest.mark.parametrize("kind", LOGS)
def test_columns_that_fix_the_slot_are_left_out(shop, kind):
    table, random = shop(**LOGS[kind]), np.random.default_rng(6)
    position, phone = pl.col("position"), pl.col("list_id") % 3 == 0
    leaks = {
        "rank": position,
        "index_from_0": position - 1,
        "reciprocal": 1 / position,
        "grid_row": (position - 1) // 2,
        "grid_column": (position - 1) % 2,
        "is_first": position == 1,
        "pixels": pl.when(phone).then(position * 310).otherwise(80 + (position - 1) // 2 * 240),
        "jittered": position * 100 + random.integers(0, 30, table.height),
        "running": pl.int_range(pl.len()),
        "scaled_by_list": position / (20 + pl.col("list_id") % 9),
        "slot_name": pl.format("slot {}", position),
        "mostly_rank": pl.when(pl.Series(random.random(table.height) < 0.02)).then(1).otherwise(position),
    }
    log = read_log(table.with_columns(**leaks, layout=phone))
    assert list(log.reading.left_out) == list(leaks)
    assert all("fixes the slot" in reason for reason in log.reading.left_out.values())


@pytest.mark.parametrize(("last_look", "noise"), [(0.8, 0), (0.5, 0.03), (1, 0.03)])
def test_a_feature_that_decides_nearly_every_click_is_told_from_its_leaky_twins(last_look, noise):
    random = np.random.default_rng(4)
    catalogue, items = random.normal(size=400), np.argsort(random.random((1500, 400)))[:, :10]
    order = np.argsort(0.5 * random.normal(size=items.shape) - catalogue[items])
    item, position = np.take_along_axis(items, order, 1).ravel(), np.tile(np.arange(10), 1500)
    relevant, n = catalogue[item] > 1, len(item)
    click = random.random(n) < np.linspace(1, last_look, 10)[position] * np.where(relevant, 1 - noise, noise / 3)
    table = pl.DataFrame({"list_id": np.arange(n) // 10, "position": position, "item_id": item, "click": click})
    leaks = {
        "in_view": np.where(click, 3 + random.exponential(30, n), random.exponential(1.5 / (1 + position))),
        "flipped": click ^ (random.random(n) < 0.005),
        "paid": np.where(click, catalogue[item] + 9, 0),
    }
    table = table.with_columns(quality=catalogue[item], relevant=relevant, **leaks)
    assert list(read_log(table).reading.left_out) == list(leaks)
    assert {*leaks} <= read_log(table.drop("item_id")).reading.left_out.keys() <= {*leaks, "relevant"}


def test_a_rare_leak_is_found_in_a_large_log(shop):
    table = shop(lists=20_000)
    carts = (table["click"] == 1).arg_true()[::1000]
    log = read_log(table.with_columns(cart=pl.zeros(table.height, eager=True).scatter(carts, 1)))
    assert list(log.reading.left_out) == ["cart"]


def test_a_noisy_copy_of_the_purchase_and_a_total_for_the_list_are_left_out(shop):
    table, random = shop(lists=2000), np.random.default_rng(0)
    bought = table["click"].to_numpy() * (random.random(table.height) < 0.2)
    log = read_log(
        table.with_columns(
            purchase=bought, noisy=bought + random.normal(0, 0.2, table.height), total=pl.sum("click").over("list_id")
        )
    )
    assert log.reading.left_out == {
        "noisy": "gives away the feedback: it all but tells which rows had a purchase",
        "total": "gives away the feedback: it tells which lists had a click",
    }


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("rate", [0.05, 0.8])
def test_a_feature_that_every_click_needs_is_kept(shop, shuffled, rate):
    table = shop(lists=3000, length=20, shuffled=shuffled).select("list_id", "position", match=pl.col("quality") > 1.7)
    looked = np.random.default_rng(3).random(table.height) < rate / table["position"].to_numpy() ** 0.5
    assert read_log(table.with_columns(click=pl.col("match") & looked)).encoder.names == ("match",)


def test_the_rank_before_shuffling_and_the_rank_without_gaps_are_left_out(shop):
    random = np.random.default_rng(0)
    table = shop(lists=600).filter(random.random(7200) < 0.8).with_columns(randomized=pl.col("list_id") % 4 == 0)
    table = table.with_columns(
        planned=pl.when("randomized").then(pl.col("position").shuffle(0).over("list_id")).otherwise("position"),
        discount=1 / (pl.col("position").rank().over("list_id") + 1).log(),
    )
    assert list(read_log(table).reading.left_out) == ["planned", "discount"]


@pytest.mark.parametrize("with_items", [False, True])
def test_features_of_items_that_never_move_are_kept(shop, with_items):
    page = shop(lists=1).select("position", "quality", "price", "appeal", item_id="position", rank="position")
    table = shop(lists=200).select("list_id", "position", "click").join(page, on="position")
    log = read_log(table if with_items else table.drop("item_id"))
    assert log.encoder.names == ("quality", "price", "appeal")


def test_columns_of_no_use_are_left_out_with_their_reasons(shop):
    table, random = shop(), np.random.default_rng(0)
    words = ["red", "soft", "cotton", "shirt", "with", "long", "sleeves"]
    titles = [" ".join(random.permutation(words)) for _ in range(50)]
    columns = {
        "title": (random.choice(titles, table.height), "free text"),
        "uuid": (pl.format("r{}", pl.int_range(pl.len())), "like an id"),
        "impression_id": (random.permutation(table.height) * 977, "like an id"),
        "line": (random.permutation(table.height), "like an id"),
        "session": (pl.format("s{}", "list_id"), "only one list"),
        "site": (pl.lit("shop"), "same value"),
        "nothing": (pl.lit(None, pl.Float64), "empty"),
        "added": (pl.date(2024, 1, pl.col("position")), "date"),
        "check_in": (pl.format("2024-01-1{}", pl.col("list_id") % 9), "date"),
        "vector": (pl.concat_list("price", "score"), "lists of numbers"),
        "Unnamed: 0": (pl.col("price"), "index"),
    }
    log = read_log(table.with_columns(**{name: values for name, (values, _) in columns.items()}))
    assert list(log.reading.left_out) == list(columns)
    for name, (_, reason) in columns.items():
        assert reason in log.reading.left_out[name]
    assert log.time is None


def test_features_overrides_and_ignore_removes(shop):
    table = shop().with_columns(dwell=pl.col("click") * 9)
    assert read_log(table, features=["dwell", "position"]).encoder.names == ("dwell", "position")
    assert read_log(table, ignore=["score", "chance"]).encoder.names == ("quality", "appeal", "price")


def test_a_displaced_role_is_no_feature(shop):
    table = shop().with_columns(bought=pl.col("click") * (pl.col("price") < 10))
    assert "click" in read_log(table, click="bought").reading.left_out


def test_a_graded_log_loses_only_a_copy_of_its_label(shop):
    table = shop().drop("click", "position").with_columns(label=(pl.col("quality") > 0).cast(int))
    assert list(read_log(table.with_columns(grade="label")).reading.left_out) == ["grade"]


@pytest.mark.parametrize("drop", [[], ["list_id"]])
def test_the_verdict_ignores_row_order(shop, assert_same, drop):
    table, random = shop(lists=2000), np.random.default_rng(2)
    borderline = {
        f"blur{noise}": table["click"] + random.normal(0, noise / 100, table.height) for noise in range(28, 40)
    }
    table = table.with_columns(**borderline, rank=pl.col("position")).drop(drop)
    log = read_log(table)
    assert 1 < len(log.reading.left_out) < len(borderline)
    assert_same(log, read_log(table.sample(fraction=1, shuffle=True, seed=1)))


@pytest.mark.parametrize("file", ["searches.parquet", "as-published.csv"])
def test_expedia(shared_data, file):
    log = read_log(shared_data / "expedia" / file, list_id="srch_id", item_id="prop_id", click="click_bool")
    assert set(log.reading.left_out) == {"gross_bookings_usd", "booking_bool"}
    assert log.reading.roles["timestamp"] == "date_time"
    assert any("random_bool" in note and "randomized=" in note for note in log.reading.notes)


@pytest.mark.parametrize("share", [1, 0.8])
def test_feedback_counted_over_the_same_log_is_left_out(shop, share):
    random = np.random.default_rng(0)
    appeal = random.beta(1, 3, 3000) * (random.random(3000) < 0.8)

    def searches():
        table = shop(lists=1500).select("list_id", "position", "price")
        item = random.integers(0, len(appeal), table.height)
        click = random.random(table.height) < appeal[item] / table["position"].to_numpy() ** 0.5
        return table.with_columns(item_id=item, click=click.astype(int), appeal=appeal[item])

    last_week = searches().group_by("item_id").agg(past_ctr=pl.col("click").mean())
    table = searches().join(last_week, "item_id", "left", maintain_order="left")
    click = pl.col("click")
    leaks = {
        "clicks": click.sum().over("item_id"),
        "ctr": click.mean().over("item_id"),
        "smoothed": ((click.sum() + 1) / (pl.len() + 20)).over("item_id"),
        "so_far": click.cum_sum().over("list_id"),
        "above": (click.cum_sum() - click).over("list_id"),
        "after_a_click": click.shift().over("list_id"),
    }
    log = read_log(table.with_columns(**leaks).filter(pl.col("list_id") < 1500 * share))
    assert list(log.reading.left_out) == list(leaks)
    assert list(log.reading.features) == ["price", "appeal", "past_ctr"]
