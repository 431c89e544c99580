import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import clickrank
from clickrank import InputError
from clickrank.model import file


@pytest.fixture(scope="module")
def table():
    return clickrank.simulate(800, features=4, categorical=1, missing=0.1, purchases=True, queries=50, days=20).table


@pytest.fixture(scope="module")
def model(table):
    return clickrank.fit(table, trees=5, rates=["item_id"])


def test_a_model_opens_whole(model, table, tmp_path):
    model.save(tmp_path / "first")
    again = clickrank.load(tmp_path / "first")
    assert (again.predict(table) == model.predict(table)).all()
    assert again.summary() == model.summary()
    assert again.bias.table().equals(model.bias.table())
    again.save(tmp_path / "second")
    assert (tmp_path / "second").read_bytes() == (tmp_path / "first").read_bytes()


def test_damage_is_reported_or_harmless(model, table, tmp_path):
    path = tmp_path / "model"
    model.save(path)
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for place in rng.integers(len(whole), size=150):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            assert (clickrank.load(path).predict(table.head(50)) == model.predict(table.head(50))).all()
        except InputError:
            refused += 1
    assert refused > 100
    for content in b"", whole[: len(whole) // 2], b"list_id,click\n":
        path.write_bytes(content)
        with pytest.raises(InputError, match="damaged, or is not a clickrank model"):
            clickrank.load(path)


def test_a_later_format_asks_for_an_upgrade(model, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(file, "FORMAT_VERSION", file.FORMAT_VERSION + 1)
        model.save(tmp_path / "model")
    with pytest.raises(InputError, match="Upgrade"):
        clickrank.load(tmp_path / "model")


def test_an_interrupted_save_leaves_the_old_file(model, tmp_path, monkeypatch):
    def interrupted(stream, array, **options):
        stream.write(b"half")
        raise KeyboardInterrupt

    (tmp_path / "model").write_text("old")
    monkeypatch.setattr(np, "save", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.save(tmp_path / "model")
    assert [(path.name, path.read_text()) for path in Path(tmp_path).iterdir()] == [("model", "old")]


def test_scoring_imports_no_trainer(table, tmp_path):
    clickrank.fit(table, trees=2).save(tmp_path / "model")
    program = (
        "import sys, numpy, clickrank; clickrank.load(sys.argv[1]).predict(numpy.zeros((1, 6)));"
        "print({'lightgbm', 'torch', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path / "model"], text=True).strip() == "set()"
