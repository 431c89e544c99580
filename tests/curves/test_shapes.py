from itertools import product

import numpy as np
import pytest

from clickrank.curves import CURVES
from clickrank.errors import InputError

EIGHT = np.arange(1, 9)


def started(shape):
    return dict(zip(shape.names, shape.start, strict=True))


@pytest.mark.parametrize(
    ("name", "width", "parameters", "expected"),
    [
        ("cascade", 1, {}, [1, 0.8, 0.64, 0.512, 0.4096, 0.3277, 0.2621, 0.2097]),
        ("slower-decay", 2, {"beta": 1.1}, [1, 0.8, 0.64, 0.5632, 0.4956, 0.4798, 0.4644, 0.4644]),
        ("row-skipping", 2, {"gamma": 0.5}, [1, 0.8, 0.82, 0.656, 0.6724, 0.5379, 0.5514, 0.4411]),
        ("row-skipping", 4, {"gamma": 0.5}, [1, 0.8, 0.64, 0.512, 0.7048, 0.5638, 0.4511, 0.3609]),
        ("slower-decay", 3, {"beta": 1}, 0.8 ** np.arange(8)),
        ("row-skipping", 3, {"gamma": 0}, 0.8 ** np.arange(8)),
        ("middle-bias", 2, {"sigma": 1}, 0.8 ** np.arange(8)),
        # The normal density is 0.3989 in the middle and 0.2420 one column away.
        ("middle-bias", 3, {"sigma": 1}, 0.8 ** np.arange(8) * np.resize([1, np.exp(0.39894 - 0.24197), 1], 8)),
    ],
)
def test_known_values(name, width, parameters, expected):
    assert CURVES[name].examination(EIGHT, width, alpha=0.8, **parameters) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("shape", CURVES.values(), ids=CURVES)
def test_gaps_order_and_a_short_last_row_change_nothing(shape):
    whole = shape.examination(np.arange(1, 13), 4, **started(shape))
    assert shape.examination([10, 3, 3, 7], 4, **started(shape)) == pytest.approx(whole[[9, 2, 2, 6]])
    assert len(shape.examination([], 4, **started(shape))) == 0


@pytest.mark.parametrize("shape", CURVES.values(), ids=CURVES)
def test_every_corner_of_the_bounds_and_the_grid_gives_a_positive_curve(shape):
    corners = [dict(zip(shape.names, corner, strict=True)) for corner in product(*shape.bounds)]
    for parameters in corners + shape.grid:
        curve = shape.examination(np.arange(1, 201), 5, **parameters)
        assert curve[0] == 1
        assert np.all(np.isfinite(curve) & (curve > 0))


def test_slower_decay_levels_off_on_a_very_long_page():
    curve = CURVES["slower-decay"].examination([8, 100_000], 2, alpha=0.8, beta=1.1)
    assert curve == pytest.approx([0.4644, 0.4644], abs=1e-4)


@pytest.mark.parametrize(
    ("position", "width", "parameters", "message"),
    [
        ([0, 1], 2, {"alpha": 0.8, "gamma": 0.1}, "Positions"),
        ([1.5], 2, {"alpha": 0.8, "gamma": 0.1}, "Positions"),
        ([1], 0, {"alpha": 0.8, "gamma": 0.1}, "width"),
        ([1], 2, {"alpha": 1.2, "gamma": 0.1}, "alpha must be"),
        ([1], 2, {"alpha": 0.8}, "needs a value for gamma"),
        ([1], 2, {"alpha": 0.8, "beta": 1.1}, "Unknown curve parameter 'beta'"),
    ],
)
def test_mistakes_are_named(position, width, parameters, message):
    with pytest.raises(InputError, match=message):
        CURVES["row-skipping"].examination(position, width, **parameters)
