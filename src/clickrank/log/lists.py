"""Gathering rows into lists, in canonical order, and dropping those that have no single place in one."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from clickrank.errors import InputError
from clickrank.log.codes import MISSING, Coded, Codes, code_integers, stable_order
from clickrank.log.repeats import SUSPECT_SHARE, repeated_rows
from clickrank.log.roles import option
from clickrank.log.rows import Mask, Rows
from clickrank.log.slots import Grid, Slots, as_places, lay_out, no_slots
from clickrank.log.table import Indices

# Pairwise methods take time in the square of a list's length, and LightGBM's own stop here too.
MAX_LIST = 10_000
# Layouts are devices or kinds of page, and each gets a curve.
MAX_LAYOUTS = 200
# With fewer rows than this, lists of one row may be chance.
FEW_ROWS = 10


@dataclass(frozen=True)
class Lists:
    """The remaining rows, arranged. `slot` is still in the rows' own order."""

    order: Indices | None  # None if the rows came in order
    starts: Indices
    ids: pl.Series | None
    slot: Codes | None
    slots: Slots
    layout: Codes  # for each list, as are query and user
    query: Coded | None
    user: Coded | None


def arrange(rows: Rows, grid: Grid) -> Lists:
    """Arrange the rows. Whenever some have to go, start again, so that they leave no trace in codes and slots."""
    while (lists := _try_to_arrange(rows, grid)) is None:
        pass
    return lists


def _try_to_arrange(rows: Rows, grid: Grid) -> Lists | None:
    lists, ids = rows.ids("list_id") or (np.arange(len(rows), dtype=np.int32), None)
    n_lists = len(rows) if ids is None else len(ids)
    slot_roles = ("row", "column") if "row" in rows.roles else ("position",) if "position" in rows.roles else ()
    places = {role: rows.read(role, as_places) for role in slot_roles}
    if rows.drop({f"no {role}": codes == MISSING for role, codes in ({"list_id": lists} | places).items()}):
        return None
    if places and (page := rows.optional("page", as_places)) is not None:
        places["page"] = np.where(page == MISSING, page[page != MISSING].min(initial=1), page)

    of_list, mixed = {}, {}
    for role in "layout", "query", "user_id":
        if coded := rows.ids(role):
            of_list[role], mixed[role] = _one_for_each_list(coded, lists, n_lists)
    layout, layouts = _layouts(rows, of_list.get("layout"), n_lists)
    slot, slots = None, no_slots(layouts)
    keys = lists.astype(np.int64)
    if places:
        row_layout = layout[lists] if len(layouts) > 1 else np.zeros(len(rows), np.int32)
        slot, slots = lay_out(rows, places, lists, row_layout, layouts, grid)
        keys *= len(slots)
        keys += slot
    elif item := rows.ids("item_id"):
        keys = keys * len(rows) + item.codes + 1
    order = stable_order(keys)
    if (places or "item_id" in rows.roles) and rows.drop(repeated_rows(rows, keys, order, lists, bool(places))):
        return None
    if rows.drop(_mixed_lists(rows, mixed, lists)):
        return None

    starts = np.searchsorted(lists if order is None else lists[order], np.arange(n_lists + 1, dtype=np.int32))
    if ids is not None:
        _check_lengths(rows, np.diff(starts), ids)
    return Lists(order, starts, ids, slot, slots, layout, of_list.get("query"), of_list.get("user_id"))


def _one_for_each_list(coded: Coded, lists: Codes, n_lists: int) -> tuple[Coded, Mask]:
    """Each list's value, and which lists have several. An empty value agrees with any other."""
    highest = np.full(n_lists, MISSING, np.int32)
    np.maximum.at(highest, lists, coded.codes)
    mixed = np.zeros(n_lists, bool)
    mixed[lists[(highest[lists] != coded.codes) & (coded.codes != MISSING)]] = True
    if not mixed.any():
        return Coded(highest, coded.ids), mixed
    known = highest != MISSING
    highest[known], used = code_integers(highest[known])
    return Coded(highest, coded.ids.gather(used)), mixed


def _layouts(rows: Rows, coded: Coded | None, n_lists: int) -> tuple[Codes, tuple[str, ...]]:
    if coded is None:
        return np.zeros(n_lists, np.int32), ("all",)
    if len(coded.ids) > MAX_LAYOUTS:
        raise InputError(
            f"Column {rows.roles['layout']!r} of {rows.table.name} has {len(coded.ids):,} layouts, and the limit is "
            f"{MAX_LAYOUTS}. A layout is a device or a kind of page: name such a column with {option('layout')}."
        )
    names = coded.ids.cast(pl.String).to_list()
    if not (missing := coded.codes == MISSING).any():
        return coded.codes, tuple(names)
    if "unknown" not in names:
        names.append("unknown")
    return np.where(missing, np.int32(names.index("unknown")), coded.codes), tuple(names)


def _mixed_lists(rows: Rows, mixed: dict[str, Mask], lists: Codes) -> dict[str, Mask]:
    """The rows of lists that have two layouts or queries. A second user is only somebody logging in."""
    reasons = {}
    for role, marked in mixed.items():
        if role == "user_id" or not marked.any():
            continue
        in_mixed = marked[lists]
        if rows.table.whole is None and in_mixed.mean() > SUSPECT_SHARE and (marked.sum() > 1 or marked.all()):
            place = rows.place(in_mixed.argmax())
            raise InputError(
                f"Column {rows.roles[role]!r} changes within {marked.sum():,} of {len(marked):,} lists, such as that "
                f"of {place}, but a list has one {role}. Check {option('list_id')} and {option(role)}, or leave the "
                f"column out with {option('ignore')}."
            )
        reasons[f"in a list with more than one {role}"] = in_mixed
    return reasons


def _check_lengths(rows: Rows, lengths: Indices, ids: pl.Series) -> None:
    subject = f"Column {rows.roles['list_id']!r} of {rows.table.name}"
    advice = f"Name the column that identifies one showing of one result list with {option('list_id')}"
    if lengths.max() == 1 and len(lengths) >= FEW_ROWS and rows.table.whole is None:
        raise InputError(
            f"{subject} is different in every row, so it is not a list id. {advice}. If the log has none, "
            f"leave this one out with {option('ignore')}."
        )
    if lengths.max() > MAX_LIST:
        raise InputError(
            f"{subject} puts {lengths.max():,} rows in the list {str(ids[int(lengths.argmax())])!r}, and the limit "
            f"is {MAX_LIST:,}. {advice}, or leave that list out with {option('where')}."
        )
