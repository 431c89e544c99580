"""Turning a forest into the tables of the fast scorer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clickrank.trees.scorer_lanes import EVERY_BYTE, FAN_OUT, GROUP, LANES, WORD_BYTES, Tables
from clickrank.trees.scorer_nodes import Nodes, join
from clickrank.trees.scorer_walk import score_walking

BYTE_MAX = 255  # So also the most splits that labels can tell apart, and the most thresholds in a byte column.

Indices = NDArray[np.int64]
# A row for each byte column with an entry for each bin, and the column, mask and limit that each split tests.
Columns = tuple[NDArray[np.uint8], NDArray[np.int64]]


def build_tables(nodes: Nodes) -> tuple[Tables, Indices]:
    """The tables, and the trees that they leave out: those on several features with too many splits for a byte."""
    sizes, tree_of = np.diff(nodes.starts), nodes.tree_of_split()
    mixed = np.zeros(len(sizes), np.bool_)
    mixed[tree_of[nodes.feature != nodes.feature[nodes.starts[tree_of]]]] = True
    folded, left_out = ~mixed & (sizes > 0), mixed & (sizes > BYTE_MAX)
    on_one_column = nodes._replace(feature=np.zeros_like(nodes.feature))

    features, levels, additive, lookups = [], [], [], []
    tests = np.zeros((len(tree_of), 3), np.int64)
    n_columns = 0
    for feature, splits in nodes.by_feature(np.flatnonzero(~left_out[tree_of])):
        edges = nodes.edges(splits)
        # A bin includes its upper edge, so that value stands for all of it.
        samples = np.append(edges, np.nan)
        own = folded[tree_of[splits]]
        additive.append(np.zeros(len(samples)))
        if own.any():
            score_walking(on_one_column, np.unique(tree_of[splits[own]]), samples.reshape(-1, 1), additive[-1])
        columns: list[NDArray[np.uint8]] = []
        for encode, categorical in ((_threshold_columns, False), (_category_columns, True)):
            chosen = splits[~own & (nodes.categorical[splits] == categorical)]
            if len(chosen):
                more, tests[chosen] = encode(nodes, chosen, samples)
                tests[chosen, 0] += n_columns + len(columns)
                columns.extend(more)
        n_columns += len(columns)
        lookups += [_packed(columns[at : at + WORD_BYTES]) for at in range(0, len(columns), WORD_BYTES)]
        search = _search_levels(edges)
        levels += search
        features.append((feature, len(search), len(columns), len(samples)))

    tables = Tables(
        np.array(features, np.int64).reshape(-1, 4),
        np.cumsum([0, *map(len, levels)], dtype=np.int64),
        join(levels, np.float64),
        join(additive, np.float64),
        join(lookups, np.uint32),
        *_grouped(nodes, np.flatnonzero(~folded & ~left_out), tests),
    )
    return tables, np.flatnonzero(left_out)


def _search_levels(edges: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    """Assumes the last edge is infinite. From the root down; an entry is the greatest edge of one node below it."""
    level = np.append(edges, np.full(-len(edges) % FAN_OUT, np.inf))
    return [level] if len(level) == FAN_OUT else [*_search_levels(level[FAN_OUT - 1 :: FAN_OUT]), level]


def _packed(columns: list[NDArray[np.uint8]]) -> NDArray[np.uint32]:
    words = np.zeros(len(columns[0]), np.uint32)
    for byte, column in enumerate(columns):
        words |= column.astype(np.uint32) << 8 * byte
    return words


def _threshold_columns(nodes: Nodes, splits: Indices, samples: NDArray[np.float64]) -> Columns:
    """A column counts the thresholds below the value, among BYTE_MAX of them, and sends NaN to one end."""
    thresholds, rank = np.unique(nodes.threshold[splits], return_inverse=True)
    part, limit = np.divmod(rank, BYTE_MAX)
    kinds, column = np.unique(2 * part + nodes.missing_left[splits], return_inverse=True)
    parts, missing_left = np.divmod(kinds, 2)
    below = np.searchsorted(thresholds, samples)
    columns = np.array([np.clip(below - BYTE_MAX * each, 0, BYTE_MAX).astype(np.uint8) for each in parts])
    columns[:, -1] = np.where(missing_left, 0, BYTE_MAX)
    return columns, np.column_stack([column, np.full_like(column, BYTE_MAX), limit])


def _category_columns(nodes: Nodes, splits: Indices, samples: NDArray[np.float64]) -> Columns:
    """A column holds a bit for each of eight splits, which is set where the row goes right."""
    column, bit = np.divmod(np.arange(len(splits)), 8)
    mask = (1 << bit).astype(np.uint8)
    listed = [nodes.listed(split) for split in splits]
    owner = np.repeat(np.arange(len(splits)), [len(codes) for codes in listed])
    codes, code_of_sample = np.unique(np.trunc(samples), return_inverse=True)
    left = np.zeros((column[-1] + 1, len(codes)), np.uint8)
    np.bitwise_or.at(left, (column[owner], np.searchsorted(codes, np.concatenate(listed))), mask[owner])
    return ~left[:, code_of_sample], np.column_stack([column, mask, np.zeros_like(column)])


def _grouped(nodes: Nodes, trees: Indices, tests: NDArray[np.int64]) -> tuple[Indices, NDArray[Any], NDArray[Any]]:
    """Lay trees of like size side by side. Spare places hold zeros, which turn no row and add nothing."""
    sizes = np.diff(nodes.starts)
    trees = trees[np.argsort(-sizes[trees], kind="stable")]
    groups = np.cumsum([0, *sizes[trees[::GROUP]]], dtype=np.int64)
    place = np.full(len(sizes), -1)
    place[trees] = np.arange(len(trees))
    step, label = _steps_and_labels(nodes)
    split_label, leaf_label = np.split(label, [len(step)])

    group, member = np.divmod(place[nodes.tree_of_split()], GROUP)
    kept = group >= 0
    words = np.column_stack([tests, split_label]) * [LANES, EVERY_BYTE, EVERY_BYTE, EVERY_BYTE]
    laid_tests = np.zeros((groups[-1], GROUP, 4), np.uint32)
    laid_tests[(groups[group] + step)[kept], member[kept]] = words[kept]

    group, member = np.divmod(np.repeat(place, sizes + 1), GROUP)
    kept = group >= 0
    leaves = np.zeros((GROUP, groups[-1] + len(groups) - 1))
    leaves[member[kept], (groups[group] + group + leaf_label)[kept]] = nodes.value[kept]
    return groups, laid_tests, leaves


def _steps_and_labels(nodes: Nodes) -> tuple[Indices, Indices]:
    """Each split's turn in its tree, parents first, and each node's label. Right for trees of up to BYTE_MAX splits."""
    tree_of = nodes.tree_of_split()
    splits = np.arange(len(tree_of))
    left, right = nodes.children()
    ancestor = np.arange(len(splits) + len(nodes.value))
    labelled_as = ancestor.copy()
    depth = np.zeros_like(ancestor)
    ancestor[left] = ancestor[right] = labelled_as[left] = splits
    depth[left] = depth[right] = 1
    for _ in range(BYTE_MAX.bit_length()):
        depth += depth[ancestor]
        ancestor, labelled_as = ancestor[ancestor], labelled_as[labelled_as]
    step = np.empty_like(splits)
    step[np.lexsort((depth[splits], tree_of))] = splits - nodes.starts[tree_of]
    label = np.zeros_like(ancestor)
    label[right] = step + 1
    return step, label[labelled_as]
