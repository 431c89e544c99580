import numpy as np
import polars as pl
import pytest

from clickrank.log import Encoder, distinct


@pytest.mark.parametrize("many_rows", [1, 10**9])
@pytest.mark.parametrize("size", [1, 255, 256, 257, 20_000])
def test_values_and_index_give_the_column_back(monkeypatch, many_rows, size):
    monkeypatch.setattr(distinct, "MANY_ROWS", many_rows)
    column = pl.Series([None, *(f"id {number}" for number in range(size))]).sample(
        30_000, with_replacement=True, seed=0
    )
    found = distinct.distinct_values(column)
    assert len(found.values) == column.n_unique()
    assert found.values.gather(found.index).equals(column)
    part = found.take(np.arange(5, 50))
    assert len(part.values) == column[5:50].n_unique()
    assert part.values.gather(part.index).equals(column[5:50])


def test_many_values_are_looked_up_as_a_few_are():
    encoder = Encoder(("c",), {"c": ("a", "007", "1.50", "true")})
    few = pl.Series(["a", " a", "7", "007", "1.5", "TRUE", "8", "new", None])
    np.testing.assert_array_equal(encoder.encode("c", few), [0, 0, 1, 1, 2, 3, np.nan, np.nan, np.nan])
    np.testing.assert_array_equal(encoder.encode("c", pl.concat([few] * 500)), np.tile(encoder.encode("c", few), 500))
