"""The one table of which rankers exist and which corrections are sound for each. It imports nothing heavy."""

from dataclasses import dataclass

from clickrank.errors import InputError, check_choice

TREE_OPTIONS = ("trees", "leaves", "learning_rate")


@dataclass(frozen=True)
class Method:
    train: str  # a function from a Task to a Trained, as module:name within this package
    corrections: tuple[str, ...]  # the first is the default
    summary: str
    options: tuple[str, ...] = TREE_OPTIONS  # the settings that it takes besides split, threads and seed
    scorer: str = "clickrank.trees.forest:Forest"  # the class that scores, whose from_arrays opens a saved model
    needs_lists: bool = True


@dataclass(frozen=True)
class Correction:
    summary: str
    estimator: str | None = "auto"  # of the bias that it needs, unless the user brings one; None if it needs none


DEFAULT_RANKER = "softmax-gbdt"

RANKERS = {
    "softmax-gbdt": Method(
        "softmax_gbdt:train",
        ("offset", "ips", "top-weights", "position-feature", "regression-em", "none"),
        "an additive start and boosted trees, with a softmax over each list",
    ),
    "lambdamart": Method(
        "lambdamart:train",
        ("offset", "ips", "pair-debias", "top-weights", "position-feature", "regression-em", "none"),
        "an additive start and boosted trees, with the lambda gradient",
        (*TREE_OPTIONS, "pair_weights", "pair_metric"),
    ),
}

CORRECTIONS = {
    "none": Correction("learn from the feedback as it is", None),
    "offset": Correction("put each slot's examination in the likelihood"),
    "ips": Correction("weigh feedback by one over its slot's examination"),
    "top-weights": Correction("weigh down feedback in the slots that are examined more than the median one"),
    "position-feature": Correction("train with the position as a feature, and serve with one default position"),
    "pair-debias": Correction("learn a weight for each slot along with the trees (Unbiased LambdaMART)", None),
    "regression-em": Correction("inverse weights from a curve that EM fits along with a regression", "regression-em"),
}


def choose(ranker: str, debias: str | None) -> tuple[Method, str]:
    """The ranker's row and the correction to use, or an error that lists the pairs that make sense."""
    check_choice("ranker", ranker, RANKERS)
    method = RANKERS[ranker]
    if debias is None:
        return method, method.corrections[0]
    check_choice("debias", debias, CORRECTIONS)
    if debias not in method.corrections:
        others = [name for name, other in RANKERS.items() if debias in other.corrections]
        raise InputError(
            f"The correction {debias!r} does not work with the ranker {ranker!r}, which takes: "
            f"{', '.join(method.corrections)}. {debias!r} works with: {', '.join(others)}."
        )
    return method, debias
