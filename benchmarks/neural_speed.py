"""Speed and memory of the neural rankers.

    python -m benchmarks.neural_speed SUITE [--rechub PYTHON] [--threads N]

training   rows a second beside a bare PyTorch loop, and beside torch-rechub if --rechub names a Python that has it
positions  DPIN's time for 100 candidates at 1 position and at 25
ids        time and peak memory with up to a million distinct ids (Linux only)
"""

import argparse
import subprocess
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl

import clickrank
from benchmarks.accuracy import show
from benchmarks.training import _megabytes
from clickrank.progress import listening

BATCH, PASSES, REPEATS, NUMERIC, CATEGORICAL = 1024, 5, 3, 13, 10
PEERS = Path(__file__).with_name("neural_peers_run.py")
ID_ROWS = 2_000_000


def _ours(log, threads):
    """Rows a second in the loop, and over the whole of `fit`, which also prepares, estimates bias and calibrates."""
    moments = []
    began = time.perf_counter()
    with listening(lambda stage, done, _: stage == "Training the network" and moments.append(time.perf_counter())):
        clickrank.fit(log, ranker="mlp", epochs=PASSES, batch=BATCH, threads=threads)
    whole = time.perf_counter() - began
    # Each round is announced as it begins, so the last one is not within these moments.
    loop = (moments[-1] - moments[0]) * len(moments) / (len(moments) - 1)
    return {"clickrank": PASSES * log.n_rows / loop, "clickrank, all of fit": PASSES * log.n_rows / whole}


def training(arguments):
    world = clickrank.simulate(10_240, 1000, features=NUMERIC, categorical=CATEGORICAL)
    clickrank.fit(world.table.head(20_000), ranker="mlp", epochs=1)
    matrix, click = world.log.matrix(), world.table["click"].to_numpy().astype(np.float32)
    peers = {"bare": sys.executable} | ({"rechub": arguments.rechub} if arguments.rechub else {})
    runs = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.npz"
        np.savez(
            path,
            numbers=matrix[:, :NUMERIC].astype("f4", "C"),
            codes=matrix[:, NUMERIC:].astype("i8", "C"),
            click=click,
        )
        for _ in range(REPEATS):
            runs.append(_ours(world.log, arguments.threads))
            for peer, python in peers.items():
                command = [python, PEERS, peer, path, str(BATCH), str(arguments.threads)]
                runs[-1][peer] = float(subprocess.run(command, capture_output=True, check=True).stdout)
    speeds = pl.DataFrame(runs).median().row(0, named=True)
    rows = (
        {"Trainer": name, "Rows a second": f"{speed:,.0f}", "Ours is": speeds["clickrank"] / speed}
        for name, speed in speeds.items()
    )
    show(f"Median of {REPEATS} runs on {arguments.threads} threads", rows)


def positions(arguments):
    world = clickrank.simulate(1000, 1000, length=25, visitors=5, days=7, habits=0.9)
    model, candidates = clickrank.fit(world.log, ranker="dpin", epochs=1), world.unseen(4).select("^f.*$")

    def row(name, call):
        return {"100 candidates": name, "Milliseconds": 1000 * min(timeit.repeat(call, number=20, repeat=10)) / 20}

    calls = {
        "at 1 position": lambda: model.click_matrix(candidates, user_id=0, positions=[1]),
        "at 25 positions": lambda: model.click_matrix(candidates, user_id=0, positions=range(1, 26)),
        "placed in 25, greedily": lambda: model.place(candidates, user_id=0, positions=range(1, 26)),
        "position-free scores": lambda: model.predict(candidates),
    }
    show("A user with a full history", (row(*each) for each in calls.items()))


def _with_ids(count, rare, threads):
    table = clickrank.simulate(ID_ROWS // 20, 1000, features=4, queries=1000).table
    table = table.with_columns(shop=np.random.default_rng(0).permutation(ID_ROWS) % count)
    log = clickrank.read_log(table, categorical=["shop"], features=["f0", "f1", "f2", "f3", "shop"])
    clickrank.fit(table.head(20_000), ranker="mlp", epochs=1)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, began = _megabytes("VmRSS"), time.perf_counter()
    model = clickrank.fit(log, ranker="mlp", epochs=1, rare=rare, threads=threads)
    figures = {"Seconds": f"{time.perf_counter() - began:.1f}", "Peak MB": round(_megabytes("VmHWM") - before)}
    return {"Distinct ids": f"{count:,}", "rare": rare, "Embedded": f"{model.scorer.shape.n_embeddings:,}"} | figures


def ids(arguments):
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = pool.map(_with_ids, (1000, 10**6, 10**6), (10, 10, 1), 3 * [arguments.threads])
        show(f"One pass over {ID_ROWS:,} rows; memory is above that of the process holding the log", rows)


if __name__ == "__main__":
    suites = {suite.__name__: suite for suite in (training, positions, ids)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", choices=suites)
    parser.add_argument("--rechub", metavar="PYTHON")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    suites[arguments.suite](arguments)
