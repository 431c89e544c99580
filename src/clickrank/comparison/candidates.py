"""From the methods and the settings to search, to the models to train."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import Any

import numpy as np

from clickrank.bias import Bias, estimate_bias
from clickrank.curves import CURVES
from clickrank.errors import InputError
from clickrank.log import Log
from clickrank.model import Model, fit
from clickrank.rankers.methods import CORRECTIONS, DEFAULT_RANKER, OWN, RANKERS, choose

# Unlike models and unlike corrections that train in seconds and need no extra.
DEFAULT_METHODS = (DEFAULT_RANKER, f"{DEFAULT_RANKER}:ips", "lambdamart", "gbdt", "logistic")
CURVE_SETTINGS = ("estimator", "curve", "parameters")  # keywords of estimate_bias
FOR_ALL = ("split", "threads", "seed", "rates", "objective")
NAMED_OPTIONS = {option for method in RANKERS.values() for option in method.options} - {OWN}
MOST_CANDIDATES = 1000


@dataclass(frozen=True)
class Candidate:
    ranker: str
    debias: str
    settings: dict[str, Any] = field(default_factory=dict)  # those that were searched, and that it takes

    @property
    def name(self) -> str:
        shown = {**self.settings, **self.settings.get("parameters", {})}
        return " ".join([f"{self.ranker}:{self.debias}", *(f"{k}={v}" for k, v in shown.items() if k != "parameters")])

    def fit(self, log: Log, measured: Bias | None, shared: Mapping[str, Any]) -> Model:
        """`measured` is the curve to train on unless the settings or the correction call for another."""
        settings = {name: value for name, value in shared.items() if takes(self.ranker, name)} | self.settings
        curve = {name: settings.pop(name) for name in CURVE_SETTINGS if name in settings}
        bias = measured if CORRECTIONS[self.debias].estimator == "auto" else None
        if curve:
            bias = estimate_bias(log, intervals=False, seed=settings["seed"], **curve)
        return fit(log, ranker=self.ranker, debias=self.debias, bias=bias, **settings)


def takes(ranker: str, setting: str) -> bool:
    """A setting of some rankers, such as `leaves`, is passed over by the others. One that none takes is an error."""
    options = RANKERS[ranker].options
    return setting in FOR_ALL or setting in options or (OWN in options and setting not in NAMED_OPTIONS)


def candidates(
    methods: Sequence[str] | None, search: Mapping[str, Any], shared: Mapping[str, Any], graded: bool
) -> list[Candidate]:
    """Every method with every setting. The last is the first ranker with no correction, unless that is there."""
    if methods is None:
        methods = (DEFAULT_RANKER,) if search else DEFAULT_METHODS
        methods = [method.partition(":")[0] for method in methods] if graded else methods
    pairs = [_pair(method, graded) for method in ([methods] if isinstance(methods, str) else methods)]
    points = _points(search)
    for name in {*shared, *(name for point in points for name in point)}:
        if name in ("ranker", "debias"):
            raise InputError("Name rankers and corrections with methods=, each written like lambdamart:ips.")
        if not any(takes(ranker, name) for ranker, _ in pairs) and name not in (*FOR_ALL, *CURVE_SETTINGS):
            raise InputError(f"None of the methods compared has the setting {name!r}.")
    if graded and any(name in CURVE_SETTINGS for name in search):
        raise InputError("A graded log has no position bias, so there is no curve to search.")
    found = [Candidate(*pair, _taken(*pair, point)) for pair in pairs for point in points]
    if pairs and (pairs[0][0], "none") not in pairs:
        found.append(Candidate(pairs[0][0], "none"))
    if len(found) > MOST_CANDIDATES:
        raise InputError(f"That is {len(found):,} models, and the limit is {MOST_CANDIDATES:,}. Search fewer values.")
    return list({candidate.name: candidate for candidate in found}.values())


def _pair(method: str, graded: bool) -> tuple[str, str]:
    if not isinstance(method, str):
        raise InputError(f"A method is a ranker and perhaps a correction, as in 'lambdamart:ips', not {method!r}.")
    ranker, _, debias = method.partition(":")
    if graded and debias not in ("", "none"):
        raise InputError(f"The log has grades, not clicks, so there is nothing for {method} to correct. Use {ranker}.")
    return ranker, choose(ranker, "none" if graded else debias or None)[1]


def _taken(ranker: str, debias: str, point: Mapping[str, Any]) -> dict[str, Any]:
    uses_curve = CORRECTIONS[debias].estimator is not None
    return {
        name: value for name, value in point.items() if (uses_curve if name in CURVE_SETTINGS else takes(ranker, name))
    }


def _points(search: Mapping[str, Any]) -> list[dict[str, Any]]:
    if not isinstance(search, Mapping):
        raise InputError(f"search= maps settings to their values, as in {{'leaves': [15, 31]}}, not {search!r}.")
    values = {name: _listed(name, given) for name, given in search.items()}
    if "objective" in values:
        raise InputError("The objective cannot be searched, since it decides the winner. Give one with objective=.")
    if prod(map(len, values.values())) > MOST_CANDIDATES:
        raise InputError(f"That is over {MOST_CANDIDATES:,} settings, which is the limit. Search fewer values.")
    points = (dict(zip(values, point, strict=True)) for point in product(*values.values()))
    return [filled for point in points for filled in _with_parameters(point)]


def _listed(name: str, given: Any) -> list[Any]:
    given = given.tolist() if isinstance(given, np.ndarray) else given
    values = list(given) if isinstance(given, list | tuple | range) else [given]
    if not values:
        raise InputError(f"There is no value of {name} to search. Give at least one.")
    return values


def _with_parameters(point: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A formula's parameters may be named one by one. The others, or all for "grid", run over the paper's grid."""
    shape = CURVES.get(str(point.get("curve")))
    given = {name: point.pop(name) for name in (shape.names if shape else ()) if name in point}
    if not given and point.get("parameters") != "grid":
        yield point
    elif shape is None:
        raise InputError(f"To search a grid of parameters, also give the curve: {', '.join(CURVES)}.")
    else:
        yield from ({**point, "parameters": parameters | given} for parameters in shape.grid)
