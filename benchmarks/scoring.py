"""`Model.predict` beside LightGBM's `predict`, on one thread: 40 features, 300 trees of up to 31 leaves.

LightGBM scores two models: ours, exported (the same trees, so the same scores), and one that it trained itself.
"Faster" compares with the quicker of the two. Each call scores the same rows again, which suits LightGBM's branches.
A Polars frame reaches LightGBM as a matrix, and the conversion is timed. A time is the least of several rounds.
"""

import os

# Read when the libraries are imported.
os.environ["NUMBA_NUM_THREADS"] = os.environ["POLARS_MAX_THREADS"] = "1"

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl

import clickrank

TREES, LEAVES = 300, 31
LISTS = 5000  # Of 20 rows each.
KINDS = {"numeric": {"features": 40, "categorical": 0}, "mixed": {"features": 32, "categorical": 8, "missing": 0.1}}
ROUNDS, ROUND_SECONDS = 5, 0.02


def least_times(calls):
    """Seconds for each call. They take turns, so that a busy moment slows them all."""
    least = [np.inf] * len(calls)
    for _ in range(ROUNDS):
        for index, call in enumerate(calls):
            count, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < ROUND_SECONDS:
                call()
                count += 1
            least[index] = min(least[index], elapsed / count)
        if sum(least) > 1:  # Calls this long are steady, and five rounds of them would take minutes.
            break
    return least


def as_matrix(frame, categories):
    codes = [pl.col(name).cast(pl.Enum(texts), strict=False).to_physical() for name, texts in categories.items()]
    return (frame.with_columns(codes) if codes else frame).to_numpy(order="c")


def as_pandas(frame, categories):
    return frame.with_columns(
        pl.col(name).cast(pl.Enum(texts), strict=False) for name, texts in categories.items()
    ).to_pandas()


def exported_booster(model):
    with tempfile.TemporaryDirectory() as folder:
        model.export(Path(folder) / "model.txt")
        return lightgbm.Booster(model_file=Path(folder) / "model.txt")


def native_booster(table, model):
    table = table.sort("list_id")
    frame = as_pandas(table.select(model.features), model.categories)
    sizes = table["list_id"].rle().struct.field("len").to_numpy()
    data = lightgbm.Dataset(frame, table["click"].to_numpy(), group=sizes, categorical_feature=list(model.categories))
    return lightgbm.train({"objective": "lambdarank", "num_leaves": LEAVES, "verbosity": -1}, data, TREES)


def lightgbm_scores(booster, candidates, categories):
    if isinstance(candidates, pl.DataFrame):
        candidates = as_matrix(candidates, categories)
    return booster.predict(candidates, num_threads=1)


def shown(seconds):
    return f"{seconds * 1e6:,.0f} µs" if seconds < 0.01 else f"{seconds * 1e3:,.0f} ms"


def report(kind, sizes):
    options = KINDS[kind]
    simulation = clickrank.simulate(lists=LISTS, seed=1, **options)
    model = clickrank.fit(simulation.log, trees=TREES, leaves=LEAVES)
    boosters = exported_booster(model), native_booster(simulation.table, model)
    leaves = [sum(tree["num_leaves"] for tree in booster.dump_model()["tree_info"]) for booster in boosters]
    print(f"\n{len(model.features)} {kind} features, {len(model.categories)} of them categorical. ", end="")
    print(
        f"Our model has {boosters[0].num_trees()} trees and {leaves[0]:,} leaves; LightGBM's own has {leaves[1]:,}.\n"
    )
    print("| Rows | Input | clickrank | LightGBM, our model | LightGBM, its own | Faster | Largest difference |")
    print("|--:|---|--:|--:|--:|--:|--:|")
    categories = model.categories
    for size in sizes:
        frame = simulation.table.select(model.features).sample(size, with_replacement=True, seed=0)
        matrix = as_matrix(frame, categories)
        inputs = {
            "float32 matrix": matrix.astype(np.float32),
            "float64 matrix": matrix.astype(np.float64),
            "pandas": as_pandas(frame, categories),
            "Polars": frame,
        }
        for name, candidates in inputs.items():
            calls = [partial(model.predict, candidates)]
            calls += [partial(lightgbm_scores, booster, candidates, categories) for booster in boosters]
            difference = np.abs(calls[0]() - calls[1]()).max()
            ours, *theirs = least_times(calls)
            times = " | ".join(map(shown, [ours, *theirs]))
            print(f"| {size:,} | {name} | {times} | {min(theirs) / ours:.1f}x | {difference:.0e} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[1, 100, 100_000])
    parser.add_argument("--only", choices=KINDS)
    arguments = parser.parse_args()
    for kind in [arguments.only] if arguments.only else KINDS:
        report(kind, arguments.rows)


if __name__ == "__main__":
    main()
