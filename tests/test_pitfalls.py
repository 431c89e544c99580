"""Ways in which ranking tools are known to fail their users, each tried through the public interface.

Those of particular engines are in tests/export, those of event streams in tests/log, and those of clusters in
tests/spark.
"""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import clickrank
from clickrank import InputError, metrics


@pytest.fixture(scope="module")
def world():
    return clickrank.simulate(4000, seed=7, features=5, length=10, shuffled=0.5, skill=0.3, click_scale=1)


def quality(world, model):
    unseen = world.unseen(400)
    return float(metrics.ndcg(unseen["grade"], model.predict(unseen), unseen["list_id"]))


def curve(log, **options):
    return dict(clickrank.estimate_bias(log, **options).table().select("position", "examination").iter_rows())


def test_positions_are_one_named_column(world):
    renamed = clickrank.read_log(world.table.rename({"position": "slot_no"}), position="slot_no")
    assert curve(renamed) == curve(world.log)


def test_missing_rows_do_not_shift_the_positions_after_them(world):
    gappy = curve(clickrank.read_log(world.table.filter(~pl.col("position").is_in([2, 3]))))
    assert gappy[4] == pytest.approx(1 / 4, rel=0.2)


def test_a_missing_position_column_is_named(world):
    with pytest.raises(InputError, match="position"):
        clickrank.fit(world.table.drop("position"))


def test_the_bias_is_saved_with_the_model_and_training_resumes(world, tmp_path):
    first, second = (world.table.filter(pl.col("list_id") % 2 == half) for half in (0, 1))
    model = clickrank.fit(first, ranker="lambdamart", debias="pair-debias", bias=clickrank.estimate_bias(first))
    model.save(tmp_path / "model")
    reopened = clickrank.load(tmp_path / "model")
    assert reopened.bias.table().equals(model.bias.table())
    assert quality(world, clickrank.update(reopened, second).model) > quality(world, model) - 0.01


def test_an_estimated_curve_plugs_into_training(world):
    corrected = clickrank.fit(world.log, ranker="lambdamart", debias="ips", bias=clickrank.estimate_bias(world.log))
    assert quality(world, corrected) > quality(world, clickrank.fit(world.log, ranker="lambdamart", debias="none"))


def test_a_pandas_frame_of_clicks_is_all_that_is_needed(world):
    frame = world.table.to_pandas()
    assert (clickrank.fit(frame).predict(frame) == clickrank.fit(world.log).predict(world.table)).all()


def test_unique_queries_without_a_shuffle_are_called_weak_evidence():
    table = clickrank.simulate(2000, features=4).table
    assert clickrank.estimate_bias(table).evidence == "features"
    assert clickrank.estimate_bias(table.select("list_id", "position", "click")).evidence == "none"


def test_row_and_column_stand_in_for_a_position(world):
    place = pl.col("position") - 1
    grid = world.table.with_columns(row=place // 5, column=place % 5).drop("position")
    slots = clickrank.estimate_bias(grid).table().select("position", "row", "column").rows()
    assert slots[6] == (7, 2, 2)


def test_interleaved_lists_give_scores_in_input_order(world):
    order = np.random.default_rng(0).permutation(world.table.height)
    mixed = world.table[order]
    assert (clickrank.fit(mixed).predict(mixed) == clickrank.fit(world.log).predict(world.table)[order]).all()


def test_a_list_id_that_joins_everything_is_called_wrong(world):
    with pytest.raises(InputError, match=r"list.id"):
        clickrank.fit(world.table.with_columns(list_id=pl.lit("shop")))


def test_a_list_id_that_joins_nothing_is_called_wrong(world):
    with pytest.raises(InputError, match=r"list.id"):
        clickrank.fit(world.table.with_columns(list_id=pl.int_range(pl.len())))


@pytest.mark.parametrize("ranker", ["softmax-gbdt", "lambdamart"])
@pytest.mark.parametrize("scale", [0.13, 72])
def test_labels_may_be_large_or_fractional(world, ranker, scale):
    graded = world.unseen(400, seed=1).with_columns(label=pl.col("grade") * scale)
    assert quality(world, clickrank.fit(graded.drop("grade", "attraction", "production"), ranker=ranker)) > 0.95


def test_a_constant_model_is_not_credited_with_the_order_of_the_rows():
    best_first, best_last = (float(metrics.ndcg(labels, [0, 0, 0], k=1)) for labels in ([1, 0, 0], [0, 0, 1]))
    assert best_first == best_last == pytest.approx(1 / 3)


def test_a_constant_model_is_not_credited_with_production_s_order():
    table = clickrank.simulate(4000, features=3, shuffled=0.2, skill=0.9).table.with_columns(flat=1.0)
    assert clickrank.evaluate("flat", table).lift["click"].high < 0


def test_a_printed_metric_names_its_conventions():
    printed = str(metrics.ndcg([0, 2, 0], [2, 1, 5], ["a", "a", "b"]))
    assert all(words in printed for words in ("gain", "ties", "1 skipped"))


def test_another_process_trains_the_same_model(world, tmp_path):
    world.table.write_parquet(tmp_path / "log.parquet")
    program = "import clickrank; clickrank.fit('log.parquet', trees=10, threads=2).save('model')"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    here = clickrank.fit(world.log, trees=10, threads=2)
    assert (clickrank.load(tmp_path / "model").predict(world.table) == here.predict(world.table)).all()
