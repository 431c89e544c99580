"""Models that earlier releases saved still open, and give the scores that they gave then.

Each folder in `saved` is one format version. It has a simulated log, a model of each family, and their scores.
"""

from pathlib import Path

import polars as pl
import pytest

import clickrank
from clickrank.model.file import FORMAT_VERSION
from clickrank.rankers.methods import RANKERS

SAVED = Path(__file__).parent / "saved"
MODELS = sorted(SAVED.glob("*/*.model"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_model_opens_whole(path, tmp_path):
    log, scores = (pl.read_parquet(path.with_name(name)) for name in ("log.parquet", "scores.parquet"))
    clickrank.load(path).save(tmp_path / "again.model")
    for model in clickrank.load(path), clickrank.load(tmp_path / "again.model"):
        rows = log.head(scores.height)
        assert model.predict(rows) == pytest.approx(scores[path.stem].to_numpy(), rel=1e-4, abs=1e-5)
        assert model.bias.table()["examination"].to_list()[0] == 1
        assert len(model.trained_on) == model.prepare(log).n_lists
        if RANKERS[model.ranker].pointwise:
            assert model.click_rate(rows, 2) == pytest.approx(scores[f"{path.stem} rate"].to_numpy(), rel=1e-4)
        if model.ranker == "dpin":
            assert model.click_matrix(rows, user_id=3)[:, 1] == pytest.approx(scores["dpin user"].to_numpy(), rel=1e-4)


@pytest.mark.parametrize("path", [path for path in MODELS if path.stem == "softmax-gbdt"])
def test_a_saved_model_keeps_its_lift_and_knows_its_lists(path):
    model = clickrank.load(path)
    assert model.lift.lift["click"].low < model.lift.lift["click"].value
    assert "was replaced" in clickrank.update(model, path.with_name("log.parquet")).notes[0]


def test_every_kind_of_scorer_is_kept_in_the_current_format():
    kept = {RANKERS[path.stem].scorer for path in SAVED.glob(f"format-{FORMAT_VERSION}/*.model")}
    assert kept == {method.scorer for method in RANKERS.values()}
