"""Choosing the graph for a model, and checking it in ONNX Runtime."""

import json

import numpy as np
import onnx
import onnxruntime

from clickrank.errors import InputError
from clickrank.export.check import Rows, check_scores, finite_probe_rows, float32_tolerance, mixed_rows
from clickrank.export.features import Features, Rendered, matrix_entries, note_on
from clickrank.export.onnx.graph import INPUT, OUTPUT, Graph
from clickrank.export.onnx.linear import linear_scores
from clickrank.export.onnx.network import network_scores
from clickrank.export.onnx.trees import forest_scores
from clickrank.export.thresholds import LARGEST, precision_notes
from clickrank.rankers.linear.ffm import FfmScorer
from clickrank.rankers.linear.ftrl import FtrlScorer
from clickrank.rankers.linear.scorer import LinearScorer
from clickrank.rankers.neural.dpin import DpinScorer
from clickrank.rankers.neural.scorer import NeuralScorer
from clickrank.rankers.task import Scorer
from clickrank.trees.examples import Floats
from clickrank.trees.forest import Forest

# The graph works in float32, where these scorers work in float64.
LINEAR_TOLERANCE, NETWORK_TOLERANCE = 1e-5, 1e-4
BATCH = 256  # rows checked at once; a factorisation machine needs room for every pair of fields in each


def render(model: Scorer, features: Features) -> Rendered:
    graph = Graph()
    notes = note_on("The matrix holds each category's code, and NaN for any other, for {}.", list(features.categories))
    if isinstance(model, Forest):
        scores, rows = forest_scores(graph, model, features), finite_probe_rows(model, features, np.float32, LARGEST)
        tolerance = float32_tolerance(len(model.trees))
        notes += precision_notes(model, features)
    elif isinstance(model, NeuralScorer):
        scores, rows = network_scores(graph, model), _probe_rows(features, model.inputs.knots)
        tolerance = NETWORK_TOLERANCE
        if isinstance(model, DpinScorer):
            notes.append("The graph gives the position-free scores of predict. To place items, use clickrank serve.")
    elif isinstance(model, LinearScorer | FtrlScorer | FfmScorer):
        inputs = model.linear.inputs if isinstance(model, FfmScorer) else model.inputs
        scores, rows = linear_scores(graph, model), _probe_rows(features, inputs.lines[:, 0])
        tolerance = LINEAR_TOLERANCE
    else:
        raise InputError("This kind of model has no ONNX form. Serve it with clickrank serve.")
    listing = matrix_entries(features, features.names)
    proto = graph.finish(scores, model.n_features)
    onnx.helper.set_model_props(proto, {"features": json.dumps(listing)})
    content = proto.SerializeToString()
    _check(model, content, rows, tolerance)
    return Rendered(content, listing, notes)


def _probe_rows(features: Features, knots: Floats) -> Rows:
    """Float32 values at, beside, between and beyond the knots of each number's line, and every category."""
    lines, columns = iter(np.clip(knots, -LARGEST, LARGEST)), []
    for feature in range(len(features.names)):
        if (texts := features.texts(feature)) is not None:
            columns.append(np.arange(len(texts), dtype=np.float64))
            continue
        line = next(lines)
        at = np.interp(np.arange(0, len(line), 1 / 8), np.arange(len(line)), line).astype(np.float32)
        beside = [np.nextafter(at[::8], np.float32(side)) for side in (-np.inf, np.inf)]
        columns.append(np.concatenate([at, *beside, [0, -np.inf, np.inf]], dtype=np.float64))
    return mixed_rows(columns)


def _check(model: Scorer, content: bytes, rows: Rows, tolerance: float) -> None:
    onnx.checker.check_model(content)
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    batches = np.array_split(rows.astype(np.float32), 1 + len(rows) // BATCH)
    scores = np.concatenate([session.run([OUTPUT], {INPUT: batch})[0] for batch in batches])
    check_scores(model, rows, scores, f"ONNX Runtime {onnxruntime.__version__}", tolerance)
