"""The fast scorer: a block of rows passes through each split at once, a byte for each row, with no branch.

Each value is first placed in a bin between its feature's thresholds. That is the only floating-point comparison, so
all that follows is exact. Tables indexed by the bin give the sum of the feature's own trees, and the byte columns that
the other trees test. In a tree, each row carries a label that says where it stands: 0 at the root, unchanged by a turn
to the left, and n + 1 after a turn to the right at the tree's nth split. Splits come after their parents, so one pass
leaves every row with the label of its leaf.

The vector operations are plain LLVM types, which compile to whatever width the processor has. Nothing checks bounds.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import extending, types
from numpy.typing import NDArray

from clickrank.kernels import kernel

LANES = 128  # Rows in a block. A typical list of candidates fits, and a few blocks of bytes fit in registers.
GROUP = 4  # Trees that advance together, so that one's comparison runs while another waits for its result.
FAN_OUT = 8  # Edges compared with a value at once: one cache line.
CACHE_LINE = 64
WORD_BYTES = 4
EVERY_BYTE = 0x01010101  # Times a byte, repeats it through a word. Processors spread words more cheaply than bytes.


class Tables(NamedTuple):
    """A forest as `score_lanes` reads it."""

    # For each feature in use: its index, its levels, its byte columns, and its bins, of which the last is NaN's.
    features: NDArray[np.int64]
    # A search tree for each feature, FAN_OUT edges to a node. `levels` says where in `edges` each level starts.
    levels: NDArray[np.int64]
    edges: NDArray[np.float64]
    # By feature, then bin: the sum of the trees that test no other feature.
    additive: NDArray[np.float64]
    # By feature, then WORD_BYTES of its byte columns, then bin. One look-up serves them all, lowest byte first.
    lookups: NDArray[np.uint32]
    # Where each group's steps start in `tests`.
    groups: NDArray[np.int64]
    # By step, then tree of the group: the place of a byte column, a mask, a limit and a label. See `_turn`.
    tests: NDArray[np.uint32]
    # By tree of the group, then group and label.
    leaves: NDArray[np.float64]


@kernel
def score_lanes(tables: Tables, rows: NDArray[np.float64], scores: NDArray[np.float64]) -> None:
    """Add to each row's score. One function, since each further kernel adds to a new user's wait."""
    features, levels, edges, additive, lookups, groups, tests, leaves = tables
    n_columns = 0
    for entry in range(len(features)):
        n_columns += features[entry, 2]
    scratch = np.empty((GROUP + n_columns) * LANES + CACHE_LINE, np.uint8)
    labels = scratch[-np.int64(scratch.ctypes.data) % CACHE_LINE :]
    columns = labels[GROUP * LANES :]
    bins, words = np.empty(LANES, np.uint32), np.empty(LANES, np.uint32)

    for start in range(0, len(rows), LANES):
        block, sums = rows[start : start + LANES], scores[start : start + LANES]
        count = len(block)
        level = column = first_bin = first_lookup = 0
        for entry in range(len(features)):
            feature, n_bins = np.uint64(features[entry, 0]), features[entry, 3]
            for row in range(count):
                bins[row] = 0
            for _ in range(features[entry, 1]):
                first_edge = levels[level]
                for row in range(count):
                    node = np.int64(bins[row]) * FAN_OUT
                    bins[row] = node + _count_below(edges, first_edge + node, block[row, feature])
                level += 1
            for row in range(count):
                bins[row] = n_bins - 1 if np.isnan(block[row, feature]) else bins[row]
                sums[row] += additive[np.uint64(first_bin + bins[row])]
            first_bin += n_bins
            for own_column in range(features[entry, 2]):
                byte = own_column % WORD_BYTES
                if byte == 0:
                    for row in range(count):
                        words[row] = lookups[np.uint64(first_lookup + bins[row])]
                    first_lookup += n_bins
                _store(columns, column, _byte_of(words, 8 * byte))
                column += LANES

        for group in range(len(groups) - 1):
            a = b = c = d = _spread(0)
            for step in range(groups[group], groups[group + 1]):
                right = _spread((step - groups[group] + 1) * EVERY_BYTE)
                a = _turn(a, right, columns, tests, step * GROUP)
                b = _turn(b, right, columns, tests, step * GROUP + 1)
                c = _turn(c, right, columns, tests, step * GROUP + 2)
                d = _turn(d, right, columns, tests, step * GROUP + 3)
            _store(labels, 0, a)
            _store(labels, LANES, b)
            _store(labels, 2 * LANES, c)
            _store(labels, 3 * LANES, d)
            first_leaf = groups[group] + group
            for row in range(count):
                total = sums[row]
                for tree in range(GROUP):
                    total += leaves[tree, np.uint64(first_leaf + labels[tree * LANES + row])]
                sums[row] = total


_BYTES = ir.VectorType(ir.IntType(8), LANES)
_WORDS = ir.VectorType(ir.IntType(32), LANES // WORD_BYTES)
_WORD_A_LANE = ir.VectorType(ir.IntType(32), LANES)
_EDGES = ir.VectorType(ir.DoubleType(), FAN_OUT)

_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


class _Lanes(types.Type):
    """Numba's type for a byte in each lane."""


@extending.register_model(_Lanes)
class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, _BYTES)  # type: ignore[no-untyped-call]


_lanes = _Lanes("clickrank.lanes")


@_intrinsic
def _spread(_: Any, word: Any) -> Any:
    """A word's bytes, repeated through all lanes."""
    return _lanes(types.uint32), _emitting(_emit_spread)


@_intrinsic
def _store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """array[at : at + LANES] = lanes"""

    def emit(builder: Any, array: Any, at: Any, lanes: Any) -> None:
        builder.store(lanes, _emit_address(builder, array, at, _BYTES), align=1)

    return types.none(array, types.int64, _lanes), _emitting(emit)


@_intrinsic
def _byte_of(_: Any, words: Any, shift: Any) -> Any:
    """uint8(words >> shift)"""

    def emit(builder: Any, words: Any, shift: Any) -> Any:
        wide = builder.load(builder.bitcast(words, _WORD_A_LANE.as_pointer()), align=WORD_BYTES)
        return builder.trunc(builder.lshr(wide, _emit_repeat(builder, shift, _WORD_A_LANE)), _BYTES)

    return _lanes(words, types.uint32), _emitting(emit)


@_intrinsic
def _turn(_: Any, labels: Any, right: Any, columns: Any, tests: Any, test: Any) -> Any:
    """where((labels == label) & (column & mask > limit), right, labels), with the four words of one test."""

    def emit(builder: Any, labels: Any, right: Any, columns: Any, tests: Any, test: Any) -> Any:
        first = builder.gep(tests, [builder.mul(test, test.type(4))])
        place, *words = (builder.load(builder.gep(first, [test.type(field)])) for field in range(4))
        mask, limit, label = (_emit_spread(builder, word) for word in words)
        column = builder.load(_emit_address(builder, columns, builder.zext(place, test.type), _BYTES), align=1)
        above = builder.icmp_unsigned(">", builder.and_(column, mask), limit)
        return builder.select(builder.and_(above, builder.icmp_unsigned("==", labels, label)), right, labels)

    return _lanes(_lanes, _lanes, columns, tests, types.int64), _emitting(emit)


@_intrinsic
def _count_below(_: Any, edges: Any, at: Any, value: Any) -> Any:
    """sum(edges[at : at + FAN_OUT] < value)"""

    def emit(builder: Any, edges: Any, at: Any, value: Any) -> Any:
        node = builder.load(_emit_address(builder, edges, at, _EDGES), align=8)
        below = builder.fcmp_ordered("<", node, _emit_repeat(builder, value, _EDGES))
        return builder.ctpop(builder.zext(builder.bitcast(below, ir.IntType(FAN_OUT)), at.type))

    return types.int64(edges, types.int64, types.float64), _emitting(emit)


def _emitting(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's code generator for `emit(builder, *arguments)`, which gets each array as the address of its data."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = [
            context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        return emit(builder, *values)

    return generate


def _emit_address(builder: Any, array: Any, at: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(array, [at]), vector.as_pointer())


def _emit_repeat(builder: Any, value: Any, vector: Any) -> Any:
    index = ir.IntType(32)
    first = builder.insert_element(vector(None), value, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, vector.count)(None))


def _emit_spread(builder: Any, word: Any) -> Any:
    return builder.bitcast(_emit_repeat(builder, word, _WORDS), _BYTES)
