"""XGBoost's parameters under XGBoost's names: the user's, checked, over defaults that suit noisy clicks."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

import numpy as np

from clickrank.errors import InputError, check_choice
from clickrank.rankers.task import Settings
from clickrank.trees.boosting import REGULARISATION

BOOSTERS = ("gbtree", "dart", "gblinear")
OURS = ("loss", "start")  # options of the ranker that XGBoost never sees
CONSTRAINTS = ("monotone_constraints", "interaction_constraints")
# Each of these has two names in XGBoost. We keep the second, so that the user's choice always replaces our default.
ALIASES = {
    "reg_lambda": "lambda",
    "reg_alpha": "alpha",
    "min_split_loss": "gamma",
    "n_jobs": "nthread",
    "random_state": "seed",
}
NAMED_OTHERWISE = dict.fromkeys(("n_estimators", "num_boost_round", "num_round"), "trees")
# The gradient is ours, so XGBoost's own objective and intercept play no part.
FIXED = {"objective": "reg:squarederror", "base_score": 0, "disable_default_eval_metric": True}

DROPPED_SHARE = 0.1  # dart's rate_drop; at XGBoost's default of 0, dart is a slow gbtree
DART_RATE = 5  # times gbtree's learning rate, since dart divides a new tree by the number dropped
LINEAR_RATE = 0.5  # XGBoost's own default
LINEAR_RIDGE = 30  # in clicks


def chosen_parameters(settings: Settings) -> dict[str, Any]:
    """What the user asked XGBoost for. A name that the chosen booster does not read is refused."""
    given = {name: value for name, value in settings.parameters.items() if name not in OURS}
    booster = given.setdefault("booster", "gbtree")
    check_choice("booster", booster, BOOSTERS)
    known = _parameter_names(booster)
    for name in given:
        if name not in known:
            close = NAMED_OTHERWISE.get(name) or next(iter(get_close_matches(name, [*known, *OURS], 1, 0.7)), None)
            hint = f"Did you mean {close!r}?" if close else f"It takes: {', '.join(sorted(known))}."
            raise InputError(f"XGBoost's {booster} has no parameter {name!r} that applies here. {hint}")
    if booster == "gblinear" and settings.leaves is not None:
        raise InputError("XGBoost's gblinear grows no trees, so leaves does not apply. Leave it out.")
    common = {"eta": settings.learning_rate, "max_leaves": settings.leaves, "nthread": settings.threads}
    chosen = {name: value for name, value in common.items() if value is not None}
    for name, value in given.items():
        if ALIASES.get(name, name) in chosen:
            raise InputError(f"{name} is set twice, under two of its names. Give only one.")
        chosen[ALIASES.get(name, name)] = _as_xgboost_reads(name, value)
    return chosen


def with_defaults(chosen: Mapping[str, Any], recipe: Mapping[str, Any], unit: float, shape: tuple[int, int]) -> Any:
    """`recipe` holds the boosting recipe's choices, and `unit` is the Hessian of one click."""
    rows, features = shape
    rate = recipe["learning_rate"]
    if chosen["booster"] == "gblinear":
        # XGBoost multiplies this lambda by the rows. Its default updater is not repeatable on several threads.
        defaults = {"eta": LINEAR_RATE, "lambda": LINEAR_RIDGE * unit / rows, "updater": "coord_descent"}
    else:
        defaults = {
            "eta": rate,
            "lambda": REGULARISATION["lambda_l2"] * unit,
            "min_child_weight": REGULARISATION["min_sum_hessian_in_leaf"] * unit,
            "colsample_bytree": 0.5 if features >= 16 else 1.0,
        }
        if "max_depth" not in chosen:
            defaults |= {"max_depth": 0, "max_leaves": recipe["num_leaves"], "grow_policy": "lossguide"}
        if chosen.get("tree_method") == "exact":  # it grows by depth alone
            defaults |= {"max_depth": 5, "max_leaves": 0, "grow_policy": "depthwise"}
        if chosen["booster"] == "dart":
            defaults |= {"eta": DART_RATE * rate, "rate_drop": DROPPED_SHARE}
    return {**defaults, "seed": recipe["seed"], **chosen, **FIXED}


@contextmanager
def refusals() -> Iterator[None]:
    """XGBoost checks the values of its parameters itself. Pass on what it says, without its stack trace."""
    from xgboost.core import XGBoostError

    try:
        yield
    except XGBoostError as error:
        reason = " ".join(str(error).partition("Stack trace")[0].split())
        raise InputError(f"XGBoost refused its parameters: {reason}") from error


def _parameter_names(booster: str) -> set[str]:
    """The installed XGBoost lists what a booster reads in its configuration."""
    import xgboost

    data = xgboost.DMatrix(np.zeros((1, 1)))
    learner = json.loads(xgboost.Booster({"booster": booster}, [data]).save_config())["learner"]
    names = {"booster", "verbosity", *learner["generic_param"], *_keys(learner["gradient_booster"])}
    return (names | ({"top_k"} if booster == "gblinear" else set())) - {"name", "num_trees", "specified_updater"}


def _keys(config: Any) -> Iterator[str]:
    for name, value in config.items():
        if not isinstance(value, dict | list):
            yield name
        for inner in value if isinstance(value, list) else [value] if isinstance(value, dict) else []:
            yield from _keys(inner)


def _as_xgboost_reads(name: str, value: Any) -> Any:
    """Constraints go to XGBoost as text, in which features are numbered."""
    if name not in CONSTRAINTS or isinstance(value, str):
        return value
    if not isinstance(value, list | tuple):
        raise InputError(f"{name} takes a list: of signs, one for each feature, or of lists of feature numbers.")
    text = json.dumps(value, default=int, separators=(",", ":"))
    return f"({text[1:-1]})" if name == "monotone_constraints" else text
