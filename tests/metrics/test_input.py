import subprocess
import sys
from datetime import date
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from clickrank import metrics
from clickrank.errors import InputError

LABELS, SCORES = [1, 0, 1, 0], [4, 3, 1, 2]
CONTAINERS = {
    "list": list,
    "tuple": tuple,
    "numpy": np.array,
    "objects": lambda values: np.array(values, dtype=object),
    "polars": pl.Series,
    "pandas": lambda values: pd.Series(values, index=[9, 7, 8, 0]),
    "nullable": lambda values: pd.Series(values).convert_dtypes(),
    "category": lambda values: pd.Series(values, dtype="category"),
    "arrow": pa.array,
}
PAIRS = [
    (-3, 5),
    (2**62, 2**62 + 1),
    (0.5, 1.5),
    ("007", "7"),
    ("", "é"),
    (b"a", b"b"),
    (False, True),
    (date(2024, 1, 1), date(2024, 1, 2)),
]


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize(("low", "high"), PAIRS, ids=repr)
def test_any_container_and_any_type_of_id(container, low, high):
    result = metrics.reciprocal_rank(container(LABELS), container(SCORES), container([high, high, low, low]))
    assert result.values.tolist() == [0.5, 1]
    assert result.table()["list"].to_list() == [low, high]


@pytest.mark.parametrize("container", [list, pd.Series])
@pytest.mark.parametrize(
    ("low", "high"),
    [("1", 1), (("u", 1), ("u", 2)), (UUID(int=1), UUID(int=2)), (2**70, 2**70 + 1), (1, 2**200), (1, 1.5)],
    ids=repr,
)
def test_ids_that_fit_no_column_type(container, low, high):
    result = metrics.reciprocal_rank(LABELS, SCORES, container([high, high, low, low]))
    assert dict(result.table().rows()) == {low: 0.5, high: 1}


def test_polars_categories_structs_and_decimals():
    frame = pl.DataFrame({"user": ["b", "b", "a", "a"], "day": 1, "score": [Decimal(score) for score in SCORES]})
    for ids in (frame["user"].cast(pl.Categorical), frame["user"].cast(pl.Enum(["z", "b", "a"]))):
        assert metrics.reciprocal_rank(LABELS, frame["score"], ids).table().rows() == [("a", 0.5), ("b", 1)]
    pairs = frame.select("user", "day").to_struct()
    assert metrics.reciprocal_rank(LABELS, SCORES, pairs).lists.tolist() == [("a", 1), ("b", 1)]


def test_the_arguments_are_left_alone():
    arrays = [np.array(LABELS), np.array(SCORES, dtype=np.float64), np.array([1, 1, 0, 0])]
    for array in arrays:
        array.flags.writeable = False
    assert float(metrics.average_precision(*arrays)) == 0.75


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"scores": [1, 2, np.nan, 3]}, r"scores\[2\] is NaN"),
        ({"scores": pl.Series([1, None, 2, 3])}, r"scores\[1\] is NaN or empty"),
        ({"scores": [1, pd.NA, 2, 3]}, r"scores\[1\] is NaN or empty"),
        ({"scores": [1, 2, 3]}, "scores has 3 entries but there are 4 labels"),
        ({"scores": np.ones((4, 2))}, r"shape \(4, 2\)"),
        ({"scores": [[1, 2], [3]]}, "flat array"),
        ({"scores": pl.Series(["1", "2", "3", "4"])}, "must be numbers"),
        ({"labels": [1, -1, 0, 0]}, r"labels\[1\] is -1"),
        ({"labels": [1, 0, 0, np.inf]}, r"labels\[3\] is inf"),
        ({"labels": pl.Series([True, None, False, True])}, r"labels\[1\] is NaN or empty"),
        ({"labels": [], "scores": [], "lists": []}, "labels is empty"),
        ({"labels": [5_000, 0, 0, 0], "gain": "exponential"}, "too large"),
        ({"lists": [2, 2]}, "lists has 2 entries"),
        ({"lists": "user"}, "an id for each row"),
        ({"lists": [[1], [1], [2], [2]]}, "one id for each row"),
        ({"lists": ["a", "a", None, "b"]}, r"lists\[2\] is empty"),
        ({"lists": [None, "a", "a", "b"]}, r"lists\[0\] is empty"),
        ({"lists": np.array([1, np.nan, 2, 2])}, r"lists\[1\] is empty"),
        ({"lists": pd.Series(["a", "a", "b", None])}, r"lists\[3\] is empty"),
        ({"k": 0}, "k must be"),
        ({"k": 2.5}, "k must be"),
        ({"gain": "log"}, "Unknown gain"),
        ({"retrieved": [1, 2, 0, 0]}, r"retrieved\[1\] is 2"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        metrics.ndcg(**{"labels": LABELS, "scores": SCORES, "lists": [1, 1, 2, 2], **changes})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.log_loss([1, 0], [1.5, 0.2]), r"probabilities\[0\] is 1.5"),
        (lambda: metrics.calibration([2, 0], [0.5, 0.2]), r"labels\[0\] is 2"),
        (lambda: metrics.purchase_ndcg([0, 3], [1, 2]), r"purchases\[1\] is 3"),
        (lambda: metrics.revenue_ndcg([1, None], [1, 2]), "Pass purchases="),
        (lambda: metrics.err([3, 0], [1, 2], top_grade=2), "top_grade must be"),
        (lambda: metrics.err(np.ones(50_000), np.ones(50_000), k=None), "smaller k"),
        (lambda: metrics.grid_ndcg([1], [1], width=2, curve="row-skipping"), "needs a value for gamma"),
        (lambda: metrics.grid_ndcg([1], [1], width=2, curve="cascade", beta=1.1), "Unknown curve parameter"),
        (lambda: metrics.grid_err([1], [1], width=2, curve="cascade", alpha=0.9), "no alpha"),
        (lambda: metrics.grid_err(np.arange(40), np.ones(40), width=2, curve="cascade"), "Lower k"),
    ],
)
def test_each_metric_checks_its_own_arguments(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_first_call_loads_no_compiler():
    code = "import sys, clickrank.metrics as m; m.ndcg([1, 0], [1, 2], ['a', 'a']); sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
