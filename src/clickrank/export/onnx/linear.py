"""The linear models and the factorisation machine, as lookups and sums."""

import numpy as np

from clickrank.export.onnx.graph import Graph, Value
from clickrank.log import hashing
from clickrank.rankers.linear import fields, hashed
from clickrank.rankers.linear.ffm import FfmScorer
from clickrank.rankers.linear.ftrl import FtrlScorer
from clickrank.rankers.linear.inputs import Inputs
from clickrank.rankers.linear.scorer import LinearScorer

FIRST_WITH_XOR = 18  # operator set


def linear_scores(graph: Graph, model: LinearScorer | FtrlScorer | FfmScorer) -> Value:
    linear = model.linear if isinstance(model, FfmScorer) else model
    linear = linear.linear_part() if isinstance(linear, FtrlScorer) else linear
    terms = _Terms(graph, linear.inputs)
    parts = terms.weighted(linear)
    if isinstance(model, FfmScorer):
        parts += terms.factorised(model)
    elif isinstance(model, FtrlScorer) and len(model.hasher.crosses):
        parts.append(terms.crossed(model))
    return graph.op("Add", graph.total(graph.op("Concat", *parts, axis=1), 1), np.float32(linear.intercept))


class _Terms:
    """What `Inputs` gives, and the matrices whose rows add up to scores."""

    def __init__(self, graph: Graph, inputs: Inputs) -> None:
        self.graph, self.inputs = graph, inputs
        if len(inputs.numeric):
            self.heights, self.gaps = graph.broken_lines(inputs.numeric, inputs.lines[:, 0], inputs.lines[:, 1])
        if len(inputs.categorical):
            own = graph.levels(inputs.categorical, inputs.sizes[inputs.categorical])
            self.levels = graph.op("Add", own, inputs.starts[:-1])

    def weighted(self, model: LinearScorer) -> list[Value]:
        op, parts = self.graph.op, []
        if len(self.inputs.numeric):
            products = op("Mul", self.heights, model.number_weights.astype(np.float32))
            parts.append(op("Where", self.gaps, model.gap_weights.astype(np.float32), products))
        if len(self.inputs.categorical):
            parts.append(op("Gather", model.level_weights.astype(np.float32), self.levels))
        return parts

    def factorised(self, model: FfmScorer) -> list[Value]:
        op, tokens, count = self.graph.op, self._tokens(model.fields), len(model.fields)
        parts = [op("Gather", model.factors.biases, tokens)]
        if count > 1:
            # A row for each token and the field that it faces.
            vectors = model.factors.vectors.transpose(0, 2, 1, 3).reshape(model.fields.n_tokens * count, -1)
            starts, (first, second) = op("Mul", tokens, np.int64(count)), np.triu_indices(count, 1)
            table = op("Identity", vectors)
            sides = [
                op("Gather", table, op("Add", self.graph.columns(starts, own), faced))
                for own, faced in ((first, second), (second, first))
            ]
            parts.append(op("Mul", self.graph.total(op("Mul", *sides), 2), np.float32(model.factors.scale)))
        return parts

    def _tokens(self, chosen: fields.Fields) -> Value:
        graph, op, parts = self.graph, self.graph.op, []
        if len(chosen.numeric):
            steps = op("Div", self.heights, np.float32(fields.BAND_WIDTH))
            bands = graph.passed(op("Add", steps, np.float32(fields.BANDS // 2)), np.arange(1, fields.BANDS, dtype="f"))
            bands = graph.columns(op("Where", self.gaps, np.int64(fields.BANDS), bands), chosen.numeric)
            parts.append(op("Add", bands, np.arange(len(chosen.numeric)) * fields.TOKENS_A_NUMBER))
        if len(chosen.categorical):
            levels = graph.columns(self.levels, chosen.categorical)
            parts.append(op("Gather", chosen.level_tokens.astype(np.int64), levels))
        return op("Concat", *parts, axis=1)

    def crossed(self, model: FtrlScorer) -> Value:
        """The graph hashes each pair as the model does: a table of all pairs of categories would be too large."""
        graph, op, hasher, inputs, keys = self.graph, self.graph.op, model.hasher, self.inputs, []
        if len(inputs.numeric):
            bands = op("Add", graph.passed(self.heights, hashed.BAND_EDGES, "Greater"), np.int64(hashed.FIRST_BAND))
            starts = np.arange(len(inputs.numeric)) * hashed.KEYS_A_NUMBER
            at = op("Add", op("Where", self.gaps, np.int64(hashed.GAP), bands), starts)
            keys.append(op("Gather", hasher.number_keys.view(np.int64).ravel(), at))
        if len(inputs.categorical):
            keys.append(op("Gather", hasher.level_keys.view(np.int64), self.levels))
        joined, column = op("Concat", *keys, axis=1), np.argsort(np.append(inputs.numeric, inputs.categorical))
        pairs = op("Add", *(graph.columns(joined, column[side]) for side in hasher.crosses.T))
        places = _shifted(graph, _mixed(graph, pairs), 64 - hasher.bits)
        used = np.union1d(np.flatnonzero(model.weights), [hashed.INTERCEPT])
        table = {"keys_int64s": (used - 1).tolist(), "values_floats": model.weights[used].tolist()}
        return op("LabelEncoder", places, domain="ai.onnx.ml", default_float=0.0, **table)


def _mixed(graph: Graph, numbers: Value) -> Value:
    """`hashing.mix` on signed numbers, which wrap alike and which more runtimes can multiply."""
    graph.opsets[""] = FIRST_WITH_XOR
    numbers = graph.op("Add", numbers, hashing.GOLDEN.view(np.int64))
    for bits, factor in (30, hashing.FIRST), (27, hashing.SECOND), (31, np.uint64(1)):
        folded = graph.op("BitwiseXor", numbers, _shifted(graph, numbers, bits))
        numbers = graph.op("Mul", folded, factor.view(np.int64))
    return numbers


def _shifted(graph: Graph, numbers: Value, bits: int) -> Value:
    shifted = graph.op("BitShift", graph.cast(numbers, np.uint64), np.uint64(bits), direction="RIGHT")
    return graph.cast(shifted, np.int64)
