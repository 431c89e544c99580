"""The one table of which rankers exist and which corrections are sound for each. It imports nothing heavy."""

from dataclasses import dataclass

from clickrank.errors import InputError, check_choice

OWN = "*"  # among a method's options: it takes further ones, and checks their names itself
TREE_OPTIONS = ("trees", "leaves", "learning_rate")
NEURAL_OPTIONS = ("learning_rate", OWN)
WEIGHTED = ("ips", "top-weights", "regression-em")  # the corrections that only weigh the feedback


@dataclass(frozen=True)
class Method:
    train: str  # a function from a Task to a Trained, as module:name within this package
    corrections: tuple[str, ...]  # the first is the default
    summary: str
    options: tuple[str, ...] = TREE_OPTIONS  # the settings that it takes besides split, threads and seed
    scorer: str = "clickrank.trees.forest:Forest"  # the class that scores, whose from_arrays opens a saved model
    pointwise: bool = False  # it models each row's chance of a click, so it needs no lists and gives click rates
    continues: bool = False  # `update` carries on from its saved state


@dataclass(frozen=True)
class Correction:
    summary: str
    estimator: str | None = "auto"  # of the bias that it needs, unless the user brings one; None if it needs none


DEFAULT_RANKER = "softmax-gbdt"

RANKERS = {
    "softmax-gbdt": Method(
        "softmax_gbdt:train",
        ("offset", *WEIGHTED, "position-feature", "none"),
        "an additive start and boosted trees, with a softmax over each list",
        continues=True,
    ),
    "lambdamart": Method(
        "lambdamart:train",
        ("offset", *WEIGHTED, "pair-debias", "position-feature", "none"),
        "an additive start and boosted trees, with the lambda gradient",
        (*TREE_OPTIONS, "pair_weights", "pair_metric"),
        continues=True,
    ),
    "gbdt": Method(
        "gbdt:train",
        ("offset", *WEIGHTED, "position-feature", "none"),
        "pointwise boosted trees",
        pointwise=True,
        continues=True,
    ),
    "xgboost": Method(
        "xgboost:train",
        ("offset", *WEIGHTED, "none"),
        "XGBoost's gbtree, dart or gblinear, pointwise or with the lambda gradient",
        (*TREE_OPTIONS, "pair_weights", "pair_metric", OWN),
        pointwise=True,
    ),
    "gbrank": Method("gbrank:train", ("offset", *WEIGHTED, "none"), "GBRank", (*TREE_OPTIONS, OWN)),
    "groves": Method("groves:train", ("offset", *WEIGHTED, "none"), "Additive Groves", ("leaves", OWN), pointwise=True),
    "logistic": Method(
        "linear.logistic:train",
        ("offset", *WEIGHTED, "none"),
        "regularised logistic regression",
        (OWN,),
        scorer="clickrank.rankers.linear.scorer:LinearScorer",
        pointwise=True,
    ),
    "ftrl": Method(
        "linear.ftrl:train",
        ("offset", *WEIGHTED, "none"),
        "online logistic regression on hashed features, by FTRL-Proximal",
        ("learning_rate", OWN),
        scorer="clickrank.rankers.linear.ftrl:FtrlScorer",
        pointwise=True,
        continues=True,
    ),
    "ffm": Method(
        "linear.ffm:train",
        ("offset", *WEIGHTED, "none"),
        "a field-aware factorisation machine",
        ("learning_rate", OWN),
        scorer="clickrank.rankers.linear.ffm:FfmScorer",
        pointwise=True,
    ),
    "ranksvm": Method(
        "linear.ranksvm:train",
        (*WEIGHTED, "none"),
        "RankSVM; with ips, Propensity SVM-Rank",
        (OWN,),
        scorer="clickrank.rankers.linear.scorer:LinearScorer",
    ),
    "mlp": Method(
        "neural.training.mlp:train",
        ("offset", "ips", "position-feature", "shallow-tower", "pal", "dla", "none"),
        "a neural click model, with click and conversion heads",
        NEURAL_OPTIONS,
        scorer="clickrank.rankers.neural.scorer:NeuralScorer",
        pointwise=True,
    ),
    "ranknet": Method(
        "neural.training.pairwise:train_ranknet",
        ("offset", "ips", "none"),
        "a network trained on pairs",
        (*NEURAL_OPTIONS, "pair_weights"),
        scorer="clickrank.rankers.neural.scorer:NeuralScorer",
    ),
    "lambdarank": Method(
        "neural.training.pairwise:train_lambdarank",
        ("offset", "ips", "none"),
        "a network trained with the lambda gradient",
        (*NEURAL_OPTIONS, "pair_weights", "pair_metric"),
        scorer="clickrank.rankers.neural.scorer:NeuralScorer",
    ),
    "dpin": Method(
        "neural.training.dpin:train",
        ("offset", "none"),
        "the deep position-wise interaction network: a click rate for each item at each position",
        NEURAL_OPTIONS,
        scorer="clickrank.rankers.neural.dpin:DpinScorer",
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
    "shallow-tower": Correction("a small tower on the slot adds to the click logit, and is dropped at serving"),
    "pal": Correction("the chance of being seen times the chance of a click when seen; only the second is served"),
    "dla": Correction("the dual learning algorithm: ranker and curve weigh each other's loss"),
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
