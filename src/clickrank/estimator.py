"""A scikit-learn estimator over `fit`, for `clone`, pipelines and searches. It needs the `sklearn` extra."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.bias import Bias, estimate_bias
from clickrank.errors import InputError, check_extra
from clickrank.log import Log, read_log, read_table
from clickrank.log.names import find_column
from clickrank.metrics import ndcg, position_auc
from clickrank.metrics.gains import log_discount
from clickrank.metrics.ranking import Ranking
from clickrank.model import fit
from clickrank.rankers.corrections import LEAST_PROPENSITY
from clickrank.rankers.methods import DEFAULT_RANKER

check_extra("sklearn", "ClickRanker", "sklearn")

from sklearn.base import BaseEstimator  # noqa: E402
from sklearn.utils.validation import check_is_fitted  # noqa: E402

DEPTH = 10  # of the ranking that `score` looks at


class ClickRanker(BaseEstimator):  # type: ignore[misc]
    """The keywords are those of `clickrank.fit`, and two more:

    options  the ranker's own options, such as {"max_depth": 4}
    read     keywords for `read_log`, such as {"list_id": "srch_id", "grid": 4}

    X is a table that holds the role columns beside the features, or only features, as a table or a matrix, with the
    roles given as arrays. After fitting, `model_` is the `Model`. Split by list or by query, as `GroupKFold` does.
    """

    # With scikit-learn's metadata routing on, pipelines and searches hand these over without being asked to.
    # A pipeline also offers `score` a sample_weight of None, and fails unless its last step has heard of that.
    __metadata_request__fit = MappingProxyType({"list_id": True, "position": True})
    __metadata_request__score = MappingProxyType({**__metadata_request__fit, "sample_weight": None})

    def __init__(
        self,
        ranker: str = DEFAULT_RANKER,
        *,
        debias: str | None = None,
        objective: str | Mapping[str, float] | None = None,
        bias: Bias | None = None,
        split: str = "auto",
        trees: int | None = None,
        leaves: int | None = None,
        learning_rate: float | None = None,
        threads: int | None = None,
        seed: int = 0,
        options: Mapping[str, Any] | None = None,
        read: Mapping[str, Any] | None = None,
    ) -> None:
        self.ranker = ranker
        self.debias = debias
        self.objective = objective
        self.bias = bias
        self.split = split
        self.trees = trees
        self.leaves = leaves
        self.learning_rate = learning_rate
        self.threads = threads
        self.seed = seed
        self.options = options
        self.read = read

    def fit(self, X: Any, y: Any = None, *, list_id: Any = None, position: Any = None) -> Self:
        """`y` holds clicks if there are positions, and otherwise grades. Each array replaces that column of X."""
        keywords = self.get_params(deep=False)
        options, _ = keywords.pop("options") or {}, keywords.pop("read")
        if twice := sorted(keywords.keys() & options.keys()):
            raise InputError(f"{twice[0]} is a keyword of ClickRanker. Give it there, not among the options.")
        self.model_ = fit(self._log(X, y, list_id, position), **keywords, **options)
        self.n_features_in_ = _table(X).width
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Scores that are free of position, in input order."""
        check_is_fitted(self)
        table = _table(X)
        if not hasattr(X, "columns") and table.width != self.n_features_in_:
            raise InputError(f"X has {table.width} columns, but the ranker was fitted on {self.n_features_in_}.")
        return self.model_.predict(table)

    def score(self, X: Any, y: Any = None, *, list_id: Any = None, position: Any = None) -> float:
        """From 0 to 1, higher is better, with no credit for repeating the logged order.

        For clicks in lists it is DCG@10 for each unit of feedback, where feedback counts one over its slot's
        examination. That curve is `bias`, or else is estimated from X, so all the candidates of a search meet one
        yardstick. For clicks without lists it is the AUC within each position, and for grades NDCG@10.
        """
        check_is_fitted(self)
        log = self._log(X, y, list_id, position)
        rows = np.flatnonzero(~log.pinned)
        scores, lists = self.predict(X)[log.source_row[rows]], log.list_of_row[rows]
        worth = self.model_.objective.worth(log)[rows]
        if log.click is None or log.slot is None:
            return float(ndcg(worth, scores, lists if log.has_lists else None, k=DEPTH))
        if not log.has_lists:
            return float(position_auc(worth > 0, scores, log.slot[rows]))
        examination = (self.bias or estimate_bias(log, intervals=False)).at(log.slots)
        gain = worth / np.maximum(examination, LEAST_PROPENSITY)[log.slot[rows]]
        # NDCG would divide each list by its own best, and so cancel the weight of a list's only click.
        ranking = Ranking(gain, scores, lists, DEPTH)
        return float(ranking.hits.label @ ranking.hits.expected(log_discount(ranking.depth)) / gain.sum())

    def _log(self, X: Any, y: Any, list_id: Any, position: Any) -> Log:
        table, read = _table(X), dict(self.read or {})

        def column_of(role: str) -> str | None:
            return find_column(read.get(role, role), table.columns)

        placed = position is not None or column_of("position") or column_of("row")
        feedback = "click" if placed and "label" not in read else "label"
        for role, values in {"list_id": list_id, "position": position, feedback: y}.items():
            if values is not None:
                if np.shape(values) != (table.height,):
                    raise InputError(f"X has {table.height:,} rows, but the {role} has shape {np.shape(values)}.")
                read[role] = column_of(role) or read.get(role, role)
                table = table.with_columns(pl.Series(read[role], np.asarray(values)))
        return read_log(table, **read)


def _table(X: Any) -> pl.DataFrame:
    """A matrix gets scikit-learn's column names: x0, x1, ..."""
    if hasattr(X, "columns"):
        return read_table(X)
    matrix = np.asarray(X.toarray() if hasattr(X, "toarray") else X)
    if matrix.ndim != 2:
        raise InputError(f"X must be a data frame or a matrix with a row for each item, not of shape {matrix.shape}.")
    columns = (column.tolist() if matrix.dtype == object else column for column in matrix.T)
    return pl.DataFrame({f"x{index}": column for index, column in enumerate(columns)}, strict=False)
