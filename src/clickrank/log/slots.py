"""Where on the screen each row was: positions, grids and pages."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.errors import InputError
from clickrank.log.codes import MISSING, Codes, code_integers
from clickrank.log.names import find_column
from clickrank.log.roles import option
from clickrank.log.rows import Rows
from clickrank.log.values import NARROW_INTEGERS, as_numbers, refuse, without_nan

Grid = int | Mapping[str, int] | None

# Far deeper than anybody scrolls. A larger number is an id, a time or a pixel offset.
MAX_POSITION = 100_000


@dataclass(frozen=True, eq=False)
class Slots:
    """Every (layout, position) that occurs, sorted. Positions, rows, columns and pages count from 1."""

    layouts: tuple[str, ...]
    widths: tuple[int, ...]  # for each layout; 1 is a plain list
    layout: NDArray[np.int32]
    position: NDArray[np.int32]  # runs on across pages, as the row does
    row: NDArray[np.int32]
    column: NDArray[np.int32]
    page: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.position)


def as_places(column: pl.Series) -> Codes:
    """Read positions, rows, columns or pages, with MISSING for an empty one."""
    numbers = without_nan(as_numbers(column, "a whole number"))
    if numbers.dtype.is_float():
        refuse(column, numbers != numbers.floor(), "is not a whole number")
    elif numbers.dtype in NARROW_INTEGERS:  # they cannot be compared with the limit
        numbers = numbers.cast(pl.Int32)
    refuse(column, numbers < 0, "is negative, but places count from 0 or 1. Leave an unknown place empty")
    refuse(column, numbers > MAX_POSITION, f"is over {MAX_POSITION:,}. Is this the right column?")
    return numbers.cast(pl.Int32).fill_null(MISSING).to_numpy()


def no_slots(layouts: tuple[str, ...]) -> Slots:
    none = np.empty(0, np.int32)
    return Slots(layouts, (1,) * len(layouts), none, none, none, none, none)


def lay_out(
    rows: Rows, places: dict[str, Codes], lists: Codes, layout: Codes, layouts: tuple[str, ...], grid: Grid
) -> tuple[Codes, Slots]:
    """Give each row its slot. `places` holds its position, or its row and column, and perhaps its page."""
    places = {role: _from_one(rows, role, values) for role, values in places.items()}
    widths = _widths(rows, grid, layouts)
    if "position" in places:
        position = places["position"]
        widths = np.maximum(widths, 1)
    else:
        widths = _fit_columns(rows, widths, layouts, layout, places["column"])
        position = _within_limit(rows, (places["row"] - np.int64(1)) * widths[layout] + places["column"])
    page = places.get("page")
    page_size = np.zeros(len(layouts), np.int32)
    if page is not None:
        page_size = _page_sizes(rows, lists, layout, layouts, page, position)
        position = _within_limit(rows, position + (page - np.int64(1)) * page_size[layout])

    stride = int(position.max()) + 1
    slot, cells = code_integers(position if len(layouts) == 1 else layout * np.int64(stride) + position)
    slot_layout, slot_position = np.divmod(cells, stride)
    slot_page = np.ones(len(cells), np.int32)
    if page is not None:
        slot_page[:] = MAX_POSITION
        np.minimum.at(slot_page, slot, page)
    # Where positions restart, so does the grid: a page begins a new row even after a ragged one.
    width, size = widths[slot_layout], page_size[slot_layout]
    row, column = np.divmod(slot_position - (slot_page - 1) * size - 1, width)
    row += (slot_page - 1) * -(-size // width)
    arrays = (array.astype(np.int32) for array in (slot_layout, slot_position, row + 1, column + 1, slot_page))
    return slot, Slots(layouts, tuple(widths.tolist()), *arrays)


def _from_one(rows: Rows, role: str, values: Codes) -> Codes:
    if not rows.settled(f"shift of {role}", values.min() == 0):
        return values
    rows.reading.note(f"Column {rows.roles[role]!r} counts from 0, so 1 was added to it.")
    return values + 1


def _within_limit(rows: Rows, position: NDArray[Any]) -> Codes:
    if position.max() > MAX_POSITION:
        place = rows.place(position.argmax())
        raise InputError(
            f"The page, row and column in {place} come to position {position.max():,}, and the limit is "
            f"{MAX_POSITION:,}. Name the right columns, or leave a wrong one out with {option('ignore')}."
        )
    return position.astype(np.int32)


def _widths(rows: Rows, grid: Grid, layouts: tuple[str, ...]) -> Codes:
    """Each layout's stated width, or 0."""
    if grid is None:
        return np.zeros(len(layouts), np.int32)
    stated = {str(name): w for name, w in grid.items()} if isinstance(grid, Mapping) else dict.fromkeys(layouts, grid)
    for width in stated.values():
        if isinstance(width, bool) or not isinstance(width, Integral) or not 1 <= int(width) <= MAX_POSITION:
            raise InputError(f"{option('grid')} takes the number of items in a row, such as 4, not {width!r}.")
    if isinstance(grid, Mapping) and "layout" not in rows.roles:
        raise InputError(
            f"{option('grid')} gives widths by layout. Name the column of layouts with {option('layout')}."
        )
    keys = [find_column(layout, list(stated)) for layout in layouts]
    unused = [name for name in stated if name not in keys]
    unstated = [layout for layout, key in zip(layouts, keys, strict=True) if key is None]
    if unused and unstated and rows.table.whole is None:
        raise InputError(
            f"{option('grid')} gives a width for {unused[0]!r}, which is not in column {rows.roles['layout']!r} of "
            f"{rows.table.name}, and none for {unstated[0]!r}, which is. The layouts are: {', '.join(layouts)}."
        )
    if unstated and "column" not in rows.roles:
        rows.reading.note(f"Layouts without a width are taken as plain lists: {', '.join(unstated)}.")
    return np.array([0 if key is None else stated[key] for key in keys], np.int32)


def _fit_columns(rows: Rows, stated: Codes, layouts: tuple[str, ...], layout: Codes, column: Codes) -> Codes:
    """A layout without a stated width is as wide as its last column."""
    last = np.ones(len(stated), np.int32)
    np.maximum.at(last, layout, column)
    if (narrow := (stated > 0) & (stated < last)).any():
        raise InputError(
            f"{option('grid')} gives a width of {stated[narrow][0]}, but column {rows.roles['column']!r} of "
            f"{rows.table.name} shows {last[narrow][0]} columns. Leave it out, and the widths are read from the log."
        )
    widths = np.maximum(stated, last)
    return np.array([rows.settled(f"width of {name}", widths[at]) for at, name in enumerate(layouts)], np.int32)


def _page_sizes(
    rows: Rows, lists: Codes, layout: Codes, layouts: tuple[str, ...], page: Codes, position: Codes
) -> Codes:
    """The length of a page in each layout whose positions restart on every page, and 0 where they run on."""
    low, high = pl.col("low"), pl.col("high")
    later = pl.col("page") > pl.col("page").min()
    pages = (
        pl.DataFrame({"layout": layout, "list": lists, "page": page, "position": position})
        .group_by("layout", "list", "page")
        .agg(low=pl.col("position").min(), high=pl.col("position").max())
        .sort("list", "page")
        .with_columns(overlaps=pl.when(pl.col("list").diff() == 0).then(low <= high.shift()))
    )
    # Lists of several pages settle it. Without any, a later page that starts as high up as the first does.
    restarts = (pl.col("overlaps").mean() > 0.5).fill_null(low.filter(later).min() <= low.filter(~later).min())
    restarting = pages.group_by("layout").agg(restarts=restarts, size=high.max()).filter("restarts")
    sizes = np.zeros(len(layouts), np.int32)
    sizes[restarting["layout"].to_numpy()] = restarting["size"].to_numpy()
    for at, key in enumerate(f"page of {name}" for name in layouts):
        runs_on = (rows.table.whole or {}).get(key) == 0
        sizes[at] = rows.settled(key, 0 if runs_on else sizes[at])
    if sizes.any():
        lengths = " or ".join(map(str, np.unique(sizes[sizes > 0])))
        rows.reading.note(f"Positions restart on each page, so they were numbered on, at {lengths} to a page.")
    return sizes
