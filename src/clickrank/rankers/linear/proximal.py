"""The FTRL-Proximal update (McMahan et al., 2013, algorithm 1)."""

import numpy as np

from clickrank.kernels import kernel
from clickrank.rankers.linear.hashed import INTERCEPT
from clickrank.rankers.linear.inputs import Codes
from clickrank.trees.bins import Matrix
from clickrank.trees.examples import Floats

Z, N, PENDING = range(3)  # a term's state. The last gathers its values within one row, where hashes collide


@kernel
def learn(
    table: Floats,
    rule: Floats,
    places: Codes,
    values: Matrix,
    positive: Matrix,
    negative: Matrix,
    offset: Matrix,
) -> Matrix:
    """Take one step for each row, and give the scores from before it. Terms beyond `values` have the value 1."""
    alpha, beta, l1, l2 = rule[0], rule[1], rule[2], rule[3]
    n_terms, n_values = places.shape[1], values.shape[1]
    scores = np.empty(len(places), np.float32)
    at, x = np.empty(n_terms + 1, np.uint32), np.empty(n_terms + 1)
    z, n, root, weight = np.empty(n_terms + 1), np.empty(n_terms + 1), np.empty(n_terms + 1), np.empty(n_terms + 1)
    for row in range(len(places)):
        for term in range(n_terms):
            table[np.uint32(places[row, term]), PENDING] += values[row, term] if term < n_values else 1.0
        at[0], x[0], z[0], n[0] = INTERCEPT, 1.0, table[INTERCEPT, Z], table[INTERCEPT, N]
        count = 1
        for term in range(n_terms):
            place = np.uint32(places[row, term])
            at[count], x[count], z[count], n[count] = place, table[place, PENDING], table[place, Z], table[place, N]
            table[place, PENDING] = 0
            count += x[count] != 0
        for term in range(count):
            root[term] = np.sqrt(n[term])
            weight[term] = (min(max(z[term], -l1), l1) - z[term]) * alpha / (beta + root[term] + l2 * alpha)
        score = 0.0
        for term in range(count):
            score += weight[term] * x[term]
        scores[row] = score
        slope = (positive[row] + negative[row]) / (1 + np.exp(-score - offset[row])) - positive[row]
        for term in range(count):
            gradient = slope * x[term]
            n[term] += gradient * gradient
            z[term] += gradient - weight[term] * (np.sqrt(n[term]) - root[term]) * (1 / alpha)
        for term in range(count):
            table[at[term], Z], table[at[term], N] = z[term], n[term]
    return scores
