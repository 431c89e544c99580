"""XGBoost's gbtree, dart and gblinear, on our gradients. The result is a forest, which needs no XGBoost to score."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from clickrank.errors import InputError, check_choice, check_extra
from clickrank.log import Log
from clickrank.progress import advance
from clickrank.rankers.boosted import Recipe
from clickrank.rankers.lambdamart import lambdas
from clickrank.rankers.pointwise import Poisson, pointwise_examples
from clickrank.rankers.task import Task, Trained
from clickrank.rankers.xgboost_options import CONSTRAINTS, chosen_parameters, refusals, with_defaults
from clickrank.trees.additive import LinearTerms, Start
from clickrank.trees.bins import MISSING, MOST_CATEGORIES, Binned
from clickrank.trees.boosting import Part, stalled
from clickrank.trees.examples import sample
from clickrank.trees.forest import Tree
from clickrank.trees.xgboost_json import parse_trees

if TYPE_CHECKING:
    import xgboost

LARGEST_VALUE = 1e38  # XGBoost refuses infinity, and its last threshold is twice the largest value, as a float32
# When searching for the best round: each of dart's scores all earlier trees again, and gblinear has settled by then.
MOST_ROUNDS = {"dart": 50, "gblinear": 50}


def train(task: Task) -> Trained:
    check_extra("xgboost", "The ranker 'xgboost'", "xgboost")
    log, settings = task.log, task.settings
    chosen = chosen_parameters(settings)
    grower = (LinearGrower if chosen["booster"] == "gblinear" else TreeGrower)(log, chosen)
    recipe = partial(Recipe, task, additive=_wants_start(settings.parameters), booster=grower.boost)
    loss = settings.parameters.get("loss", "pointwise")
    check_choice("loss", loss, ("pointwise", "lambda"))
    if loss == "pointwise":
        if settings.pair_weights is not None or settings.pair_metric is not None:
            raise InputError("pair_weights and pair_metric belong to the lambda gradient. Add loss='lambda'.")
        return recipe(Poisson).train(pointwise_examples(task))
    if not log.has_lists:
        raise InputError(f"loss='lambda' compares the items of one list, but {log.name} has no list_id. Name it.")
    return recipe(partial(lambdas, task)).train(sample(log, task.weighted_worth, task.exposure, settings.seed))


def _wants_start(options: Mapping[str, Any]) -> bool:
    """The additive start would break XGBoost's constraints, and would leave gblinear nothing to do."""
    possible = options.get("booster") != "gblinear" and not any(name in options for name in CONSTRAINTS)
    start = options.get("start", possible)
    if not isinstance(start, bool):
        raise InputError(f"start must be true or false, not {start!r}.")
    if start and not possible:
        raise InputError("The additive start does not go with gblinear or with constraints. Leave start out.")
    return start


@dataclass(frozen=True)
class TreeGrower:
    """XGBoost sees the features' own values, so that all its parameters mean what they always do."""

    log: Log
    chosen: Mapping[str, Any]

    def boost(
        self, training: Part, rounds: int, settings: Mapping[str, Any], unit: float, held_out: Part | None = None
    ) -> tuple[list[Tree], list[float]]:
        """What `clickrank.trees.boosting.boost` does, with XGBoost in LightGBM's place."""
        import xgboost

        curve = [held_out.loss.value(held_out.base)] if held_out else []
        if held_out:
            rounds = min(rounds, MOST_ROUNDS.get(self.chosen["booster"], rounds))
        with refusals():
            data = [self.data(part) for part in (training, held_out) if part]
            booster = xgboost.Booster(with_defaults(self.chosen, settings, unit, training.binned.codes.T.shape), data)
            for done in range(rounds):
                advance("Finding when to stop" if held_out else "Growing trees", done, None if held_out else rounds)
                booster.update(data[0], done, lambda scores, _: training.loss.derivatives(training.base + scores))
                if held_out:
                    curve.append(held_out.loss.value(held_out.base + booster.predict(data[1], output_margin=True)))
                    if stalled(curve):
                        break
            return self.trees(json.loads(booster.save_raw("json")), training) if rounds else [], curve

    def data(self, part: Part) -> "xgboost.DMatrix":
        import xgboost

        counts = self._category_counts()
        matrix = np.empty(part.binned.codes.T.shape, np.float32)
        for feature, column in enumerate(self.log.columns(part.rows)):
            known = np.where(column < counts[feature], column, np.nan) if feature in counts else column
            matrix[:, feature] = np.clip(known, -LARGEST_VALUE, LARGEST_VALUE)
        types = ["c" if feature in counts else "q" for feature in range(len(part.binned.scales))]
        return xgboost.DMatrix(matrix, feature_types=types, enable_categorical=True)

    def trees(self, model: Mapping[str, Any], training: Part) -> list[Tree]:
        return parse_trees(model, self._category_counts())

    def _category_counts(self) -> dict[int, int]:
        names, categories = self.log.encoder.names, self.log.encoder.categories
        return {names.index(name): min(len(known), MOST_CATEGORIES) for name, known in categories.items()}


class LinearGrower(TreeGrower):
    """gblinear on the normal score of each number's rank, marks for missing values, and one column for each category.

    Scale and outliers then do no harm, and each feature's term is a table over its codes, which is one small tree.
    """

    def data(self, part: Part) -> "xgboost.DMatrix":
        import xgboost
        from scipy import sparse

        binned = part.binned
        blocks = [sparse.csr_array(LinearTerms(binned).design(binned))]
        for feature in _categorical(binned):
            levels = sparse.eye_array(binned.scales[feature].size, format="csr", dtype=np.float32)
            blocks.append(levels[binned.codes[feature]][:, MISSING + 1 :])
        return xgboost.DMatrix(sparse.hstack(blocks, format="csr"))

    def trees(self, model: Mapping[str, Any], training: Part) -> list[Tree]:
        """The intercept is left out, as no ranking depends on it."""
        binned, weights = training.binned, iter(model["learner"]["gradient_booster"]["model"]["weights"])
        tables = LinearTerms(binned).tables(weights)
        for feature in _categorical(binned):
            tables[feature,] = np.append(0, np.fromiter(weights, np.float64, binned.scales[feature].size - 1))
        return Start(tables, training.base, 1.0).trees(binned, *training.loss.derivatives(training.base))


def _categorical(binned: Binned) -> list[int]:
    return [feature for feature, scale in enumerate(binned.scales) if scale.edges is None]
