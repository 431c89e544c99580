"""LightGBM grows the trees; the gradients are ours."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from clickrank.progress import advance
from clickrank.trees import peers
from clickrank.trees.bins import NUMERIC_BINS, Binned
from clickrank.trees.examples import Floats, Indices
from clickrank.trees.forest import Tree
from clickrank.trees.lightgbm_text import parse_trees
from clickrank.trees.softmax import Derivatives
from clickrank.trees.translate import booster_values, grown_trees

if TYPE_CHECKING:
    from lightgbm import Dataset

PATIENCE = 20  # rounds without a better held-out loss before stopping

PARAMETERS = {
    "objective": "custom",
    "metric": "none",
    "verbosity": -1,
    "deterministic": True,
    "force_col_wise": True,
    "max_bin": NUMERIC_BINS + 1,
    "min_data_in_bin": 1,
    "bin_construct_sample_cnt": 20_000,
    "feature_pre_filter": False,
    "min_data_in_leaf": 5,
}
# Clicks are noisy, so leaves are large and strongly shrunk. These are in clicks.
REGULARISATION = {"lambda_l2": 300, "min_sum_hessian_in_leaf": 20, "cat_l2": 20}
FEWEST_FEATURES = 8  # a tree chooses among half the features, but no fewer than this


class Loss(Protocol):
    measure: str  # the name of value / total, which falls as the model improves
    total: float

    def derivatives(self, scores: Floats) -> Derivatives: ...

    def value(self, scores: Floats) -> float: ...


@dataclass(frozen=True)
class Part:
    """Rows to grow trees on, or to judge them on."""

    binned: Binned
    loss: Loss
    base: Floats  # the scores before the first tree
    rows: Indices  # in the log
    luck: float = 0.0  # a fall in the loss that is smaller than this means nothing

    def enough_rounds(self, curve: Sequence[float]) -> int:
        """The fewest after which the loss of these held-out rows is as good as at its best."""
        return int(np.argmax(np.array(curve) <= min(curve) + self.luck))


Booster = Callable[[Part, int, Mapping[str, Any], float, Part | None], tuple[list[Tree], list[float]]]


def stalled(curve: Sequence[float]) -> bool:
    return bool(len(curve) - 1 - np.argmin(curve) >= PATIENCE)


def dataset(binned: Binned, parameters: dict[str, Any]) -> "Dataset":
    from lightgbm import Dataset

    matrix = binned.matrix(range(len(binned.scales)), [booster_values(scale) for scale in binned.scales])
    categorical = [feature for feature, scale in enumerate(binned.scales) if scale.edges is None]
    return Dataset(matrix, np.zeros(len(matrix), np.float32), categorical_feature=categorical, params=parameters)


def _shared_dataset(binned: Binned, parameters: dict[str, Any]) -> "Dataset":
    """LightGBM takes in the rows once, for the search for when to stop and for the training that follows it."""
    if "dataset" not in binned.memo:
        if binned.part_of is None:
            binned.memo["dataset"] = dataset(binned, parameters)
        else:
            whole, rows = binned.part_of
            binned.memo["dataset"] = _shared_dataset(whole, parameters).subset(rows.tolist())
    shared: Dataset = binned.memo["dataset"]
    return shared


def boost(
    training: Part, rounds: int, settings: Mapping[str, Any], unit: float, held_out: Part | None = None
) -> tuple[list[Tree], list[float]]:
    """Return the trees and the held-out loss before each round and after the last.

    `unit` is the amount of gradient that says as much as one click. With `held_out`, growth ends once its loss has
    stopped falling, and the trees beyond its `enough_rounds` may be left off.
    """
    import lightgbm

    scales = training.binned.scales
    if rounds == 0 or all(np.count_nonzero(scale.counts) < 2 for scale in scales):
        return [], [peers.total(held_out.loss.value(held_out.base))] if held_out else []
    parameters = {
        **PARAMETERS,
        **{name: clicks * unit for name, clicks in REGULARISATION.items()},
        "feature_fraction": float(np.clip(FEWEST_FEATURES / len(scales), 0.5, 1)),
        **settings,
        **peers.network(),
    }

    booster = lightgbm.Booster(parameters, _shared_dataset(training.binned, parameters))
    curve = []
    if held_out:
        booster.add_valid(_shared_dataset(held_out.binned, parameters), "held out")
        curve.append(peers.total(held_out.loss.value(held_out.base)))
    for done in range(rounds):
        advance("Finding when to stop" if held_out else "Growing trees", done, None if held_out else rounds)
        booster.update(fobj=lambda scores, _: training.loss.derivatives(training.base + scores))
        if held_out:
            judged = booster.eval_valid(lambda scores, _: ("", held_out.loss.value(held_out.base + scores), False))
            curve.append(peers.total(judged[0][2]))
            if stalled(curve):
                break
    booster.free_network()
    text = booster.model_to_string(max(held_out.enough_rounds(curve), 1) if held_out else None)
    return grown_trees(parse_trees(text), scales), curve
