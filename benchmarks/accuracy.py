"""True NDCG@10 of the default ranker beside LightGBM and XGBoost.

    python -m benchmarks.accuracy SUITE [--seed N]

evidence   simulated logs with a 3% shuffled slice or with repeats; regret against a model trained on true grades
features   simulated logs with neither, as production knows more and more that the features do not
real       clicks simulated on MQ2008 and the LightGBM example, scored on all candidates of unseen queries
expedia    Expedia's shuffled searches, cross-validated, on real clicks
purchases  a four-column grid with purchases, scored on the true chance of a purchase
methods    every correction for the two boosted rankers
"""

import argparse
from itertools import product

import numpy as np
import polars as pl

import clickrank
from benchmarks import peers, public
from clickrank.rankers.methods import RANKERS
from clickrank.simulation import RELEVANCE, USERS

LISTS = 20_000
ON_GRIDS = ("row-skipping", "slower-decay", "middle-bias")
LEAST_REGRET = 0.002  # a regret near or below 0 counts as this, so that it cannot dominate a geometric mean


def true_ndcg(candidates, scores, truth="grade"):
    gain = "exponential" if truth == "grade" else "linear"
    return float(clickrank.metrics.ndcg(candidates[truth], scores, candidates["list_id"], k=10, gain=gain))


def show(title, rows):
    """Print a Markdown table as its rows arrive, and return them as a frame."""
    kept = []
    for row in rows:
        if not kept:
            print(f"\n{title}\n\n| {' | '.join(row)} |\n|{'---|' * len(row)}")
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row.values())
        print(f"| {' | '.join(cells)} |", flush=True)
        kept.append(row)
    return pl.DataFrame(kept)


def contest(table, candidates, truth="grade", label="click", plain=True, xgboost=True):
    """Each contender's NDCG on the candidates."""
    model = clickrank.fit(table.drop(label) if label != "click" else table)
    rivals = {"LightGBM position": peers.lightgbm_ranker(table, model.features, label, position=True)}
    if plain:
        rivals["LightGBM"] = peers.lightgbm_ranker(table, model.features, label)
    if xgboost:
        rivals["XGBoost unbiased"] = peers.xgboost_ranker(table, model.features, label)
    rivals["clickrank"] = model.predict
    return {name: true_ndcg(candidates, predict(candidates), truth) for name, predict in rivals.items()}


def _world(number, seed, users, **options):
    """Relevance functions take turns, out of step with the other options."""
    relevance = list(RELEVANCE)[(number + number // 4) % len(RELEVANCE)]
    grid = 4 if users in ON_GRIDS else None
    return relevance, clickrank.simulate(LISTS, seed + number, users=users, relevance=relevance, grid=grid, **options)


def evidence(seed):
    def rows():
        for number, (users, kind, hidden) in enumerate(product(USERS, ("slice", "repeats"), (0.0, 0.3))):
            options = {"shuffled": 0.03} if kind == "slice" else {"queries": LISTS // 20}
            relevance, simulation = _world(number, seed, users, hidden=hidden, **options)
            table, unseen = simulation.table, simulation.unseen(3000)
            graded = table.with_columns(simulation.truth["grade"], list_id="query").unique("item_id").sort("item_id")
            ideal = peers.lightgbm_ranker(graded, list(simulation.log.encoder.names), "grade")
            case = {"Users": users, "Evidence": kind, "Hidden": str(hidden), "Relevance": relevance}
            yield case | {"True grades": true_ndcg(unseen, ideal(unseen))} | contest(table, unseen, plain=False)

    table = show("With a shuffled slice or repeats", rows())
    peer = table["True grades"] - table.select(pl.max_horizontal("LightGBM position", "XGBoost unbiased")).to_series()
    ours = table["True grades"] - table["clickrank"]
    ratio = (peer.clip(LEAST_REGRET) / ours.clip(LEAST_REGRET)).log().mean()
    print(f"\nMean regret: better peer {peer.mean():.4f}, clickrank {ours.mean():.4f}.")
    print(
        f"Geometric mean of the ratios: {np.exp(ratio):.1f}x. Ours is larger in {(ours > peer).sum()} of {len(ours)}."
    )


def features(seed):
    def rows():
        for number, (users, hidden) in enumerate(product(("position", "cascade", "trust"), (0.0, 0.2, 0.5, 0.8))):
            production = {"skill": (0.4, 0.6, 0.85)[number % 3], "noise": (0.3, 0.0)[number // 2 % 2]}
            relevance, simulation = _world(number, seed, users, hidden=hidden, **production)
            case = {"Users": users, "Hidden": str(hidden), "Relevance": relevance}
            yield case | contest(simulation.table, simulation.unseen(3000), xgboost=False)

    table = show("With features as the only evidence", rows())
    for peer in "LightGBM position", "LightGBM":
        lead = table["clickrank"] - table[peer]
        print(f"\nLead over {peer}: mean {lead.mean():+.3f}, least {lead.min():+.3f}.")


def real(seed, folds=5):
    def rows():
        for name, table in ("MQ2008", public.mq2008()), ("LightGBM example", public.lightgbm_example()):
            fold, fifth = public.fold_of(table, folds, seed), round(table.height / table["list_id"].n_unique() / 5)
            for length in 20, fifth:
                results = []
                for held in range(folds):
                    simulation = clickrank.simulate(
                        10_000, seed + held, source=table.filter(fold != held), length=length
                    )
                    unseen = simulation.unseen(source=table.filter(fold == held))
                    production = {"Production": true_ndcg(unseen, unseen["production"])}
                    results.append(production | contest(simulation.table, unseen, xgboost=False))
                yield {"Features": name, "Shown": length} | pl.DataFrame(results).mean().row(0, named=True)

    show("Real features, mean of five folds of queries", rows())


def expedia(seed, folds=5):
    table = public.expedia().drop("purchase", "revenue")
    fold = np.where(table["randomized"].to_numpy() == 1, public.fold_of(table, folds, seed), -1)
    scored = []
    for held in range(folds):
        training, test = table.filter(fold != held), table.filter(fold == held)
        model = clickrank.fit(training)
        rivals = {
            "clickrank": model.predict,
            "clickrank, debias none": clickrank.fit(training, debias="none").predict,
            "LightGBM": peers.lightgbm_ranker(training, model.features),
            "LightGBM position": peers.lightgbm_ranker(training, model.features, position=True),
            "XGBoost unbiased": peers.xgboost_ranker(training, model.features),
        }
        scored.append(test.select("list_id", "click", **{name: predict(test) for name, predict in rivals.items()}))
    scores = pl.concat(scored)
    by_list = {name: clickrank.metrics.ndcg(scores["click"], scores[name], scores["list_id"], k=10) for name in rivals}

    def row(name):
        lead = by_list["clickrank"].values - by_list[name].values
        error = float(np.nanstd(lead, ddof=1) / np.sqrt(np.isfinite(lead).sum()))
        return {"Ranker": name, "NDCG@10": float(by_list[name]), "Our lead": float(np.nanmean(lead)), "Error": error}

    show(f"Expedia: {scores['list_id'].n_unique()} shuffled searches; paired standard errors", map(row, rivals))


def purchases(seed):
    def rows():
        for number, users in enumerate(("row-skipping", "slower-decay") * 2):
            shop = {"length": 24, "purchases": True, "shuffled": 0.03, "hidden": 0.2 * (number // 2)}
            relevance, simulation = _world(number, seed, users, **shop)
            log, unseen = simulation.log, simulation.unseen(3000)
            graded = simulation.table.with_columns(graded=pl.col("click").cast(pl.Int8) + pl.col("purchase"))
            cascade = clickrank.estimate_bias(log, curve="cascade")
            variants = {
                "clickrank, cascade curve": {"bias": cascade},
                "lambdamart none": {"ranker": "lambdamart", "debias": "none"},
                "lambdamart ips": {"ranker": "lambdamart", "debias": "ips"},
                "lambdamart ips, cascade curve": {"ranker": "lambdamart", "debias": "ips", "bias": cascade},
            }
            row = {"Users": users, "Hidden": str(shop["hidden"]), "Relevance": relevance}
            row |= contest(graded, unseen, "purchase_chance", "graded", plain=False)
            for name, options in variants.items():
                row[name] = true_ndcg(unseen, clickrank.fit(log, **options).predict(unseen), "purchase_chance")
            yield row

    table = show("A four-column grid with purchases", rows())
    show("Means", [table.select(pl.col(pl.Float64)).mean().row(0, named=True)])


def methods(seed):
    worlds = [_world(number, seed, "position", hidden=0.3 * number, shuffled=0.03)[1] for number in range(2)]

    def quality(world, ranker, debias):
        unseen = world.unseen(3000)
        return true_ndcg(unseen, clickrank.fit(world.log, ranker=ranker, debias=debias).predict(unseen))

    def rows():
        for ranker in "softmax-gbdt", "lambdamart":
            for debias in RANKERS[ranker].corrections:
                plain, hidden = (quality(world, ranker, debias) for world in worlds)
                yield {"Ranker": ranker, "Correction": debias, "Nothing hidden": plain, "Hidden 0.3": hidden}

    show("Corrections, with a 3% shuffled slice", rows())


if __name__ == "__main__":
    suites = {suite.__name__: suite for suite in (evidence, features, real, expedia, purchases, methods)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", choices=suites)
    parser.add_argument("--seed", type=int, default=1000)
    arguments = parser.parse_args()
    suites[arguments.suite](arguments.seed)
