"""Building a graph, one operator at a time."""

from importlib.metadata import version
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import ModelProto, NodeProto, TensorProto, compose, helper, load_from_string, numpy_helper

from clickrank.trees.examples import Floats

Value = str  # the name of a tensor in the graph

INPUT, OUTPUT = "features", "score"
# Old enough for the runtimes that search engines embed. The operators used here mean the same in all later sets.
OPSETS = {"": 17, "ai.onnx.ml": 3}


class Graph:
    """`graph.op("Add", a, b)` adds an operator. An argument that is not a Value becomes a constant of its own type."""

    def __init__(self) -> None:
        self.opsets = dict(OPSETS)
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def op(self, kind: str, *arguments: Value | ArrayLike, **attributes: Any) -> Value:
        names = [argument if isinstance(argument, Value) else self._constant(argument) for argument in arguments]
        result = f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def cast(self, value: Value, dtype: type[np.generic]) -> Value:
        return self.op("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def columns(self, value: Value, which: ArrayLike) -> Value:
        """Those columns of a matrix. One number, not in a list, gives a vector."""
        return self.op("Gather", value, np.asarray(which, np.int64), axis=1)

    def total(self, value: Value, *axes: int) -> Value:
        return self.op("ReduceSum", value, np.array(axes, np.int64), keepdims=0)

    def levels(self, features: ArrayLike, counts: NDArray[np.int64]) -> Value:
        """For these categorical columns of the input, one more than each code, and 0 for what is no code."""
        codes = self.columns(INPUT, features)
        known = self.op("And", self.op("Greater", codes, np.float32(-0.5)), self.op("Less", codes, np.float32(counts)))
        return self.cast(self.op("Where", known, self.op("Add", codes, np.float32(1)), np.float32(0)), np.int64)

    def broken_lines(self, features: ArrayLike, knots: Floats, heights: Floats) -> tuple[Value, Value]:
        """For these columns of the input, each value's height on its line, and whether it is missing.

        A line is level beyond its first and last knots. A missing value's height is 0.
        """
        run, rise = (np.diff(part, append=part[:, -1:]) for part in (knots, heights))
        slopes = np.divide(rise, run, out=np.zeros(run.shape), where=run > 1e-300)
        raw = self.columns(INPUT, features)
        gaps = self.op("IsNaN", raw)
        values = self.cast(self.op("Where", gaps, np.float32(0), raw), np.float64)
        values = self.op("Min", self.op("Max", values, knots[:, 0]), knots[:, -1])
        at = self.op("Add", self.passed(values, knots), np.arange(len(knots)) * knots.shape[1] - 1)
        knot, height, slope = (self.op("Gather", part.ravel(), at) for part in (knots, heights, slopes))
        found = self.op("Add", height, self.op("Mul", self.op("Sub", values, knot), slope))
        return self.op("Where", gaps, np.float32(0), self.cast(found, np.float32)), gaps

    def passed(self, matrix: Value, edges: NDArray[Any], test: str = "GreaterOrEqual") -> Value:
        """For each value, the number of edges that it passes. They are the same for all columns, or a row for each."""
        return self.total(self.cast(self.op(test, self.op("Unsqueeze", matrix, np.array([2])), edges), np.int64), 2)

    def embed(self, other: bytes, argument: Value) -> Value:
        """Run another graph, of one input and one output, within this one."""
        inner = compose.add_prefix(load_from_string(other), f"inner_{len(self._nodes)}/")
        for opset in inner.opset_import:
            self.opsets[opset.domain] = opset.version
        self._nodes += [helper.make_node("Identity", [argument], [inner.graph.input[0].name]), *inner.graph.node]
        self._constants += inner.graph.initializer
        return str(inner.graph.output[0].name)

    def finish(self, scores: Value, n_features: int) -> ModelProto:
        """Assumes a score for each row, in any shape and type of float."""
        flat = self.op("Reshape", self.cast(scores, np.float32), np.array([-1], np.int64))
        graph = helper.make_graph(
            [*self._nodes, helper.make_node("Identity", [flat], [OUTPUT])],
            "clickrank",
            [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, ["rows", n_features])],
            [helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, ["rows"])],
            self._constants,
        )
        opsets = [helper.make_opsetid(*opset) for opset in self.opsets.items()]
        return helper.make_model(
            graph,
            opset_imports=opsets,
            ir_version=helper.find_min_ir_version_for(opsets, ignore_unknown=True),
            producer_name="clickrank",
            producer_version=version("clickrank"),
        )

    def _constant(self, values: ArrayLike) -> Value:
        self._constants.append(numpy_helper.from_array(np.asarray(values), f"constant_{len(self._constants)}"))
        return self._constants[-1].name
