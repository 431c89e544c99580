"""How close the predicted lift in clicks is to the true one, and how often the verdict is right.

    python -m benchmarks.lift [FIRST_SEED] [--seeds N] [--only PART] [--users KIND]

Every judged log has 30,000 lists of 20. Each seed is another world, and in odd ones production knows 30% of relevance's
variance beyond the features.

accuracy   10% shuffled. The default model learns from 6,000 further lists
power      10% shuffled. Scores that mix true attraction with noise so that the true lift is 20%
selection  10% shuffled. `compare` picks from 20 such mixes whose true lift is just under 0. They share nothing with
           production's order, so an error in the curve moves their predicted lift as far as it can
repeats    no shuffled lists, but 750 queries that repeat. One such mix
features   neither. The default model, with noise added if need be to make it worse than production, which here knows
           from 0 to 70% of relevance beyond the features
"""

import argparse
from collections.abc import Callable

import numpy as np
import polars as pl
from scipy.optimize import brentq

import clickrank

LISTS, TRAINING_LISTS, FEATURES, RIVALS = 30_000, 6_000, 8, 20
JUST_WORSE = -0.002
USERS = {
    "position": {"users": "position"},
    "cascade": {"users": "cascade"},
    "trust": {"users": "trust"},
    "weak bias": {"users": "position", "eta": 0.3},
}


def world(seed, lists=LISTS, **options):
    return clickrank.simulate(lists, seed, **{"features": FEATURES, "hidden": 0.3 * (seed % 2), **options})


def blend(simulation, signal, lift, seed) -> Callable[[], np.ndarray]:
    """Makes scores from `signal` and fresh noise, as much as gives this true lift, or none if it falls short."""
    generator, signal = np.random.default_rng(seed), signal / signal.std()
    noise = generator.standard_normal(len(signal))

    def excess(share):
        return simulation.true_lift(share * signal + (1 - share) * noise)["click"] - lift

    share = 1.0 if excess(1.0) <= 0 else 0.0 if excess(0.0) >= 0 else brentq(excess, 0, 1, xtol=0.001)
    return lambda: share * signal + (1 - share) * generator.standard_normal(len(signal))


def quality(simulation):
    return np.log(simulation.truth["attraction"].to_numpy())


def trained(simulation):
    """A model of the first lists, and which rows are left to judge it on."""
    rest = simulation.table["list_id"].rank("dense") > TRAINING_LISTS
    return clickrank.fit(simulation.table.filter(~rest)), rest


def accuracy(seed, users):
    simulation = world(seed, LISTS + TRAINING_LISTS, shuffled=0.1, **users)
    model, rest = trained(simulation)
    found = clickrank.evaluate(model, simulation.table.filter(rest))
    return found, simulation.true_lift(model.predict(simulation.table))


def power(seed, users):
    simulation = world(seed, shuffled=0.1, skill=0.6 if users == USERS["position"] else 0.2, **users)
    scores = blend(simulation, quality(simulation), 0.2, seed)()
    return clickrank.evaluate(scores, simulation.log), simulation.true_lift(scores)


def selection(seed, users):
    simulation = world(seed, shuffled=0.1, **users)
    make = blend(simulation, quality(simulation), JUST_WORSE, seed)
    scores = {f"model {number}": make() for number in range(RIVALS)}
    found = clickrank.compare(simulation.log, [], scores=scores)
    return found.evaluation, simulation.true_lift(scores[found.winner])


def repeats(seed, users):
    simulation = world(seed, queries=750, **users)
    scores = blend(simulation, quality(simulation), JUST_WORSE, seed)()
    return clickrank.evaluate(scores, simulation.log), simulation.true_lift(scores)


def features(seed, users):
    simulation = world(seed, LISTS + TRAINING_LISTS, hidden=(0, 0.3, 0.5, 0.7)[seed % 4], **users)
    model, rest = trained(simulation)
    scores = blend(simulation, model.predict(simulation.table), JUST_WORSE, seed)()
    return clickrank.evaluate(scores[rest.to_numpy()], simulation.table.filter(rest)), simulation.true_lift(scores)


PARTS = {part.__name__: part for part in (accuracy, power, selection, repeats, features)}


def summary(runs):
    rows = [vars(found.lift["click"]) | {"truth": truth["click"]} for found, truth in runs]
    value, low, high, truth = pl.DataFrame(rows).to_numpy().T
    return (
        f"true {truth.mean():+.1%}, error {np.abs(value - truth).mean():.1%} (signed {(value - truth).mean():+.1%}), "
        f"width {(high - low).mean():.1%} (most {(high - low).max():.1%}), "
        f"covered {np.sum((low <= truth) & (truth <= high))}, called better {np.sum(low > 0)}, of {len(runs)}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("first_seed", type=int, nargs="?", default=1000)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--users", choices=USERS, action="append")
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    for part in given.only or PARTS:
        for kind in given.users or USERS:
            print(f"{part}, {kind}: {summary([PARTS[part](seed, USERS[kind]) for seed in seeds])}")


if __name__ == "__main__":
    main()
