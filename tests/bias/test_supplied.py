import polars as pl
import pytest

from clickrank.bias import estimate_bias
from clickrank.errors import InputError
from clickrank.log import read_log


@pytest.fixture(scope="module")
def log(clicks, bumpy):
    layout = pl.when(pl.col("list_id") % 2 == 0).then(pl.lit("desktop")).otherwise(pl.lit("phone"))
    table = clicks(bumpy[:6], lists=2000, shuffled=1).with_columns(layout=layout)
    return read_log(table, grid={"desktop": 4, "phone": 2})


def test_parameters_for_all_layouts(log):
    bias = estimate_bias(log, curve="row-skipping", parameters={"gamma": 0.5, "alpha": 0.8})
    desktop, phone = [1, 0.8, 0.64, 0.512, 0.7048, 0.5638], [1, 0.8, 0.82, 0.656, 0.6724, 0.5379]
    assert bias.at(log.slots) == pytest.approx(desktop + phone, abs=1e-4)
    assert (bias.estimator, bias.table()["low"].null_count()) == ("supplied", 12)


def test_parameters_for_each_layout(log):
    bias = estimate_bias(log, curve="cascade", parameters={"desktop": {"alpha": 0.9}, "phone": {"alpha": 0.5}})
    assert bias.at(log.slots)[[1, 7]] == pytest.approx([0.9, 0.5])


def test_our_own_table_can_be_given_back_as_a_file(log, tmp_path):
    measured = estimate_bias(log)
    measured.table().write_csv(tmp_path / "curve.csv")
    assert estimate_bias(log, table=tmp_path / "curve.csv").at(log.slots) == pytest.approx(measured.at(log.slots))


def test_a_table_is_scaled_to_its_first_slot_and_its_gaps_are_unknown(log):
    bias = estimate_bias(log, table=pl.DataFrame({"position": [4, 1], "examination": [0.2, 0.8]}))
    assert bias.table()["examination"][:6].to_list() == [1, None, None, pytest.approx(0.25), None, None]
    assert bias.at(log.slots)[3] == pytest.approx(0.25)
    assert 0.25 <= bias.at(log.slots)[1] <= 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"parameters": {"alpha": 0.9}}, "need a formula"),
        ({"curve": "cascade", "parameters": {"alpha": 2}}, "alpha must be"),
        ({"curve": "cascade", "parameters": {"phone": {"alpha": 0.9}}}, "layout 'desktop'"),
        ({"curve": "cascade", "parameters": {"alpha": 0.9}, "estimator": "em"}, "just one"),
        ({"table": pl.DataFrame({"position": [1]})}, "needs the columns"),
        ({"table": pl.DataFrame({"position": [1, 2], "examination": [1, 0]})}, "row 2 .* above 0"),
        ({"table": pl.DataFrame({"position": [0, 1], "examination": [1.0, 0.5]})}, "row 1 .* from 1"),
        ({"table": pl.DataFrame({"position": [1, 2], "examination": ["1", "half"]})}, "row 2 .* a number"),
        ({"table": pl.DataFrame({"position": [1, 1], "examination": [1.0, 0.5]})}, "twice"),
        ({"table": pl.DataFrame({"layout": ["phone"], "position": [1], "examination": [1]})}, "'desktop'"),
    ],
)
def test_mistakes_get_one_message(options, message, log):
    with pytest.raises(InputError, match=message):
        estimate_bias(log, **options)
