"""From encoded features to what a network takes: numbers on a normal scale, and rows of one embedding table.

Only a value's rank is assumed to matter, so skew, units and outliers do no harm.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clickrank.trees.examples import Floats, Indices, normal_score

Numbers = NDArray[np.float32]
Codes = NDArray[np.int32]

# Knots lie at equal steps of the normal score, so that the tails, where the best items are, keep their detail.
KNOT_SCORES = np.linspace(-3, 3, 33)
ROWS_FOR_KNOTS = 100_000


@dataclass(frozen=True)
class Inputs:
    """A network's numbers are the scaled `numeric` features and then a 0/1 mark for each of the `gappy` ones."""

    numeric: Indices  # the features that are numbers
    knots: Floats  # for each of them, values that never fall; the last is repeated to fill the row
    scores: Floats  # and what each knot becomes. Between knots that is linear, outside them level, and missing is 0
    gappy: Indices  # the numeric features that training saw missing
    categorical: Indices  # the other features
    starts: Indices  # where each one's stretch of `rows` begins, and then the end
    rows: Codes  # the embedding row of a missing or unseen value, which rare ones share, and then of each code

    @classmethod
    def fit(cls, columns: Iterable[NDArray[Any]], sizes: Sequence[int | None], rare: int, vocabulary: int) -> Self:
        """`sizes` has each feature's number of categories, or None.

        The `vocabulary` commonest categories of a feature are told apart, if they are in at least `rare` rows.
        """
        curves, gappy, tables, first_free = [], [], [], 0
        for feature, (column, size) in enumerate(zip(columns, sizes, strict=True)):
            known = column[~np.isnan(column)]
            if size is None:
                curves.append(_curve(known))
                gappy += [feature] if len(known) < len(column) else []
            else:
                counts = np.bincount(known.astype(np.int64), minlength=size)
                counts[np.argsort(-counts, kind="stable")[vocabulary:]] = 0
                common = np.append(False, counts >= rare)
                tables.append(first_free + np.cumsum(common) * common)
                first_free += 1 + int(common.sum())
        knots, scores = np.array(curves).reshape(-1, 2, len(KNOT_SCORES)).transpose(1, 0, 2)
        is_numeric = np.array([size is None for size in sizes])
        return cls(
            numeric=np.flatnonzero(is_numeric),
            knots=knots.copy(),
            scores=scores.copy(),
            gappy=np.array(gappy, np.int64),
            categorical=np.flatnonzero(~is_numeric),
            starts=np.cumsum([0, *map(len, tables)]),
            rows=np.concatenate([np.empty(0), *tables]).astype(np.int32),
        )

    @property
    def n_features(self) -> int:
        return len(self.numeric) + len(self.categorical)

    @property
    def n_embeddings(self) -> int:
        return int(self.rows.max(initial=-1)) + 1

    @cached_property
    def number_features(self) -> Indices:
        """The feature behind each of the network's numbers."""
        return np.concatenate((self.numeric, self.gappy))

    def embedded_columns(self, features: Sequence[int], width: int) -> Indices:
        """Where these features are among the numbers followed by the embeddings, each of this width."""
        behind = np.concatenate((self.number_features, np.repeat(self.categorical, width)))
        return np.flatnonzero(np.isin(behind, features))

    def prepare(self, columns: Iterable[NDArray[Any]], n_rows: int) -> tuple[Numbers, Codes]:
        """The numbers and the embedding rows, from each feature's column in turn."""
        numbers = np.empty((len(self.number_features), n_rows), np.float32)
        codes = np.empty((len(self.categorical), n_rows), np.float32)
        for column, (is_numeric, at) in zip(columns, self._places, strict=True):
            if is_numeric:
                numbers[at] = np.interp(column, self.knots[at], self.scores[at])
            else:
                codes[at] = column
        missing = np.isnan(numbers[: len(self.numeric)])
        numbers[: len(self.numeric)][missing] = 0
        numbers[len(self.numeric) :] = missing[np.searchsorted(self.numeric, self.gappy)]
        entries = np.fmax(codes + 1, 0).astype(np.int32).T + self.starts[:-1]
        return np.ascontiguousarray(numbers.T), np.ascontiguousarray(self.rows[entries])

    @cached_property
    def _places(self) -> list[tuple[bool, int]]:
        """For each feature, whether it is numeric, and its place among those of its kind."""
        places = {feature: (True, at) for at, feature in enumerate(self.numeric.tolist())}
        places |= {feature: (False, at) for at, feature in enumerate(self.categorical.tolist())}
        return [places[feature] for feature in range(self.n_features)]

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {f"inputs.{field.name}": getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        return cls(*(arrays[f"inputs.{field.name}"] for field in fields(cls)))


def _curve(known: NDArray[Any]) -> Floats:
    """The knots and their scores. A value that many rows share gets the score of the middle of its run."""
    sample = known[:: max(1, len(known) // ROWS_FOR_KNOTS) | 1]
    sample = np.sort(sample[np.isfinite(sample)]).astype(np.float64)
    if not len(sample):
        return np.zeros((2, len(KNOT_SCORES)))
    sample_scores = normal_score((np.arange(len(sample)) + 0.5) / len(sample))
    knots = np.unique(sample[np.searchsorted(sample_scores, KNOT_SCORES).clip(max=len(sample) - 1)])
    middle = (np.searchsorted(sample, knots, "left") + np.searchsorted(sample, knots, "right")) / (2 * len(sample))
    return np.pad([knots, normal_score(middle)], ((0, 0), (0, len(KNOT_SCORES) - len(knots))), mode="edge")
