"""Accuracy of the neural rankers.

    python -m benchmarks.neural SUITE [--seed N] [--lists N] [--worlds N] [--jobs N]

corrections  true NDCG@10 under 1/rank examination, with and without hidden signal; the features are the only evidence
habits       PAUC on later lists where visitors differ, DPIN's calibration, and the clicks that its placement earns
expedia      Expedia's shuffled searches, cross-validated, on real clicks
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache
from itertools import product
from multiprocessing import get_context

import numpy as np
import polars as pl

import clickrank
from benchmarks import public
from benchmarks.accuracy import show, true_ndcg
from clickrank.model.placement import placement_scores
from clickrank.rankers.methods import RANKERS
from clickrank.simulation import RELEVANCE

FOLDS = 5
METHODS = {f"mlp {debias}": {"ranker": "mlp", "debias": debias} for debias in sorted(RANKERS["mlp"].corrections)}
METHODS |= {ranker: {"ranker": ranker} for ranker in ("ranknet", "lambdarank", "dpin", "softmax-gbdt")}
UNANCHORED = {f"{name}, anchor 0": METHODS[name] | {"anchor": 0} for name in ("mlp shallow-tower", "mlp pal")}
RIVALS = {name: METHODS[name] for name in ("mlp position-feature", "mlp shallow-tower", "mlp pal", "dpin")}
RIVALS["dpin, no Transformer"] = {"ranker": "dpin", "blocks": 0}
SETTINGS = {"Nothing hidden": {}, "Hidden 0.3": {"hidden": 0.3}}
CROWDS = {"Alike": {}, "Habits": {"habits": 0.9}, "Habits and tastes": {"habits": 0.9, "tastes": 0.8}}

simulated = lru_cache(1)(clickrank.simulate)


def corrected(number, setting, name, seed, lists):
    relevance = list(RELEVANCE)[number]
    world = simulated(lists, seed + number, relevance=relevance, visitors=lists // 10, days=14, **SETTINGS[setting])
    model, unseen = clickrank.fit(world.log, threads=1, **(METHODS | UNANCHORED)[name]), world.unseen(3000)
    return {"Setting": setting, "Method": name, "NDCG": true_ndcg(unseen, model.predict(unseen))}


def corrections(run, seed, lists, worlds):
    results = run(corrected, product(range(worlds), SETTINGS, METHODS | UNANCHORED, [seed], [lists]))
    table = results.pivot("Setting", index="Method", aggregate_function="mean")
    plain = table.filter(Method="mlp none")
    lead = pl.min_horizontal(pl.col(setting) - plain[setting].item() for setting in SETTINGS)
    show(f"Mean of {worlds} kinds of relevance", table.with_columns(lead.alias("Least lead")).iter_rows(named=True))


def with_habits(crowd, number, name, seed, lists):
    """Train on the first four fifths of the lists. DPIN's histories then follow the rest, as in a daily update."""
    people = {"visitors": lists // 100, "days": 28, "click_scale": 1, **CROWDS[crowd]}
    world = simulated(lists, seed + number, length=10, shuffled=0.03, **people)
    later = world.table["list_id"] >= 0.8 * lists
    model, test = clickrank.fit(world.table.filter(~later), threads=1, **RIVALS[name]), world.table.filter(later)
    scores, placed, ratio = model.predict(test), model.predict(world.table), None
    if model.ranker == "dpin":
        scores = np.concatenate([model.click_matrix(rows).diagonal() for rows in test.partition_by("list_id")])
        placed = placement_scores(model, world.log, "optimal")
        expected = world.truth.filter(later).select(pl.col("^attraction|attention$")).to_numpy().prod(1)
        slot = test["position"].to_numpy() - 1
        ratio = float(np.abs(np.bincount(slot, scores) / np.bincount(slot, expected / (slot + 1)) - 1).max())
    # The earlier lists keep production's order, so the later ones make all of the lift.
    lift = world.true_lift(np.where(later, placed, -world.table["position"].to_numpy()))["click"] / later.mean()
    pauc = float(clickrank.metrics.position_auc(test["click"], scores, test["position"]))
    return {"Visitors": crowd, "Method": name, "PAUC": pauc, "True lift": lift, "Worst slot's error": ratio}


def habits(run, seed, lists, worlds):
    results = run(with_habits, product(CROWDS, range(worlds), RIVALS, [seed], [lists]))
    means = results.group_by("Visitors", "Method", maintain_order=True).mean()
    show(f"Later lists, mean of {worlds} worlds", means.iter_rows(named=True))


def on_expedia(held, name, seed):
    """The log names no users, so for DPIN a visitor's country stands in for one."""
    table = public.expedia().drop("purchase", "revenue").with_columns(user_id="visitor_location_country_id")
    fold = np.where(table["randomized"].to_numpy() == 1, public.fold_of(table, FOLDS, seed), -1)
    model, test = clickrank.fit(table.filter(fold != held), threads=1, **METHODS[name]), table.filter(fold == held)
    values = clickrank.metrics.ndcg(test["click"], model.predict(test), test["list_id"], k=10).values
    return {"Method": name, "NDCG": values.tolist()}


def expedia(run, seed, *_):
    results = run(on_expedia, product(range(FOLDS), METHODS, [seed])).explode("NDCG")
    lead = pl.col("NDCG") - results.filter(Method="mlp none")["NDCG"].to_numpy()

    def row(name):
        own = results.filter(Method=name).with_columns(lead=lead)
        error = own["lead"].std() / own.height**0.5
        return {"Method": name, "NDCG@10": own["NDCG"].mean(), "Over mlp none": own["lead"].mean(), "Error": error}

    show("Expedia's shuffled searches; paired standard errors", map(row, METHODS))


if __name__ == "__main__":
    suites = {suite.__name__: suite for suite in (corrections, habits, expedia)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", choices=suites)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--lists", type=int, default=20_000)
    parser.add_argument("--worlds", type=int, default=len(RELEVANCE), choices=range(1, len(RELEVANCE) + 1))
    parser.add_argument("--jobs", type=int, default=2, help="models that are trained at once, each on one thread")
    arguments = parser.parse_args()
    with ProcessPoolExecutor(arguments.jobs, get_context("spawn")) as pool:

        def run(function, cases):
            results = []
            for result in pool.map(function, *zip(*cases, strict=True)):
                print(f"{result!s:.120}", file=sys.stderr)
                results.append(result)
            return pl.DataFrame(results, infer_schema_length=None)

        suites[arguments.suite](run, arguments.seed, arguments.lists, arguments.worlds)
