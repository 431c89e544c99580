"""What a click is worth, from its features. Position plays no part once an item has been clicked."""

import numpy as np

from clickrank.log import Log
from clickrank.trees.additive import fit_start
from clickrank.trees.bins import bin_features
from clickrank.trees.examples import Examples, Floats, Indices
from clickrank.trees.forest import Forest
from clickrank.trees.softmax import Softmax


def clicked_rows(log: Log) -> Indices:
    assert log.click is not None
    return np.flatnonzero(log.click & ~log.pinned)


def fit_conversion(log: Log, worth: Floats) -> Forest:
    """An additive model of the logarithm of a clicked row's expected `worth`, up to a constant."""
    rows = clicked_rows(log)
    ones, binned = np.ones(len(rows)), bin_features(log, rows)
    examples = Examples(rows, np.array([0, len(rows)]), worth[rows], ones, ones, 0 * ones)
    start = fit_start(binned, examples, log)
    return Forest(start.trees(binned, *Softmax(examples).derivatives(start.scores)), len(binned.scales))


def expected_worth(conversion: Forest, log: Log, total: float) -> Floats:
    """For each row, 0 without a click, and otherwise the click's expected share of `total`."""
    rows, worth = clicked_rows(log), np.zeros(log.n_rows)
    worth[rows] = np.exp(conversion.predict(log.matrix(rows)))
    return worth * (total / float(worth.sum()))
