"""The peers' half of `bias_peers`, run by their own interpreter: LOG.parquet RESULTS.json PEER..."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

BATCH = 4096
VALIDATION = 0.1


def toolkit(name):
    from ultr_bias_toolkit.bias import intervention_harvesting as harvesting

    estimator = {
        "pivot": harvesting.PivotEstimator,
        "adjacent-chain": harvesting.AdjacentChainEstimator,
        "all-pairs": harvesting.AllPairsEstimator,
    }[name]()
    return lambda log: estimator(log, query_col="query", doc_col="item_id").sort_values("position")["examination"]


def clax():
    """Its position-based model, trained as its README shows. It gets ready-made batches, which spares it a loader."""
    from clax import PositionBasedModel, Trainer
    from flax import nnx
    from optax import adamw

    def estimate(log):
        length = int(log["position"].max())
        pair = log.groupby(["query", "item_id"]).ngroup().to_numpy(np.int32) + 1
        columns = {
            "query_doc_ids": pair,
            "positions": log["position"].to_numpy(np.int32),
            "clicks": log["click"].to_numpy(np.float32),
            "mask": np.ones(len(log), bool),
        }
        pages = {name: values.reshape(-1, length) for name, values in columns.items()}
        starts = range(0, len(log) // length - BATCH + 1, BATCH)
        batches = [{name: values[start : start + BATCH] for name, values in pages.items()} for start in starts]
        model = PositionBasedModel(positions=length, query_doc_pairs=int(pair.max()), rngs=nnx.Rngs(0))
        held_out = int(VALIDATION * len(batches))
        Trainer(optimizer=adamw(0.003), epochs=50).train(model, batches[held_out:], batches[:held_out])
        examination = np.asarray(model.examination.prob(batches[0]))[0]
        return examination / examination[0]

    return estimate


def main(log_path, results_path, *peers):
    log = pd.read_parquet(log_path).astype({"click": np.int64})
    results = {}
    for peer in peers:
        estimate = clax() if peer == "clax" else toolkit(peer)
        started = time.perf_counter()
        curve = [float(value) for value in estimate(log)]
        results["CLAX" if peer == "clax" else f"ultr-bias-toolkit {peer}"] = curve, time.perf_counter() - started
    Path(results_path).write_text(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
