"""The built-in world: an endless supply of items whose relevance is a random function of their features."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.curves.walks import Floats
from clickrank.simulation.items import Items, Scale, Traits, blend
from clickrank.simulation.relevance import RELEVANCE, Matrix
from clickrank.simulation.settings import Settings

GRADE_SHARES = (0.45, 0.25, 0.17, 0.09, 0.04)  # Most candidates are poor and few are perfect.
REFERENCE_ITEMS = 20_000  # Enough to fix scales and grade boundaries to about 1%.
QUERY_SHARE = 0.1  # This much of a feature's variance is common to the candidates of one query.
CATEGORY_SHARE = 0.25  # This much of a function's variance comes from the categories, if there are any.
CATEGORY_SIZES = (6, 40, 200)
MISSING_EVERY = 3  # Every third numeric feature has holes.
FACTORS = 3  # Skewed features share this many common causes,
FACTOR_SHARE = 0.5  # which explain this much of their variance.


@dataclass(frozen=True)
class Draw:
    """Items before their features are dressed up for the table. Arrays have a row for each feature."""

    values: Matrix
    codes: list[NDArray[np.int64]]
    holes: dict[int, NDArray[np.bool_]]


class Catalogue:
    """The seed fixes the functions; `items` then draws any number of queries from the same world."""

    def __init__(self, settings: Settings, rng: np.random.Generator) -> None:
        self.settings = settings
        self.skewed = settings.relevance == "skewed"
        categorical = 2 * self.skewed if settings.categorical is None else settings.categorical
        self.sizes: list[int] = np.resize(CATEGORY_SIZES, categorical).tolist()
        loadings = rng.standard_normal((settings.features, FACTORS), dtype=np.float32)
        self.loadings = loadings / np.linalg.norm(loadings, axis=1, keepdims=True)
        # A hole acts like one particular value, so that it tells a model something and hides nothing.
        self.hole_values = rng.uniform(-1, 1, settings.features)

        reference = self._draw(REFERENCE_ITEMS, 1, rng)
        self.relevance = self._function(settings.relevance, reference, rng)
        self.error = self._unrelated(self._function("smooth", reference, rng), reference)
        self.taste = self._unrelated(self._function(settings.relevance, reference, rng), reference)
        relevance = blend(self.relevance(reference), rng.standard_normal(REFERENCE_ITEMS), settings.hidden)
        self.boundaries = np.quantile(relevance, np.cumsum(GRADE_SHARES)[:-1])

    def items(self, queries: int, rng: np.random.Generator) -> Items:
        """All candidates of some new queries."""
        settings, candidates = self.settings, self.settings.candidates_per_query
        settings.check_size(queries * candidates, settings.features + len(self.sizes))
        draw = self._draw(queries, candidates, rng)
        unlogged, dearness = rng.standard_normal((2, queries * candidates))
        logged = self.relevance(draw)
        relevance = blend(logged, unlogged, settings.hidden)
        opinion = blend(self.error(draw), logged, settings.skill**2)
        traits = Traits(
            grade=np.searchsorted(self.boundaries, relevance).astype(np.float64),
            relevance=relevance,
            production=blend(opinion, unlogged, settings.hidden),
            taste=self.taste(draw),
            dearness=dearness,
        )
        features = self._features(draw)
        if settings.purchases:
            features = features.with_columns(price=traits.price.astype(np.float32))
        truth = traits.truth(len(GRADE_SHARES) - 1, settings).cast({"grade": pl.Int64})
        return Items(np.arange(queries + 1) * candidates, features, truth, traits.price)

    def _draw(self, queries: int, candidates: int, rng: np.random.Generator) -> Draw:
        count = queries * candidates
        values = rng.standard_normal((self.settings.features, count), dtype=np.float32)
        causes = rng.standard_normal((FACTORS, count), dtype=np.float32) if self.skewed else None
        holes = {}
        for feature, row in enumerate(values):
            by_query = row.reshape(queries, candidates)
            by_query *= (1 - QUERY_SHARE) ** 0.5
            by_query += QUERY_SHARE**0.5 * rng.standard_normal((queries, 1), dtype=np.float32)
            if causes is not None:
                row[:] = _coarsen(feature, blend(row, self.loadings[feature] @ causes, FACTOR_SHARE))
            if self.settings.missing and feature % MISSING_EVERY == 0:
                holes[feature] = rng.random(count) < self.settings.missing
                row[holes[feature]] = self.hole_values[feature]
        codes = [rng.choice(size, count, p=popularity(size, 1.0)) for size in self.sizes]
        return Draw(values, codes, holes)

    def _function(self, form: str, reference: Draw, rng: np.random.Generator) -> Callable[[Draw], Floats]:
        """A random function of the numeric features plus an effect for each category, on a standard scale."""
        of_numbers = RELEVANCE[form](self.settings.features, rng)
        numbers = _standard(lambda draw: of_numbers(draw.values).astype(np.float64), reference)
        if not self.sizes:
            return numbers
        effects = [rng.standard_normal(size) for size in self.sizes]
        categories = _standard(
            lambda draw: np.sum([effect[code] for effect, code in zip(effects, draw.codes, strict=True)], axis=0),
            reference,
        )
        return lambda draw: blend(numbers(draw), categories(draw), CATEGORY_SHARE)

    def _unrelated(self, function: Callable[[Draw], Floats], reference: Draw) -> Callable[[Draw], Floats]:
        """The part of a function that is uncorrelated with relevance, so that `skill` means the same for every seed."""
        overlap = float(np.mean(function(reference) * self.relevance(reference)))
        return _standard(lambda draw: function(draw) - overlap * self.relevance(draw), reference)

    def _features(self, draw: Draw) -> pl.DataFrame:
        columns = []
        for feature, row in enumerate(draw.values):
            column = pl.Series(f"f{feature}", _stretch(feature, row) if self.skewed else row)
            columns.append(
                column.scatter(np.flatnonzero(draw.holes[feature]), None) if feature in draw.holes else column
            )
        for number, (size, code) in enumerate(zip(self.sizes, draw.codes, strict=True)):
            columns.append(pl.Series(f"c{number}", [f"kind{level}" for level in range(size)]).gather(code))
        return pl.DataFrame(columns)


def popularity(count: int, exponent: float) -> Floats:
    """Zipf's law: shares that fall as rank to the power of minus `exponent`."""
    weights = np.arange(1.0, count + 1) ** -exponent
    shares: Floats = weights / weights.sum()
    return shares


def _standard(function: Callable[[Draw], Floats], reference: Draw) -> Callable[[Draw], Floats]:
    scale = Scale.of(function(reference))
    return lambda draw: scale(function(draw))


def _coarsen(feature: int, values: Floats) -> Floats:
    """Of every four skewed features, one is at its floor half the time and one takes few values."""
    if feature % 4 == 1:
        return np.maximum(values, 0)
    return np.round(values) if feature % 4 == 2 else values


def _stretch(feature: int, values: Matrix) -> Matrix:
    """Give a feature a long tail and a unit of its own, keeping its order and its zeros."""
    stretched: Matrix = np.expm1((1 + feature % 3 / 2) * values) * 10.0 ** (feature % 5 - 1)
    return stretched
