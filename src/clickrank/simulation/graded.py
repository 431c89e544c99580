"""A world made from a table of real features and relevance grades."""

from typing import Any

import numpy as np

from clickrank.curves.walks import Floats
from clickrank.errors import InputError
from clickrank.log import Log, read_log
from clickrank.log.roles import ROLES
from clickrank.simulation.items import TRUTH_COLUMNS, Items, Scale, Traits, blend
from clickrank.simulation.settings import Settings

FEWEST_QUERIES = 10  # Production trains on at least this many: with fewer it is often no better than chance.
RIDGE = 10.0  # Keeps production's weights sane when it has fewer rows than features.
MAX_GRADE = 30  # Attraction doubles with each grade, so a larger label is not a grade.
KNOTS = 64


class GradedTable:
    """Production is a linear ranker on the features' ranks, trained on a small share of the table's queries."""

    def __init__(self, settings: Settings, rng: np.random.Generator) -> None:
        self.settings = settings
        self.log, grade = _read(settings.source)
        self.top_grade = float(grade.max())
        if self.top_grade == 0:
            raise InputError(f"Every label in {self.log.name} is 0. A source needs some relevant rows.")
        matrix = self.log.matrix()
        self.knots = [_knots(column) for column in matrix.T]
        ranks = self._ranks(matrix)
        taste, dearness = rng.standard_normal((2, ranks.shape[1]))
        self.weights = np.column_stack([self._train(ranks, grade, rng), taste, dearness])
        self.scales = [Scale.of(column) for column in (ranks @ self.weights).T]
        self.grade_scale = Scale.of(grade)

    def items(self, source: Any = None) -> Items:
        """The rows of the table, or those of another one with the same features."""
        log, grade = _read(self.log if source is None else source, like=self.log)
        ranks = self._ranks(log.matrix(encoder=self.log.encoder))
        columns = (ranks @ self.weights).T
        opinion, taste, dearness = (scale(column) for scale, column in zip(self.scales, columns, strict=True))
        relevance = self.grade_scale(grade)
        traits = Traits(grade, relevance, blend(opinion, relevance, self.settings.hidden), taste, dearness)
        features = log.frame(list(self.log.encoder.names))
        return Items(log.starts, features, traits.truth(self.top_grade, self.settings), traits.price)

    def _ranks(self, matrix: Any) -> Floats:
        """Each value's place in its feature's distribution, from -0.5 to 0.5; a missing value is in the middle."""
        ranks = np.empty(matrix.shape)
        for feature, knots in enumerate(self.knots):
            column = matrix[:, feature]
            below = np.searchsorted(knots, column, "left") + np.searchsorted(knots, column, "right")
            ranks[:, feature] = np.where(np.isnan(column), 0.0, below / (2 * len(knots)) - 0.5)
        return ranks

    def _train(self, ranks: Floats, grade: Floats, rng: np.random.Generator) -> Floats:
        """Ridge regression on the differences within each of a few queries that have something to teach."""
        starts = self.log.starts
        varied = np.maximum.reduceat(grade, starts[:-1]) > np.minimum.reduceat(grade, starts[:-1])
        count = max(FEWEST_QUERIES, round(self.settings.trained_on * self.log.n_lists))
        gram, target = RIDGE * np.eye(ranks.shape[1]), np.zeros(ranks.shape[1])
        for query in rng.permutation(np.flatnonzero(varied))[:count]:
            rows = slice(starts[query], starts[query + 1])
            centred = ranks[rows] - ranks[rows].mean(axis=0)
            gram += centred.T @ centred
            target += centred.T @ grade[rows]
        return np.linalg.solve(gram, target).astype(np.float64)


def _knots(column: Floats) -> Floats:
    known = column[np.isfinite(column)]
    return np.quantile(known, np.linspace(0, 1, KNOTS), method="nearest") if len(known) else np.zeros(1)


def _read(source: Any, like: Log | None = None) -> tuple[Log, Floats]:
    """A graded log with a list for each query, and its grades."""
    log = read_log(source, like=None if like is None or isinstance(source, Log) else like.reading)
    if not log.has_lists and log.query is not None and not isinstance(source, Log):
        log = read_log(source, list_id=log.reading.roles["query"])
    if log.label is None or not log.has_lists or not log.encoder.names:
        raise InputError(
            f"{log.name} cannot be a source: it needs a list_id or query column, a label column and features. "
            "If they go by other names, pass read_log(table, list_id=..., label=...) as the source."
        )
    if log.label.min() < 0 or log.label.max() > MAX_GRADE:
        raise InputError(f"The labels in {log.name} must be grades from 0 to {MAX_GRADE}. Rescale them.")
    for name in log.encoder.names:
        if name.lower() in (*ROLES, *TRUTH_COLUMNS):
            raise InputError(f"The feature {name!r} of {log.name} has the name of a simulated column. Rename it.")
    return log, log.label
