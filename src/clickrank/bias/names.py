"""The names that a user can choose, importable without NumPy so that `--help` is instant."""

ESTIMATORS = {
    "auto": "the strongest evidence in the log: shuffled lists, else repeats, else features",
    "randomized": "shuffled lists, where position says nothing of the item",
    "repeats": "the same query and item at several positions, by conditional likelihood",
    "em": "the same repeats, by expectation maximisation of the position-based model",
    "all-pairs": "the same repeats, by intervention harvesting",
    "features": "position fitted together with the features, hedged for what production knew besides",
    "regression-em": "the position-based model with boosted trees of the features, hedged likewise",
    "ctr": "the smoothed click rate: a baseline that mistakes good items for good positions",
}

CURVE_NAMES = ("auto", "free", "cascade", "slower-decay", "row-skipping", "middle-bias")
