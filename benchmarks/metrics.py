"""NDCG@10 and MAP beside pytrec_eval, from flat arrays to the two means, and the time of a first call.

Run as `python -m benchmarks.metrics`. Both sides start from the same arrays and must reach the same values.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict

import numpy as np
import polars as pl
import pytrec_eval

from clickrank import metrics

LENGTH = 50
GRADE_SHARES = (0.5, 0.25, 0.15, 0.07, 0.03)
CASES = {
    "grouped": "Rows grouped by list, integer ids",
    "grouped-text": "Rows grouped by list, text ids in Polars",
    "shuffled": "Shuffled rows, integer ids",
    "polars": "Shuffled rows, text ids in Polars",
    "objects": "Shuffled rows, text ids as Python strings",
}
FIRST_CALL = "import clickrank; print(clickrank.metrics.ndcg([0, 1] * 5, range(10), {ids}))"


def make(case, count):
    rng = np.random.default_rng(0)
    lists = np.repeat(np.arange(count), LENGTH)
    if not case.startswith("grouped"):
        lists = rng.permutation(lists)
    labels = rng.choice(len(GRADE_SHARES), len(lists), p=GRADE_SHARES)
    scores = labels + 2 * rng.normal(size=len(lists))
    if case in ("grouped-text", "polars", "objects"):
        text = pl.Series([f"query-{number}" for number in range(count)]).gather(lists)
        lists = text.to_numpy() if case == "objects" else text
    return labels, scores, lists


def ours(labels, scores, lists):
    """Two independent calls: nothing is shared between them."""
    return float(metrics.ndcg(labels, scores, lists, k=10)), float(metrics.average_precision(labels, scores, lists))


def peer(labels, scores, lists):
    """The quickest conversion that we found: only relevant rows are judged, and document names are made once."""
    names = [str(number) for number in range(LENGTH)]
    judged, run = defaultdict(dict), defaultdict(dict)
    ids = lists.to_list() if isinstance(lists, pl.Series) else lists.tolist()
    for list_id, label, score in zip(ids, labels.tolist(), scores.tolist(), strict=True):
        ranked = run[list_id]
        name = names[len(ranked)]
        ranked[name] = score
        if label:
            judged[list_id][name] = label
    judged, run = ({str(key): value for key, value in table.items()} for table in (judged, run))
    results = pytrec_eval.RelevanceEvaluator(judged, {"ndcg_cut.10", "map"}).evaluate(run).values()
    return np.mean([result["ndcg_cut_10"] for result in results]), np.mean([result["map"] for result in results])


def fastest(function, arrays, repeats):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        values = function(*arrays)
        seconds.append(time.perf_counter() - start)
    return min(seconds), values


def first_call(ids):
    """A new process with no cached bytecode, not even the standard library's, so slower than any fresh install."""
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | {"PYTHONPYCACHEPREFIX": empty, "NUMBA_CACHE_DIR": empty}
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-c", FIRST_CALL.format(ids=ids)], env=environment, check=True, capture_output=True
        )
        return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lists", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=2, help="each side's fastest run counts")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()

    print(f"| {options.lists:,} lists of {LENGTH} | clickrank | pytrec_eval | Speed-up | Largest difference |")
    print("|---|---:|---:|---:|---:|")
    for case in options.cases:
        arrays = make(case, options.lists)
        (our_time, our_values), (peer_time, peer_values) = (fastest(f, arrays, options.repeats) for f in (ours, peer))
        difference = np.abs(np.subtract(our_values, peer_values)).max()
        times = f"{our_time:.2f} s | {peer_time:.2f} s | {peer_time / our_time:.1f}x"
        print(f"| {CASES[case]} | {times} | {difference:.0e} |", flush=True)
    numbers, text = first_call("[1] * 10"), first_call("['a'] * 10")
    print(f"\nA first call on ten rows, imports included: {numbers:.2f} s with integer ids, {text:.2f} s with text.")


if __name__ == "__main__":
    main()
