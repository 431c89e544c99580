"""Whether `compare` picks a method that is within 0.01 true NDCG@10 of the best.

    python -m benchmarks.choice [FIRST_SEED] [--seeds N] [--lists N]

The methods are compare's defaults. Each is also trained on the whole log and scored on new queries, with true
attraction as the gain. The kind of relevance, the users and production's hidden knowledge change with the seed, and
10% of the lists are shuffled.
"""

import argparse

import clickrank
from clickrank.metrics import ndcg

RELEVANCE = ("smooth", "steps", "skewed", "linear")
USERS = ({"users": "position"}, {"users": "cascade"}, {"users": "trust"}, {"users": "row-skipping", "grid": 4})
HIDDEN = (0.0, 0.3, 0.1)
CLOSE = 0.01


def run(seed, lists):
    """The winner's name, and every method's true NDCG@10."""
    relevance, users = RELEVANCE[seed % 4], USERS[(seed + seed // 4) % 4]
    options = {"relevance": relevance, "hidden": HIDDEN[seed % 3], **users}
    simulation = clickrank.simulate(lists, seed, features=8, shuffled=0.1, **options)
    found, new, truth = clickrank.compare(simulation.log), simulation.unseen(3000), {}
    for entry in found.entries:
        if entry.ranker:
            model = found.model
            if entry.name != found.winner:
                model = clickrank.fit(simulation.log, ranker=entry.ranker, debias=entry.debias)
            truth[entry.name] = float(ndcg(new["attraction"], model.predict(new), new["list_id"], k=10, gain="linear"))
    return f"{relevance}, {users['users']}", found.winner, truth


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("first_seed", type=int, nargs="?", default=1000)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--lists", type=int, default=10_000)
    given = parser.parse_args()
    close, at_random = 0, 0.0
    for seed in range(given.first_seed, given.first_seed + given.seeds):
        kind, winner, truth = run(seed, given.lists)
        behind = {name: max(truth.values()) - value for name, value in truth.items()}
        close += behind[winner] <= CLOSE
        at_random += sum(gap <= CLOSE for gap in behind.values()) / len(behind)
        print(
            f"{kind}: {winner} won, {behind[winner]:.4f} behind the best.", {k: round(v, 3) for k, v in behind.items()}
        )
    print(f"Within {CLOSE} of the best in {close} of {given.seeds} runs. A pick at random would be in {at_random:.1f}.")


if __name__ == "__main__":
    main()
