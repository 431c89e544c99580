"""The one form of every tree ensemble: a sum of binary trees, with no knowledge of how they were grown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clickrank.errors import InputError
from clickrank.trees.scorer import Scorer
from clickrank.trees.scorer_nodes import DTYPES, Nodes, join


@dataclass(frozen=True, eq=False)
class Tree:
    """A binary tree of s splits (s may be 0) and s + 1 leaves. Node 0 is the root; a child c < 0 is leaf ~c.

    A row goes left when its value is at most the threshold, and NaN follows `missing_left`. At a node in
    `categories` it goes left when the value's whole part is a listed code; NaN and any other value go right.
    """

    feature: NDArray[np.int32]
    threshold: NDArray[np.float64]
    missing_left: NDArray[np.bool_]
    left: NDArray[np.int32]
    right: NDArray[np.int32]
    value: NDArray[np.float64]
    gain: NDArray[np.float64]
    categories: Mapping[int, NDArray[np.int32]] = field(default_factory=dict)


TREE_ARRAYS = ("feature", "threshold", "missing_left", "left", "right", "value", "gain")


class Forest:
    """A sum of trees over the columns of a matrix. It never changes, so threads may share it."""

    def __init__(self, trees: Sequence[Tree], n_features: int) -> None:
        self.trees = tuple(trees)
        self.n_features = n_features
        self.nodes = _end_to_end(self.trees)
        if fault := self.nodes.fault(n_features):
            raise ValueError(f"These trees make no forest: {fault}.")

    def predict(self, matrix: ArrayLike) -> NDArray[np.float64]:
        """Score each row. Values meet thresholds exactly, whether they come as float32 or float64."""
        rows = np.asarray(matrix)
        if rows.ndim != 2 or rows.shape[1] != self.n_features or rows.dtype.kind not in "fiub":
            raise InputError(
                f"Expected a matrix of numbers with {self.n_features} columns, one for each feature, "
                f"but got {rows.dtype} of shape {rows.shape}."
            )
        return self._scorer.score(rows)

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.nodes)

    def importance(self) -> NDArray[np.float64]:
        """The summed gain of each feature's splits."""
        return np.bincount(self.nodes.feature, self.nodes.gain, self.n_features).astype(np.float64)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Plain arrays that `from_arrays` reads back."""
        return {"n_features": np.array([self.n_features], np.int32)} | {
            name: array.copy() for name, array in self.nodes._asdict().items()
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Assumes nothing of the arrays: whatever a kernel would index by is checked first."""
        for name, dtype in (DTYPES | {"n_features": np.int32}).items():
            if name not in arrays or arrays[name].ndim != 1 or not np.can_cast(arrays[name].dtype, dtype, "equiv"):
                raise _damaged(f"its array {name!r} is missing or of the wrong type")
        if len(arrays["n_features"]) != 1:
            raise _damaged("it does not state its number of features")
        n_features = int(arrays["n_features"][0])
        nodes = Nodes(**{name: arrays[name].astype(dtype) for name, dtype in DTYPES.items()})
        if fault := nodes.fault(n_features):
            raise _damaged(fault)
        return cls(_separate(nodes), n_features)


def _damaged(fault: str) -> InputError:
    return InputError(f"The model is damaged: {fault}. Restore it from a copy or fit it again.")


def _end_to_end(trees: Sequence[Tree]) -> Nodes:
    starts = np.cumsum([0, *(len(tree.feature) for tree in trees)], dtype=np.int64)
    listed = {
        start + node: np.sort(tree.categories[node])
        for start, tree in zip(starts.tolist(), trees, strict=False)
        for node in sorted(tree.categories)
    }
    categorical = np.zeros(starts[-1], np.bool_)
    categorical[list(listed)] = True
    code_counts = np.zeros(starts[-1] + 1, np.int64)
    code_counts[1:][categorical] = [len(codes) for codes in listed.values()]
    return Nodes(
        starts=starts,
        categorical=categorical,
        code_starts=np.cumsum(code_counts),
        codes=join(list(listed.values()), np.int32),
        **{name: join([getattr(tree, name) for tree in trees], DTYPES[name]) for name in TREE_ARRAYS},
    )


def _separate(nodes: Nodes) -> list[Tree]:
    return [
        Tree(
            **{name: getattr(nodes, name)[start:stop] for name in TREE_ARRAYS if name != "value"},
            value=nodes.value[start + index : stop + index + 1],
            categories={
                node: nodes.listed(start + node) for node in np.flatnonzero(nodes.categorical[start:stop]).tolist()
            },
        )
        for index, (start, stop) in enumerate(pairwise(nodes.starts.tolist()))
    ]
