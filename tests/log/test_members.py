import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from clickrank.log import Encoder, read_log

ENCODER = Encoder(("price", "g=a", "g=7", "g#count", "g#other"), {"g#other": ("x", "y")}, {"g": ("a", "7")})
LISTS = [["a", "7"], ["y", "x", "new"], [], None]
NAN = np.nan
MATRIX = [[1, 1, 1, 2, NAN], [1, 0, 0, 3, 0], [1, 0, 0, 0, NAN], [1, NAN, NAN, NAN, NAN]]


@pytest.mark.parametrize("copies", [1, 1_000])
@pytest.mark.parametrize(
    "values",
    [LISTS, ['["a", 7]', "['y' 'x' 'new']", "[]", "NULL"], ["a | 7", "[y, x, new]", "[]", None]],
)
def test_lists_mean_the_same_in_any_form(values, copies):
    columns = {"g": values * copies, "price": [1] * 4 * copies}
    rows = list(zip(columns["price"], columns["g"], strict=True))
    table = pl.DataFrame(columns)
    encoder = Encoder.from_json(json.loads(json.dumps(ENCODER.to_json())))
    for candidates in table, pd.DataFrame(columns), table.to_pandas(), table.to_arrow(), rows:
        np.testing.assert_array_equal(encoder.matrix(candidates), MATRIX * copies)


def test_pandas_categories_may_change_between_requests():
    encoder = Encoder(("c",), {"c": ("a", "7", "true")})
    requests = [(["a", None, "7"], [0, NAN, 1]), (["7", "z", "a"], [1, NAN, 0]), ([7, 1], [1, NAN]), ([True], [2])]
    for dtype in "category", object, "category":
        for values, codes in requests:
            np.testing.assert_array_equal(encoder.matrix(pd.DataFrame({"c": values}, dtype=dtype))[:, 0], codes)


def test_an_update_adds_other_members_and_keeps_the_columns():
    newer = Encoder(("g=z", "g#other"), {"g#other": ("a", "w")}, {"g": ("z",)})
    assert ENCODER.extended(newer) == Encoder(ENCODER.names, {"g#other": ("x", "y", "z", "w")}, ENCODER.lists)


def test_a_log_is_encoded_as_its_candidates_are(shop):
    table, random = shop(lists=200), np.random.default_rng(0)
    tags = [[f"t{n}" for n in random.zipf(1.3, random.integers(4)) % 200] for _ in range(table.height)]
    actions = [["seen", "opened"] if click else ["seen"] for click in table["click"]]
    table = table.with_columns(tags=pl.Series(tags), actions=pl.Series(actions))
    log = read_log(table.sample(fraction=1, shuffle=True, seed=0))
    assert list(log.reading.left_out) == ["actions"]
    assert (log.reading.features["tags"], len(log.encoder.lists["tags"])) == ("list", 64)
    np.testing.assert_array_equal(log.matrix(), log.encoder.matrix(table))
    assert log.matrix()[:, log.encoder.names.index("tags=t1")].tolist() == ["t1" in some for some in tags]
