"""Networks on a log that is read in parts."""

import tempfile

import numpy as np
import polars as pl
import pytest

import clickrank
from clickrank.metrics import ndcg
from clickrank.model import ledger
from clickrank.model.seen import list_marks
from clickrank.progress import listening
from clickrank.streaming import networks

pytest.importorskip("torch")

SMALL = "12MB"
QUICK = {"hidden": 16, "threads": 1, "batch": 512}


@pytest.fixture(scope="module")
def large(shop):
    return clickrank.read_log(shop.table, memory=SMALL)


@pytest.fixture
def taught(monkeypatch):
    """For each stage of training, the source rows of every batch."""
    from clickrank.rankers.neural.training.loop import Run

    stages, batches = [], Run._batches

    def spy(run, step):
        stages.append(rows := [])
        for loss, batch in batches(run, step):
            log = loss.rows.log
            rows.append(log.features.table.source_rows()[log.source_row[loss.rows.index[batch.rows]]])
            yield loss, batch

    monkeypatch.setattr(Run, "_batches", spy)
    return stages


def quality(world, model):
    unseen = world.unseen(500, seed=9)
    return float(ndcg(unseen["grade"], model.predict(unseen), unseen["list_id"], k=10))


def test_each_pass_has_every_row_once(shop, large, taught):
    model = clickrank.fit(large, ranker="mlp", epochs=2, **QUICK)
    assert "read the 5,000 lists a part at a time" in model.training.notes[0]
    first, second = np.split(np.concatenate(taught[0]), 2)
    for rows in first, second:
        np.testing.assert_array_equal(np.sort(rows), np.flatnonzero(~shop.table["pinned"].cast(bool)))
    assert (first != second).mean() > 0.9
    np.testing.assert_array_equal(model.trained_on, clickrank.fit(shop.log, trees=1).trained_on)


def test_it_learns_what_the_sample_does_not_show(shop, monkeypatch):
    """The feature `tell` is noise in the sample, and marks the clicks in every other list."""
    table = shop.table.with_columns(tell=np.random.default_rng(0).random(shop.table.height))
    options = {"ranker": "mlp", "objective": "click", "epochs": 2, **QUICK}
    features = ["f0", "f1", "tell"]
    with monkeypatch.context() as patch:
        patch.setattr(networks, "STREAMED", ())
        sampled = clickrank.fit(clickrank.read_log(table, memory=SMALL, features=features), **options)
    log = clickrank.read_log(table, features=features)
    drawn = np.zeros(table.height, bool)
    drawn[log.source_row] = np.isin(list_marks(log, log.encoder), sampled.trained_on)[log.list_of_row]
    assert 0.1 < drawn.mean() < 0.5
    table = table.with_columns(tell=pl.when(drawn).then("tell").otherwise((pl.col("tell") + pl.col("click")) / 2))
    streamed = clickrank.fit(clickrank.read_log(table, memory=SMALL, features=features), **options)

    def effect(model):
        high, low = (model.predict(table.with_columns(tell=value)) for value in (0.9, 0.1))
        return (high - low).mean()

    assert abs(effect(sampled)) < 0.3
    assert effect(streamed) > 1


@pytest.mark.parametrize("ranker", networks.STREAMED)
def test_quality_is_no_lower_than_the_samples(shop, large, monkeypatch, ranker):
    options = {"ranker": ranker, "objective": "click", "hidden": 16, "threads": 1, "patience": 2}
    streamed = clickrank.fit(large, **options)
    monkeypatch.setattr(networks, "STREAMED", ())
    sampled = clickrank.fit(large, **options)
    assert "a part at a time" in streamed.training.notes[0]
    assert "a random" in sampled.training.notes[0]
    assert quality(shop, streamed) >= quality(shop, sampled)


def test_the_seed_and_not_the_files_decides_the_model(shop, large, write_files):
    folder = write_files(shop.table.sample(fraction=1, shuffle=True, seed=0), count=7)
    logs = (large, 0), (clickrank.read_log(folder, memory=SMALL), 0), (large, 1)
    first, again, other = (
        clickrank.fit(log, ranker="ranknet", epochs=1, seed=seed, **QUICK).predict(shop.table) for log, seed in logs
    )
    np.testing.assert_allclose(again, first, atol=1e-5)
    assert np.abs(other - first).max() > 0.01


@pytest.mark.parametrize(("split", "column"), [("time", "timestamp"), ("query", "query"), ("list", "list_id")])
def test_no_part_teaches_what_is_held_out(shop, large, taught, monkeypatch, split, column):
    from clickrank.rankers.neural.training.loop import Run

    judged, until_stalled = [], Run.until_stalled

    def spy(run, held, *others):
        log = run.loss.rows.log
        judged.append(shop.table[log.features.table.source_rows()[log.source_row[run.loss.rows.index[held]]]])
        until_stalled(run, held, *others)

    monkeypatch.setattr(Run, "until_stalled", spy)
    monkeypatch.setattr("clickrank.rankers.neural.training.loop.MOST_PASSES", 1)
    clickrank.fit(large, ranker="mlp", split=split, **QUICK | {"batch": 4096})
    searched, final = (shop.table[np.unique(np.concatenate(rows))][column] for rows in taught)
    held = judged[0][column]
    assert len(searched) > 0.6 * len(final)
    assert not set(held) & set(searched)
    assert set(held) <= set(final)
    assert split != "time" or searched.max() < held.min()


def test_with_plenty_of_clicks_in_the_whole_log_it_trains_once(shop, large, taught, monkeypatch):
    monkeypatch.setattr("clickrank.rankers.neural.training.loop.PLENTY_OF_CLICKS", shop.table["click"].sum() // 2)
    model = clickrank.fit(large, ranker="mlp", split="list", patience=1, **QUICK)
    assert len(taught) == 1
    assert quality(shop, model) > 0.75


def test_an_interrupted_stream_resumes_to_the_same_model(shop, large, tmp_path):
    options = {"ranker": "lambdarank", "epochs": 2, "dropout": 0.1, **QUICK}

    def interrupt(name, done, _):
        if (name, done) == ("Training the network", 3):
            raise KeyboardInterrupt

    with listening(interrupt), pytest.raises(KeyboardInterrupt):
        clickrank.fit(large, checkpoint=tmp_path, **options)
    resumed = clickrank.fit(large, checkpoint=tmp_path, **options)
    assert "resumed" in resumed.training.notes[1]
    np.testing.assert_array_equal(resumed.predict(shop.table), clickrank.fit(large, **options).predict(shop.table))


@pytest.mark.parametrize("debias", ["ips", "position-feature", "shallow-tower", "pal", "dla"])
def test_every_correction_agrees_with_the_fit_in_memory(shop, large, debias):
    options = {"ranker": "mlp", "debias": debias, "objective": "click=1,revenue=0.05", "epochs": 2, **QUICK}
    found, expected = (clickrank.fit(log, **options) for log in (large, shop.log))
    assert np.corrcoef(found.predict(shop.table), expected.predict(shop.table))[0, 1] > 0.9
    assert found.click_rate(shop.table, 1, "phone").mean() == pytest.approx(
        expected.click_rate(shop.table, 1, "phone").mean(), rel=0.15
    )


def test_rates_grades_and_logs_without_lists(shop, large):
    graded = shop.table.select("list_id", "^f.$", label=shop.truth["grade"])
    for table, ranker in (
        (graded, "lambdarank"),
        (graded, "mlp"),
        (shop.table.drop("list_id", "purchase", "revenue"), "mlp"),
    ):
        model = clickrank.fit(clickrank.read_log(table, memory=SMALL), ranker=ranker, epochs=1, **QUICK)
        assert "a part at a time" in model.training.notes[0]
        assert quality(shop, model) > 0.75
    found, expected = (
        clickrank.fit(log, ranker="mlp", epochs=1, rates=["item_id"], **QUICK) for log in (large, shop.log)
    )
    assert np.corrcoef(found.predict(shop.table), expected.predict(shop.table))[0, 1] > 0.9


def test_parts_without_feedback_are_passed_over(shop):
    bought = pl.col("purchase").cast(pl.Int8) * (pl.col("list_id") % 100 == 0)
    table = shop.table.drop("revenue").with_columns(purchase=bought)
    model = clickrank.fit(clickrank.read_log(table, memory=SMALL), ranker="ranknet", objective="purchase", epochs=1)
    assert np.isfinite(model.predict(table)).all()


def test_no_more_lists_are_learned_from_than_the_model_can_recognise(shop, large, taught, monkeypatch):
    monkeypatch.setattr(ledger, "MOST_MARKS", 4000)
    model = clickrank.fit(large, ranker="mlp", epochs=1, **QUICK)
    learned = shop.table[np.concatenate(taught[0])]["list_id"].n_unique()
    assert "a random 64%" in model.training.notes[0]
    assert clickrank.evaluate(model, shop.table).trained_on == learned


def test_the_parts_are_removed_after_training(large, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    clickrank.fit(large, ranker="mlp", epochs=1, **QUICK)
    assert not list(tmp_path.glob("clickrank-*"))


def test_dpin_says_that_it_keeps_to_a_sample():
    table = clickrank.simulate(2000, length=8, features=3, visitors=50, days=5).table
    notes = clickrank.fit(clickrank.read_log(table, memory="5MB"), ranker="dpin", epochs=1, **QUICK).training.notes
    assert "a random" in notes[0]
    assert "does not stream" in notes[1]
