"""Spark with one and with two executors beside one machine, on a frame with skewed and empty partitions.

    python -m benchmarks.scale_spark [--seed N] [--lists N] [--executors N ...]

The executors have one core each, on this machine. Differences are the largest absolute ones from the in-memory result:
of the curve and its interval, of the corrected click rates, and of the lift of a column of scores and its interval.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

import clickrank
from benchmarks.accuracy import true_ndcg
from clickrank.spark.session import start


def run(source, unseen):
    seconds = {}

    def timed(verb, *arguments, **options):
        began = time.perf_counter()
        result = getattr(clickrank, verb)(*arguments, **options)
        seconds[verb] = time.perf_counter() - began
        return result

    log = timed("read_log", source, ignore=["guess"])
    bias = timed("estimate_bias", log)
    rates = timed("features", log, bias=bias)["click_rate"].to_numpy()
    lift = timed("evaluate", "guess", log, bias=bias).lift["click"]
    model = timed("fit", log, bias=bias)
    counted = bias.table().select("examination", "low", "high").to_numpy(), rates, np.array([*vars(lift).values()])
    return counted, true_ndcg(unseen, model.predict(unseen)), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--lists", type=int, default=30_000)
    parser.add_argument("--executors", type=int, nargs="+", default=[1, 2])
    arguments = parser.parse_args()
    world = clickrank.simulate(arguments.lists, arguments.seed, queries=arguments.lists // 2, shuffled=0.05, hidden=0.1)
    table, unseen = world.table.with_columns(guess=world.truth["attraction"]), world.unseen(10_000)
    print(
        "| Where | Curve | Rates | Lift | NDCG@10 | Seconds: read, bias, rates, lift, fit |\n|---|--:|--:|--:|--:|--:|"
    )

    def show(where, counted, quality, seconds):
        gaps = " | ".join(f"{np.abs(own - other).max():.0e}" for own, other in zip(counted, local[0], strict=True))
        times = ", ".join(f"{each:.1f}" for each in seconds.values())
        print(f"| {where} | {gaps} | {quality:.4f} | {times} |", flush=True)

    show("in memory", *(local := run(table, unseen)))
    with tempfile.TemporaryDirectory() as folder:
        table.write_parquet(path := Path(folder, "log.parquet"))
        for executors in arguments.executors:
            session = start(f"local-cluster[{executors},1,1536]")
            rows = session.read.parquet(str(path))
            show(f"Spark, {executors}", *run(rows.repartition(6, rows["position"] > 1), unseen))
            session.stop()


if __name__ == "__main__":
    main()
