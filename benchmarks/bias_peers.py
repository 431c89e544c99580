"""The bias curve from 10 million impressions with repeats, beside ultr-bias-toolkit and CLAX.

    make .bench/ready
    python -m benchmarks.bias_peers .bench/peers/bin/python [FIRST_SEED] [--seeds N] [--bumpy] [--only PEER ...]

Everybody starts from a data frame in memory, after imports. Our time includes `read_log` and the intervals, and our
kernels are compiled beforehand. Error is the mean over all slots but the first of |estimate / truth - 1|.
The true curve is 1 / position; `--bumpy` thins the clicks so that it follows no formula.
"""

import argparse
import json
import subprocess
import tempfile
import time
import tracemalloc
from collections import defaultdict
from pathlib import Path

import numpy as np

from clickrank.bias import estimate_bias
from clickrank.log import read_log
from clickrank.simulation import simulate

PEERS = ("pivot", "adjacent-chain", "all-pairs", "clax")
LOG = {"lists": 1_000_000, "length": 10, "queries": 10_000, "features": 1, "hidden": 0.3, "noise": 0.5}
BUMPS = np.array([1, 0.85, 0.95, 1, 0.7, 0.72, 0.8, 0.75, 0.85, 1])
ROLES = ("list_id", "query", "item_id", "position", "click")


def ours(table):
    started = time.perf_counter()
    log = read_log(table)
    read = time.perf_counter()
    curve = estimate_bias(log).table()["examination"].to_list()
    done = time.perf_counter()
    return {"clickrank": (curve, done - started), "clickrank, `estimate_bias` alone": (curve, done - read)}


def theirs(python, table, peers):
    with tempfile.TemporaryDirectory() as folder:
        log, results = Path(folder) / "log.parquet", Path(folder) / "results.json"
        table.write_parquet(log)
        script = Path(__file__).with_name("bias_peers_run.py")
        run = subprocess.run([python, "-I", script, log, results, *peers], capture_output=True, text=True)
        if run.returncode:
            raise SystemExit(run.stderr[-2000:])
        return json.loads(results.read_text())


def memory_table(seed):
    """The same cells in ever more rows."""
    print("\n| Rows | Distinct cells | Peak memory of `estimate_bias` |\n|---|---|---|")
    for lists in (100_000, 1_000_000):
        table = simulate(seed=seed, **LOG | {"lists": lists, "queries": 1000}).table.select(ROLES)
        log = read_log(table)
        tracemalloc.start()
        estimate_bias(log)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"| {table.height:,} | {table.n_unique(['query', 'item_id', 'position']):,} | {peak / 1e6:.0f} MB |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", help="an interpreter that has the peers")
    parser.add_argument("first_seed", type=int, nargs="?", default=1000)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--bumpy", action="store_true")
    parser.add_argument("--only", nargs="*", choices=PEERS, default=PEERS)
    arguments = parser.parse_args()
    ours(simulate(seed=0, **LOG | {"lists": 20_000, "queries": 200}).table.select(ROLES))
    errors, seconds = defaultdict(list), defaultdict(list)
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
        simulation = simulate(seed=seed, **LOG)
        table, truth = simulation.table.select(ROLES), simulation.examination["examination"].to_numpy()
        if arguments.bumpy:
            kept = np.random.default_rng(seed).random(table.height) < BUMPS[table["position"].to_numpy() - 1]
            table, truth = table.with_columns(click=table["click"].to_numpy() * kept), truth * BUMPS
        results = ours(table) | (theirs(arguments.python, table, arguments.only) if arguments.only else {})
        for name, (curve, took) in results.items():
            errors[name].append(np.abs(curve / truth - 1)[1:].mean())
            seconds[name].append(took)
    print("| Estimator | Error | Seconds | Against ours |\n|---|---|---|---|")
    for name in errors:
        took = np.median(seconds[name])
        print(f"| {name} | {np.mean(errors[name]):.2%} | {took:.2f} | {took / np.median(seconds['clickrank']):.1f}x |")
    memory_table(arguments.first_seed)


if __name__ == "__main__":
    main()
