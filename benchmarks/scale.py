"""Time and peak memory of the commands, with no flags, on logs that do not fit in their 4 GB.

    python -m benchmarks.scale FOLDER [--seed N] [--parts write fit tenths lightgbm spark bias] [--share X]

FOLDER needs 12 GB. The logs are written there once and are left for further runs. Each command is a process of its
own, and its memory is its peak resident size. LightGBM gets 100 trees of lambdarank with positions, on about as many
days as keep it within 4 GB. They are loaded sparingly: only the lists with a click, straight into one float32 matrix.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl

import clickrank
from benchmarks import peers, scale_logs
from benchmarks.accuracy import true_ndcg

FIT_ROWS, BIAS_ROWS, LIMIT = 48_000_000, 500_000_000, 4e9
PARTS = ("write", "fit", "tenths", "lightgbm", "spark", "bias")


def measured(*words):
    """Seconds, peak bytes and the output of a Python process."""
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.PIPE)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{words} failed")
    return time.perf_counter() - began, usage.ru_maxrss * 1024, output


def show(what, files, seconds, peak, result):
    rows = pl.scan_parquet(files).select(pl.len()).collect().item()
    size = sum(file.stat().st_size for file in files) / 1e9
    print(f"| {what} | {rows / 1e6:.1f}M | {size:.1f} | {seconds:.0f} | {peak / 1e9:.2f} | {result} |", flush=True)


def fit(folder, unseen):
    days = sorted((folder / "features").iterdir())
    for files in days[: len(days) // 10], days:
        seconds, peak, _ = measured("-m", "clickrank", "fit", *files, "-o", folder / "model")
        model = clickrank.load(folder / "model")
        result = f"NDCG@10 {true_ndcg(unseen, model.predict(unseen)):.4f}, {model.training.trees} trees"
        show("`clickrank fit`", files, seconds, peak, " ".join([result, *model.training.notes]))


def tenths(folder, unseen):
    """One tenth's NDCG is partly the luck of its curve, so this gives that of each."""
    parts = np.split(np.array(sorted((folder / "features").iterdir())), 10)
    found = [true_ndcg(unseen, clickrank.fit(files.tolist()).predict(unseen)) for files in parts]
    listed = ", ".join(f"{each:.4f}" for each in found)
    print(f"| each tenth | | | | | NDCG@10 {np.mean(found):.4f} on average: {listed} |", flush=True)


def train_lightgbm(files, trees, path):
    clicked = [pl.scan_parquet(file).filter(pl.col("click").any().over("list_id")) for file in files]
    roles = [day.select("click", "position").collect() for day in clicked]
    matrix, first = np.empty((sum(day.height for day in roles), len(scale_logs.FEATURES)), np.float32), 0
    for day, own in zip(clicked, roles, strict=True):
        for at in range(0, matrix.shape[1], 8):
            matrix[first : first + own.height, at : at + 8] = day.select(scale_logs.FEATURES[at : at + 8]).collect()
        first += own.height
    label, position = (pl.concat(roles)[name].to_numpy() for name in ("click", "position"))
    sizes = np.full(len(matrix) // scale_logs.LENGTH, scale_logs.LENGTH)
    data = lightgbm.Dataset(matrix, label.astype(np.float32), group=sizes, position=position, params={"verbosity": -1})
    del matrix
    lightgbm.train({"objective": "lambdarank", "verbosity": -1}, data, trees).save_model(path)


def rival(folder, unseen):
    """Its memory is linear in the days, so two short runs say how many it can hold."""
    days, path = sorted((folder / "features").iterdir()), folder / "lightgbm.txt"

    def run(count, trees):
        call = f"train_lightgbm({list(map(str, days[:count]))!r}, {trees}, {str(path)!r})"
        return measured("-c", f"from benchmarks.scale import train_lightgbm; {call}")

    one, three = (run(count, 1)[1] for count in (1, 3))
    count = int(np.clip(3 + (LIMIT - three) / max((three - one) / 2, 1), 1, len(days)))
    seconds, peak, _ = run(count, peers.TREES)
    scores = lightgbm.Booster(model_file=path).predict(unseen.select(scale_logs.FEATURES).to_numpy())
    show("LightGBM", days[:count], seconds, peak, f"NDCG@10 {true_ndcg(unseen, scores):.4f}")


def spark(folder, unseen):
    """A fifth of the log, on two executors of one core each. The memory is that of the driver's Python alone."""
    files = sorted((folder / "features").iterdir())[: scale_logs.DAYS // 5]
    words = ("fit", *files, "-o", folder / "model", "--spark", "local-cluster[2,1,1024]")
    seconds, peak, _ = measured("-m", "clickrank", *words)
    model = clickrank.load(folder / "model")
    result = f"NDCG@10 {true_ndcg(unseen, model.predict(unseen)):.4f}"
    show("`clickrank fit --spark`", files, seconds, peak, " ".join([result, *model.training.notes]))


def bias(folder):
    seconds, peak, output = measured("-m", "clickrank", "bias", folder / "repeats", "--json")
    found = json.loads(output)
    error = np.abs([slot["examination"] for slot in found["table"]] / scale_logs.EXAMINATION - 1).max()
    result = f"{found['evidence']}, largest error {error:.2%} {' '.join(found['notes'])}"
    show("`clickrank bias`", sorted((folder / "repeats").iterdir()), seconds, peak, result)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--share", type=float, default=1.0, help="of the rows, for a quick trial")
    arguments = parser.parse_args()
    folder, seed, parts = arguments.folder, arguments.seed, arguments.parts
    if "write" in parts and not (folder / "features").exists():
        scale_logs.write_features(folder / "features", int(FIT_ROWS * arguments.share), seed)
    if "write" in parts and not (folder / "repeats").exists():
        cells = scale_logs.write_repeats(folder / "repeats", int(BIAS_ROWS * arguments.share) + 400, seed)
        print(f"The log of repeats has {cells:,} cells.")
    unseen = scale_logs.world(seed).unseen(20_000)
    print("| Run | Rows | GB on disk | Seconds | Peak GB | Result |\n|---|--:|--:|--:|--:|---|")
    for part, run in zip(PARTS[1:], (fit, tenths, rival, spark, lambda folder, _: bias(folder)), strict=True):
        if part in parts:
            run(folder, unseen)


if __name__ == "__main__":
    main()
