"""Training time and peak memory, from a data frame to a model, beside LightGBM and XGBoost.

    python -m benchmarks.training [--seed N] [--lists N] [--cases NAME ...] [--contenders NAME ...]

Every contender grows 100 trees (of 31 leaves; XGBoost's are its default, of depth 6) on both cores, in a process of its
own that has first trained on a small log. Our time includes reading the frame and estimating the bias. Memory is the
peak resident size above that of the process holding the frame (Linux only).
"""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import polars as pl

import clickrank
from benchmarks import peers
from benchmarks.accuracy import true_ndcg

FEATURES = [f"f{number}" for number in range(40)]
CASES = {
    "slice": lambda lists: {"shuffled": 0.03},
    "features": lambda lists: {},
    "repeats": lambda lists: {"queries": lists // 40},
}


def ours(table, **options):
    return clickrank.fit(clickrank.read_log(table), trees=peers.TREES, leaves=31, **options).predict


CONTENDERS = {
    "lightgbm": lambda table: peers.lightgbm_ranker(table, FEATURES, position=True),
    "xgboost": lambda table: peers.xgboost_ranker(table, FEATURES),
    "default": ours,
    "lambdamart": lambda table: ours(table, ranker="lambdamart"),
}


def _megabytes(field):
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) / 1024


def measure(contender, folder):
    table = pl.read_parquet(folder / "log.parquet").rechunk()
    train = CONTENDERS[contender]
    train(pl.read_parquet(folder / "small.parquet"))
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, began = _megabytes("VmRSS"), time.perf_counter()
    predict = train(table)
    seconds, memory = time.perf_counter() - began, _megabytes("VmHWM") - before
    unseen = pl.read_parquet(folder / "unseen.parquet")
    return seconds, memory, true_ndcg(unseen, predict(unseen))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--lists", type=int, default=100_000)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    arguments = parser.parse_args()
    print("| Evidence | Trainer | Seconds | Against the first | Peak MB | NDCG@10 |\n|---|---|--:|--:|--:|--:|")
    for case in arguments.cases:
        with tempfile.TemporaryDirectory() as name:
            folder, world = Path(name), {"features": len(FEATURES), "hidden": 0.1, "seed": arguments.seed}
            simulation = clickrank.simulate(arguments.lists, **world, **CASES[case](arguments.lists))
            simulation.table.write_parquet(folder / "log.parquet", compression="uncompressed")
            simulation.unseen(5000).write_parquet(folder / "unseen.parquet")
            clickrank.simulate(400, **world, **CASES[case](400)).table.write_parquet(folder / "small.parquet")
            first = None
            for contender in arguments.contenders:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    seconds, memory, quality = process.submit(measure, contender, folder).result()
                first = first or seconds
                figures = f"{seconds:.2f} | {first / seconds:.1f}x | {memory:,.0f} | {quality:.3f}"
                print(f"| {case} | {contender} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
