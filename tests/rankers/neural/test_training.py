import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

import clickrank
from clickrank import InputError
from clickrank.metrics import ndcg
from clickrank.progress import listening
from clickrank.rankers.methods import RANKERS

PAIRS = [(name, debias) for name, row in RANKERS.items() if "neural" in row.train for debias in row.corrections]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]
WITHOUT_TORCH = """
import sys
sys.modules["torch"] = None
import clickrank, polars
rows = polars.read_parquet("rows.parquet")
print(clickrank.load("saved.model").predict(rows)[0])
try:
    clickrank.fit(rows, ranker="mlp", debias="none")
except clickrank.InputError as error:
    print(error)
"""


def quality(model, unseen):
    return float(ndcg(unseen["attraction"], model.predict(unseen), unseen["list_id"], k=5))


def test_the_seed_alone_decides_the_model_and_the_callers_random_numbers_stay(fit, unseen):
    torch.manual_seed(1)
    first, state = fit(dropout=0.2).predict(unseen), torch.get_rng_state()
    assert state.equal(torch.manual_seed(1).get_state())
    torch.manual_seed(2)
    with torch.no_grad():
        np.testing.assert_array_equal(fit(dropout=0.2).predict(unseen), first)
    assert not np.allclose(fit(dropout=0.2, seed=1).predict(unseen), first)


def test_held_out_lists_stop_the_training(fit):
    training = fit(epochs=None, patience=2).training
    assert training.held_out == "the latest lists"
    assert training.trees == np.argmin(training.learning_curve)
    assert len(training.learning_curve) <= training.trees + 3


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("stage", ["Finding when to stop", "Training the network"])
def test_an_interrupted_run_resumes_to_the_same_model(fit, unseen, tmp_path, stage, device):
    options, rounds = {"epochs": None, "patience": 1, "dropout": 0.1, "batch": 256, "device": device}, []

    def interrupt(name, done, _):
        if (name, done) == (stage, 2):
            raise KeyboardInterrupt

    with listening(interrupt), pytest.raises(KeyboardInterrupt):
        fit(checkpoint=tmp_path, **options)
    assert "resumed" not in fit(checkpoint=tmp_path, **options | {"epochs": 1}).training.notes[0]
    with listening(lambda name, done, _: name == stage and rounds.append(done)):
        resumed = fit(checkpoint=tmp_path, **options)
    assert rounds[0] == 2
    assert not list(tmp_path.iterdir())
    np.testing.assert_allclose(resumed.predict(unseen), fit(**options).predict(unseen), atol=1e-3 * (device != "cpu"))


def test_a_diverging_loss_is_an_error_that_says_what_to_do(fit):
    with pytest.raises(InputError, match=r"diverged.*Lower learning_rate"):
        fit(learning_rate=1, hidden=[256] * 4, weight_decay=0)


@pytest.mark.parametrize("device", DEVICES)
def test_a_tower_of_ones_own_is_trained_and_reloads_without_its_code(fit, world, unseen, tmp_path, device):
    pytest.importorskip("onnxruntime")
    tower = nn.Sequential(nn.LazyLinear(12), nn.BatchNorm1d(12), nn.GELU())
    model = fit(tower=tower, device=device)
    model.save(tmp_path / "saved.model")
    loaded = clickrank.load(tmp_path / "saved.model")
    np.testing.assert_array_equal(loaded.predict(unseen), model.predict(unseen))
    assert quality(model, unseen) > 0.9
    assert tower[0].has_uninitialized_params()
    with pytest.raises(InputError, match="own tower"):  # and not the lift of some other network
        clickrank.evaluate(loaded, world.log)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tower": nn.Linear(99, 4)}, "LazyLinear"),
        ({"tower": lambda width: width}, "must return a torch.nn.Module"),
        ({"tower": nn.Flatten(0)}, "one matrix"),
        ({"hidden": []}, "1 to 64 layers"),
        ({"epochs": 0}, "epochs must be"),
        ({"device": "tpu"}, "It has: cpu"),
        ({"anchor": 1}, "Unknown option"),
        ({"ranker": "dpin", "width": 9}, "heads=2"),
    ],
)
def test_a_wrong_option_is_explained(fit, options, message):
    with pytest.raises(InputError, match=message):
        fit(**options)


def test_without_pytorch_a_model_still_scores_and_fit_names_the_extra(fit, world, tmp_path):
    model = fit(ranker="dpin", epochs=1)
    model.save(tmp_path / "saved.model")
    world.table.write_parquet(tmp_path / "rows.parquet")
    run = subprocess.run(
        [sys.executable, "-c", WITHOUT_TORCH], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    score, message = run.stdout.splitlines()
    assert float(score) == model.predict(world.table)[0]
    assert "'neural' extra" in message


@needs_gpu
@pytest.mark.parametrize(("ranker", "debias"), PAIRS)
def test_a_gpu_learns_what_the_processor_does(fit, unseen, ranker, debias):
    on_gpu, on_cpu = (fit(ranker=ranker, debias=debias, device=device) for device in ("cuda", "cpu"))
    assert np.corrcoef(on_gpu.predict(unseen), on_cpu.predict(unseen))[0, 1] > 0.99
