import polars as pl
import pytest

from clickrank.errors import InputError
from clickrank.log import read_log


def slots_of(options=None, **columns):
    """Each input row's (position, row, column, page)."""
    log = read_log(pl.DataFrame({"list_id": 1, "click": 0} | columns), **options or {})
    slots, slot = log.slots, log.slot[log.source_row.argsort()]
    return list(
        zip(*(part[slot].tolist() for part in (slots.position, slots.row, slots.column, slots.page)), strict=True)
    )


def test_positions_from_zero_keep_their_gaps():
    assert slots_of(position=[0, 1, 4]) == [(1, 1, 1, 1), (2, 2, 1, 1), (5, 5, 1, 1)]


def test_a_grid_with_a_ragged_last_row_from_a_width_or_from_cells():
    expected = [(1, 1, 1, 1), (2, 1, 2, 1), (3, 1, 3, 1), (4, 2, 1, 1)]
    assert slots_of({"grid": 3}, position=[1, 2, 3, 4]) == expected
    assert slots_of(row=[0, 0, 0, 1], column=[0, 1, 2, 0]) == expected
    assert slots_of(row=[1, 1, 1, 2], column=[1, 2, 3, 1], position=[1, 2, 3, 4]) == expected


def test_each_layout_has_its_own_width():
    table = pl.DataFrame({"list_id": [1, 2, 3], "layout": ["phone", "Desktop", None], "position": 4, "click": 0})
    log = read_log(table, grid={"desktop": 4, "phone": 2, "tablet": 3, "unknown": 1})
    assert (log.slots.layouts, log.slots.widths) == (("Desktop", "phone", "unknown"), (4, 2, 1))
    assert log.slots.row[log.slot].tolist() == [2, 1, 4]
    assert read_log(table, grid={"phone": 2}).slots.widths == (1, 2, 1)
    with pytest.raises(InputError, match=r"'mobile'.*Desktop, phone"):
        read_log(table, grid={"desktop": 4, "mobile": 2})


@pytest.mark.parametrize("position", [[1, 2, 3, 4], [1, 2, 1, 2], [0, 1, 0, 1]])
@pytest.mark.parametrize("list_id", [[1, 1, 1, 1], [1, 1, 2, 2]])
def test_positions_may_run_on_or_restart(position, list_id):
    slots = slots_of({"grid": 2}, position=position, page=[1, 1, 2, 2], list_id=list_id)
    assert slots == [(1, 1, 1, 1), (2, 1, 2, 1), (3, 2, 1, 2), (4, 2, 2, 2)]


def test_a_page_starts_a_new_row():
    expected = [(1, 1, 1, 1), (2, 1, 2, 1), (3, 2, 1, 1), (4, 3, 1, 2)]
    assert slots_of({"grid": 2}, position=[1, 2, 3, 1], page=[0, 0, 0, 1]) == expected
    assert slots_of(row=[1, 1, 2, 1], column=[1, 2, 1, 1], page=[1, 1, 1, 2]) == expected


def test_pinned_rows_keep_their_slots():
    log = read_log(pl.DataFrame({"list_id": 1, "position": [3, 1, 2], "click": 0, "pinned": ["no", "yes", None]}))
    assert log.pinned.tolist() == [True, False, False]
    assert log.slots.position.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("grid", "message"), [(0, "such as 4"), (2.5, "such as 4"), ({"phone": 2}, "--layout"), (1, "shows 2 columns")]
)
def test_bad_grids(grid, message):
    with pytest.raises(InputError, match=message):
        slots_of({"grid": grid}, row=[1, 1], column=[1, 2])
