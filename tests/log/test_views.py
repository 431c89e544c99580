import numpy as np
import polars as pl
import pytest

from clickrank.errors import InputError
from clickrank.log import Encoder, read_log

TABLE = pl.DataFrame(
    {
        "list_id": [2, 1, 2, 1, 3, 3],
        "position": [2, 2, 1, 1, 1, 2],
        "click": [0, 1, 1, 0, 0, 1],
        "price": [4.0, 2.0, 3.0, 1.0, 5.0, 5.0],
        "brand": ["b", "b", "a", "c", "b", "b"],
    }
)


@pytest.fixture
def log():
    return read_log(TABLE, features=["price", "brand"])


def test_further_features_follow_the_canonical_rows_of_a_part(log):
    part = log.take(np.array([False, True, True]))
    assert part.fingerprints[2] == part.fingerprints[3]
    extended = part.with_features({"rate": np.array([0.1, 0.2, 0.3, 0.4])})
    assert extended.encoder.sources == ("price", "brand", "rate")
    assert extended.matrix()[:, [0, 2]].tolist() == [[3, 0.1], [4, 0.2], [5, 0.3], [5, 0.4]]
    assert extended.take(np.array([False, True])).matrix()[:, 2].tolist() == [0.3, 0.4]
    assert extended.fingerprints[2] != extended.fingerprints[3]
    assert list(log.reading.features) == ["price", "brand"]
    with pytest.raises(InputError, match="each of the 4 rows"):
        part.with_features({"rate": np.zeros(6)})


def test_a_log_can_be_seen_through_another_encoder(log):
    seen = log.with_encoder(Encoder(("Brand",), {"Brand": ("c", "b")}))
    np.testing.assert_array_equal(seen.matrix()[:, 0], [0, 1, np.nan, 1, 1, 1])
    assert len(set(seen.fingerprints)) == 3
    with pytest.raises(InputError, match="no column 'stars'"):
        log.with_encoder(Encoder(("stars",)))


def test_an_extended_encoder_keeps_every_old_code():
    old = Encoder(("shop", "price"), {"shop": ("007", "b")})
    new = Encoder(("colour", "shop"), {"shop": ("c", "b", "7", "a"), "colour": ("red",)})
    assert old.extended(new) == Encoder(("shop", "price"), {"shop": ("007", "b", "c", "a")})
