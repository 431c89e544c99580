import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.datasets import load_svmlight_file

from clickrank import metrics
from clickrank.errors import InputError
from clickrank.log import read_log
from clickrank.simulation import simulate


def graded(seed):
    rng = np.random.default_rng(seed)
    query = np.repeat(np.arange(60), rng.integers(2, 30, 60))
    good = rng.normal(size=len(query))
    return pl.DataFrame(
        {
            "query": [f"q{seed}-{number}" for number in query],
            "label": np.digitize(good + rng.normal(size=len(query)), [0.5, 1.5]),
            "good": good,
            "holes": pl.Series(rng.random(len(query))).scatter(np.arange(0, len(query), 3), None),
            "colour": rng.choice(["red", "blue"], len(query)),
        }
    )


def test_the_log_shows_the_tables_own_rows_with_their_grades():
    source = graded(0)
    sim = simulate(500, source=source, length=10, purchases=True, pinned=(3,))
    rows = sim.table.hstack(sim.truth).join(source, on="good", suffix="_source")
    assert rows.height == sim.table.height
    assert (rows["grade"] == rows["label"]).all()
    assert rows.n_unique(["query", "query_source"]) == rows["query"].n_unique() == 60
    assert rows.n_unique(["list_id", "item_id"]) == rows.height
    sizes = dict(source["query"].value_counts().rows())
    assert all(
        shown == min(sizes[query], 10) for _, query, shown in rows.group_by("list_id", "query_source").len().rows()
    )
    assert sorted(set(rows["attraction"])) == pytest.approx([0.06, 0.6 * (0.1 + 0.9 / 3), 0.6])
    assert sim.log.encoder.names == ("good", "holes", "colour")


def test_neither_row_order_nor_the_kind_of_source_matters(tmp_path):
    source = graded(0)
    source.write_csv(tmp_path / "graded.csv")
    expected = simulate(100, source=source).table
    others = source.reverse(), source.rename({"query": "list_id"}), read_log(source, list_id="query")
    for other in (*others, tmp_path / "graded.csv"):
        assert_frame_equal(simulate(100, source=other).table, expected)


def test_held_out_rows_get_the_same_ranker():
    sim = simulate(100, source=graded(0), queries=7, hidden=0.2)
    assert sim.table["query"].n_unique() == 7
    again = sim.unseen(source=graded(0).tail(700)).join(sim.table.hstack(sim.truth), on="good")
    assert again.height > 0
    assert again["production"].to_numpy() == pytest.approx(again["production_right"].to_numpy())


def test_production_on_real_features_is_weak_and_improves_with_what_it_knows(shared_data):
    def part(number):
        path = shared_data / "mq2008" / f"S{number}.txt"
        features, label, query = load_svmlight_file(path, n_features=46, query_id=True)
        return pl.DataFrame(features.toarray()).with_columns(query=query, label=label)

    def quality(**options):
        unseen = simulate(10, source=train, **options).unseen(source=test)
        return float(metrics.ndcg(unseen["grade"], unseen["production"], unseen["list_id"]))

    train, test = pl.concat([part(1), part(2), part(3)]), part(5)
    chance = float(metrics.ndcg(test["label"], np.zeros(test.height), test["query"]))
    assert chance + 0.05 < quality() < quality(trained_on=1) < quality(hidden=0.3) < 1


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table.drop("query"), {}, "list_id"),
        (lambda table: table.with_columns(label=0), {}, "label"),
        (lambda table: table.with_columns(pl.col("label") * 100), {}, "grades from 0 to 30"),
        (lambda table: table.rename({"good": "grade"}), {}, "Rename it"),
        (lambda table: table, {"features": 5}, "features describes the built-in catalogue"),
        (lambda table: table, {"queries": 61}, "has only 60"),
    ],
)
def test_mistakes_are_named(change, options, message):
    with pytest.raises(InputError, match=message):
        simulate(source=change(graded(0)), **options)


def test_unseen_says_what_it_needs():
    with pytest.raises(InputError, match="Pass held-out rows"):
        simulate(10, source=graded(0)).unseen()
    with pytest.raises(InputError, match="made from a graded table"):
        simulate(10).unseen(source=graded(0))
