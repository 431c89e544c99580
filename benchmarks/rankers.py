"""Every ranker with its defaults: on true grades, on simulated clicks, and at two sizes.

    python -m benchmarks.rankers [FIRST_SEED] [--seeds N] [--rows N] [--part PART ...] [--ranker NAME ...]

grades   NDCG@10 (gain 2^grade - 1; queries with nothing relevant are skipped) over five folds, beside LightGBM's
         lambdarank. MQ2008's folds are its five published parts. Its unscaled copy has the same queries, with each
         feature given a heavy tail, an offset and a scale between 0.001 and 1,000,000.
clicks   True NDCG@10 on unseen queries, with the default correction and with none, as a mean over four kinds of log.
scaling  Seconds and added peak memory of `fit`, in a new process, at a tenth of --rows and at all.
         Memory is read from /proc, so this part needs Linux.

DPIN takes no grades and needs users' histories, so it has a benchmark of its own.
"""

import argparse
import ctypes
import re
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl

import clickrank
from benchmarks import public
from benchmarks.peers import lightgbm_ranker
from clickrank.rankers.methods import RANKERS

PEER = "LightGBM lambdarank"
CONTESTANTS = {name: {"ranker": name} for name in RANKERS if name != "dpin"} | {
    "xgboost-lambda": {"ranker": "xgboost", "loss": "lambda"},
    "xgboost-dart": {"ranker": "xgboost", "booster": "dart"},
    "xgboost-gblinear": {"ranker": "xgboost", "booster": "gblinear"},
}
FOLDS = 5
LENGTH = 20
CLICK_LISTS = 5000
CLICK_LOGS = (
    {"relevance": "smooth", "shuffled": 0.05},
    {"relevance": "linear", "users": "cascade", "queries": 500},
    {"relevance": "steps", "users": "row-skipping", "grid": 4, "shuffled": 0.05, "hidden": 0.3},
    {"relevance": "skewed", "users": "trust", "missing": 0.2},
)


@cache
def graded_sets():
    """Each set's table and the fold of each row."""
    mq2008, example = public.mq2008(), public.lightgbm_example()
    parts = [(public.FOLDER / "mq2008" / f"S{part + 1}.txt").read_bytes().splitlines() for part in range(FOLDS)]
    published = np.repeat(np.arange(FOLDS), list(map(len, parts)))
    names = features_of(mq2008)
    scales = 10 ** np.random.default_rng(0).uniform(-3, 6, len(names))
    unscaled = mq2008.with_columns(
        ((pl.col(name).cast(pl.Float64) * 6).exp() + 50) * scale for name, scale in zip(names, scales, strict=True)
    )
    return {
        "MQ2008": (mq2008, published),
        "MQ2008, unscaled": (unscaled, published),
        "LightGBM example": (example, public.fold_of(example, FOLDS, 0)),
    }


def features_of(table):
    return [name for name in table.columns if name not in ("list_id", "label")]


def quality(table, grade, scores):
    return float(clickrank.metrics.ndcg(table[grade], scores, table["list_id"], k=10, gain="exponential"))


def grades(name, arguments):
    row = {}
    for title, (table, fold) in graded_sets().items():
        scores = np.empty(table.height)
        for held in range(FOLDS):
            known = table.filter(fold != held)
            if name == PEER:
                predict = lightgbm_ranker(known.sort("list_id", maintain_order=True), features_of(table), "label")
            else:
                predict = clickrank.fit(known, seed=arguments.first_seed, **CONTESTANTS[name]).predict
            scores[fold == held] = predict(table.filter(fold == held))
        row[title] = f"{quality(table, 'label', scores):.3f}"
    return row


@cache
def click_log(seed, kind):
    simulation = clickrank.simulate(CLICK_LISTS, seed, length=LENGTH, **CLICK_LOGS[kind])
    return simulation, clickrank.estimate_bias(simulation.log, intervals=False), simulation.unseen()


def clicks(name, arguments):
    """For LightGBM, the correction is its `position`."""
    results = []
    for run in range(arguments.seeds * len(CLICK_LOGS)):
        simulation, bias, unseen = click_log(arguments.first_seed + run, run % len(CLICK_LOGS))
        if name == PEER:
            features = list(simulation.log.encoder.names)
            pair = [lightgbm_ranker(simulation.table, features, position=corrected) for corrected in (True, False)]
        else:
            choices = {"bias": bias}, {"debias": "none"}
            pair = [clickrank.fit(simulation.log, **choice, **CONTESTANTS[name]).predict for choice in choices]
        results.append([quality(unseen, "grade", predict(unseen)) for predict in pair])
    corrected, plain = np.array(results).T
    gains = " ".join(f"{gain:+.2f}" for gain in (corrected - plain).reshape(-1, len(CLICK_LOGS)).mean(axis=0))
    return {"Clicks, corrected": f"{corrected.mean():.3f}", "Clicks, none": f"{plain.mean():.3f}", "Gain by log": gains}


def scaling(name, arguments):
    if name == PEER:
        return {}
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        small, large = process.submit(costs, name, arguments.rows, arguments.first_seed).result()
    return {
        f"{unit}, {arguments.rows // 10:,} / {arguments.rows:,} rows": f"{few:.3g} / {many:.3g} ({many / few:.1f}x)"
        for unit, few, many in zip(("Seconds", "MB"), small, large, strict=True)
    }


def costs(name, rows, seed):
    """Seconds and megabytes at each size. A first fit loads the libraries and the compiled loops."""
    measured = []
    for size in (rows // 10, rows // 10, rows):
        table = clickrank.simulate(size // LENGTH, seed, length=LENGTH, shuffled=0.05).table
        ctypes.CDLL(None).malloc_trim(0)  # or the fit would reuse memory that the simulation has freed
        Path("/proc/self/clear_refs").write_text("5")  # resets this process's peak
        before, began = megabytes("VmRSS"), time.perf_counter()
        clickrank.fit(table, **CONTESTANTS[name])
        measured.append((time.perf_counter() - began, megabytes("VmHWM") - before))
    return measured[1:]


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


PARTS = {"grades": grades, "clicks": clicks, "scaling": scaling}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("first_seed", type=int, nargs="?", default=1000)
    parser.add_argument("--seeds", type=int, default=1, help="simulated logs of each kind")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--part", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--ranker", nargs="+", choices=[*CONTESTANTS, PEER], default=[*CONTESTANTS, PEER])
    arguments = parser.parse_args()
    columns = []
    for name in arguments.ranker:
        row = {"Ranker": name}
        for part in arguments.part:
            row |= PARTS[part](name, arguments)
        if not columns:
            columns = list(row)
            print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
        print(f"| {' | '.join(row.get(column, '') for column in columns)} |", flush=True)


if __name__ == "__main__":
    main()
