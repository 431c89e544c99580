"""How close `estimate_bias` comes to a known curve, how often its intervals hold it, and whether it names the model.

    python -m benchmarks.bias_accuracy [FIRST_SEED] [--seeds N] [--only PART]

Error is the mean over all slots but the first of |estimate / truth - 1|. The truth is the click rate that each slot
would have if the lists were shuffled. "Hidden" logs have a production ranker that knows half of relevance's variance
beyond the features.

Cascade-list users stop after a click, and trusting users click bad items because they rank high. For both, the curve
of ordered lists differs from that of shuffled ones, so repeats measure something other than this truth.
"""

import argparse
from collections import Counter
from itertools import product

import numpy as np

from clickrank.bias import estimate_bias
from clickrank.simulation import simulate

FEATURES = 4  # shuffled lists and repeats do not use them, so few keep the run short

# name -> (simulation options, the formula that is true of it)
USERS = {
    "position-based list": ({"users": "position"}, "free"),
    "cascade list": ({"users": "cascade"}, None),
    "trust-biased list": ({"users": "trust"}, None),
    "row-skipping grid": ({"users": "row-skipping", "grid": 4}, "row-skipping"),
    "slower-decay grid": ({"users": "slower-decay", "grid": 4}, "slower-decay"),
    "middle-bias grid": ({"users": "middle-bias", "grid": 4}, "middle-bias"),
    "cascade grid": ({"users": "cascade", "satisfied": 0.0, "grid": 4}, "cascade"),
}
PARTS = {
    "target": {
        "25% shuffled": {"lists": 40_000, "length": 24, "shuffled": 0.25},
        "repeats": {"lists": 40_000, "length": 24, "queries": 1000},
    },
    "thin": {
        "3% shuffled": {"lists": 30_000, "length": 20, "shuffled": 0.03},
        "repeats, little movement": {"lists": 30_000, "length": 20, "queries": 750, "noise": 0.15},
    },
}


def run(options, seeds):
    """Mean error, coverage, median half-width and the count of each chosen curve. Odd seeds have hidden signal."""
    errors, covered, widths, curves = [], [], [], Counter()
    for seed in seeds:
        simulation = simulate(seed=seed, features=FEATURES, hidden=0.5 * (seed % 2), **options)
        bias = estimate_bias(simulation.log)
        later = bias.table()["position"].to_numpy() > 1
        truth = simulation.examination["examination"].to_numpy()[later]
        found, low, high = bias.table().select("examination", "low", "high").to_numpy()[later].T
        errors.append(np.mean(np.abs(found / truth - 1)))
        covered.append(np.mean((low <= truth) & (truth <= high)))
        widths.append(np.median(np.sqrt(high / low) - 1))
        curves[bias.curve] += 1
    hidden = np.array(seeds) % 2 == 1
    errors = np.array(errors)
    return errors[~hidden].mean(), errors[hidden].mean(), np.mean(covered), np.mean(widths), curves


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("first_seed", type=int, nargs="?", default=1000)
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--only", choices=PARTS)
    arguments = parser.parse_args()
    for part in [arguments.only] if arguments.only else PARTS:
        print("\n| Evidence | Users | Error | Error, hidden | Coverage | Half-width | Names the true curve |")
        print("|---|---|---|---|---|---|---|")
        for row, (evidence, users) in enumerate(product(PARTS[part], USERS)):
            options, true_curve = USERS[users]
            first = arguments.first_seed + row * arguments.seeds  # rows share no seed, so their errors are independent
            *shares, curves = run(PARTS[part][evidence] | options, range(first, first + arguments.seeds))
            named = f"{curves[true_curve]} of {arguments.seeds}" if true_curve else "none is true"
            print(f"| {evidence} | {users} | {' | '.join(f'{share:.1%}' for share in shares)} | {named} |", flush=True)


if __name__ == "__main__":
    main()
