import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from clickrank.errors import InputError
from clickrank.log import Encoder, read_log, read_table

ENCODER = Encoder(("price", "brand"), {"brand": ("b", "a")})
CANDIDATES = pl.DataFrame({"id": [1, 2, 3, 4], "brand": ["a", "b", None, "new"], "price": [0.1, None, 3.0, 4.0]})
EXPECTED = [[0.1, 1], [np.nan, 0], [3, np.nan], [4, np.nan]]


@pytest.mark.parametrize(
    "candidates",
    [
        CANDIDATES,
        CANDIDATES.lazy(),
        CANDIDATES.rename(str.upper),
        CANDIDATES.cast({"brand": pl.Categorical, "price": pl.String}),
        CANDIDATES.to_arrow(),
        CANDIDATES.to_pandas(),
        CANDIDATES.to_pandas().convert_dtypes(),
        CANDIDATES.to_pandas().astype({"brand": pd.CategoricalDtype(["new", "a", "b"])}),
        CANDIDATES.to_pandas()[["price", "brand"]].to_numpy(),
        CANDIDATES.select("price", "brand").rows(),
        np.asfortranarray(EXPECTED),
    ],
)
def test_every_form_of_candidates_gives_one_matrix(candidates):
    for _ in "first time", "remembered":
        matrix = ENCODER.matrix(candidates)
        assert_array_equal(matrix, EXPECTED)
        assert matrix.flags.c_contiguous


def test_many_candidates_and_none():
    assert_array_equal(ENCODER.matrix(pl.concat([CANDIDATES] * 600)), EXPECTED * 600)
    assert ENCODER.matrix(CANDIDATES.clear()).shape == ENCODER.matrix(CANDIDATES.clear().to_pandas()).shape == (0, 2)


@pytest.mark.parametrize(
    ("categories", "values", "codes"),
    [
        (("2", "1"), [1, 2, 3], [1, 0, np.nan]),
        (("2", "1"), [1.0, 2.0, np.nan], [1, 0, np.nan]),
        (("2", "1"), ["1.0", " 2", "01"], [1, 0, np.nan]),
        (("007", "7"), ["7", "007"], [1, 0]),
        (("A1", "007"), [7], [1]),
        (("maybe", "true", "false"), [True, False, None], [1, 2, np.nan]),
        (("maybe", "true", "false"), ["TRUE", "False"], [1, 2]),
    ],
)
@pytest.mark.parametrize("copies", [1, 2500])
def test_a_category_means_the_same_in_any_type(categories, values, codes, copies):
    assert_array_equal(
        Encoder(("x",), {"x": categories}).matrix(pl.DataFrame({"x": values * copies}))[:, 0], codes * copies
    )


def test_training_and_scoring_files_agree(shop, tmp_path):
    table = shop(lists=50)
    random = np.random.default_rng(0)
    table = table.with_columns(
        zip=random.choice(["007", "7", "A1"], table.height),
        version=random.choice(["1.1", "1.10"], table.height),
        sale=random.choice(["yes", "no"], table.height),
    )
    table.write_csv(tmp_path / "log.csv")
    log = read_log(tmp_path / "log.csv", categorical=["version"])
    chosen = (table["zip"] == "007") & (table["version"] == "1.10")
    table.filter(chosen).write_csv(tmp_path / "candidates.csv", separator=";", decimal_comma=True)
    encoder = Encoder.from_json(json.loads(json.dumps(log.encoder.to_json())))
    assert_array_equal(encoder.matrix(read_table(tmp_path / "candidates.csv")), log.matrix()[chosen.to_numpy()])
    assert len(encoder.categories["version"]) == 2


def test_categories_are_listed_most_frequent_first(shop):
    table = shop(lists=2, length=3).with_columns(kind=pl.Series(["c", "b", "a", "b", None, "d"]))
    assert read_log(table, features=["kind"]).encoder.categories == {"kind": ("b", "a", "c", "d")}


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.DataFrame.to_pandas])
def test_precision_is_never_lost(convert):
    frame = pl.DataFrame({"a": [0.5], "b": [True], "c": [2**24 + 1]}).cast({"a": pl.Float32, "c": pl.Int32})
    assert Encoder(("a", "b")).matrix(convert(frame)).dtype == np.float32
    assert Encoder(("c", "b", "a")).matrix(convert(frame)).tolist() == [[2**24 + 1, 1, 0.5]]


@pytest.mark.parametrize(
    ("encoder", "candidates", "message"),
    [
        (ENCODER, CANDIDATES.drop("price"), "no column 'price'"),
        (ENCODER, CANDIDATES.to_pandas().drop(columns="brand"), "no column 'brand'"),
        (ENCODER, CANDIDATES.with_columns(price=pl.lit("1,5")), "'price', row 1 .*'1,5' is not a number"),
        (ENCODER, CANDIDATES.with_columns(price=pl.date(2024, 1, 1)), "'price' holds values of type Date"),
        (ENCODER, np.zeros((2, 3)), "2 columns: price, brand"),
        (ENCODER, np.array([[1.0, 2.0]]), r"code \(0 to 1\)"),
        (Encoder(("site",), {"site": ("5", "0")}), np.zeros((1, 1)), "either them or their codes"),
        (ENCODER, "candidates.csv", "data frame or a matrix"),
    ],
)
def test_mistakes(encoder, candidates, message):
    with pytest.raises(InputError, match=message):
        encoder.matrix(candidates)


def test_pandas_frames_need_no_pyarrow():
    script = """
import sys; sys.modules["pyarrow"] = None
import pandas as pd; from clickrank.log import read_log
frame = pd.DataFrame({"list_id": ["a", "a"], "position": [1, 2], "click": [1, 0], "brand": ["x", None]})
print(read_log(frame).encoder.matrix(frame).tolist())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[[0.0], [nan]]"


def test_codes_in_place_of_names_are_refused():
    encoder = Encoder(("brand",), {"brand": ("Acme", "Bolt")})
    with pytest.raises(InputError, match=r"'brand', row 1 .* looks like a category's code"):
        encoder.matrix(pl.DataFrame({"brand": [1, 0, 1]}))
    assert np.isnan(encoder.matrix(pl.DataFrame({"brand": [501, 1]}))).all()
