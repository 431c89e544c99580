"""A row for each list, with its items in an array, made into a row for each item."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from clickrank.errors import InputError
from clickrank.log.formats.fields import numbered
from clickrank.log.joins.keys import first_column, roles_so_far
from clickrank.log.members import Flat, holds_lists, is_list
from clickrank.log.names import find_column, unclaimed
from clickrank.log.reading import Reading, counted
from clickrank.log.table import Indices, Table
from clickrank.log.values import as_text, is_text, parse_numbers

# An array may have these names in place of its role's own.
PLURALS = {
    "item_id": ("item_ids", "items", "results", "hits", "impressions"),
    "position": ("positions",),
    "click": ("clicks", "clicked", "clicked_items", "clicked_item_ids"),
    "purchase": ("purchases", "purchased", "purchased_items", "purchased_item_ids"),
    "label": ("labels",),
}
PER_ITEM = ("position", "row", "column", "label", "revenue", "bid", "pinned")
# An array that is as long as the items in this share of the rows is meant to be so in all.
PARALLEL = 0.9


def unnest(table: Table, options: Mapping[str, Any], reading: Reading) -> Table:
    """The table itself, unless it has a row for each list."""
    roles = roles_so_far(table, options)
    if any(role in roles and not _is_array(table, roles[role]) for role in ("position", "row")):
        return table
    plurals = {role: first_column(table, *names) for role, names in PLURALS.items()}
    roles = {role: column for role, column in plurals.items() if column and _is_array(table, column)} | roles
    arrays = [roles[role] for role in ("item_id", "position", "click", "label") if role in roles]
    arrays = [name for name in arrays if _is_array(table, name)]
    if not arrays or (len(arrays) == 1 and not holds_lists(table.head(arrays[0]), bars=False)):
        return table  # a bar in an item's id alone proves nothing

    flats = {name: _flat(table, name) for name in table.names if _is_array(table, name)}
    lengths = flats[arrays[0]].lengths.clip(0)
    of_row = np.repeat(np.arange(table.n_rows), lengths)
    if empty := np.count_nonzero(lengths == 0):
        reading.note(f"Lists with no items were passed over ({counted(empty, 'list')}).")
    role_of = {column: role for role, column in roles.items()}
    columns: dict[str, pl.Series] = {}
    named_items = []
    for name in table.names:
        role, flat = role_of.get(name), flats.get(name)
        own = name if role is None or find_column(options.get(role, role), [name]) else role
        if role in ("click", "purchase") and not (flat and _are_flags(flat, lengths)):
            named_items.append((own, name))
        elif flat and (role in ("item_id", "click", "purchase", *PER_ITEM) or _is_parallel(flat, lengths)):
            columns[own] = _spread(table, name, flat, lengths, arrays[0])
        elif role in PER_ITEM:
            raise InputError(f"Column {name!r} of {table.name} needs an array with a value for each of {arrays[0]!r}.")
        else:
            columns[name] = table.column(name, of_row)
    columns = _with_fields(columns, options.get("item_id", "item_id"))
    unnested = _as_table(table, columns, of_row)
    found = roles_so_far(unnested, options)
    for own, name in named_items:
        items = None if "item_id" not in found else unnested.column(found["item_id"])
        columns[own] = _marked(table, name, flats.get(name), of_row, items, reading)
    if "list_id" not in found:
        columns[options.get("list_id", "list_id")] = pl.Series(of_row + 1)
    if not {"position", "row"} & found.keys():
        columns[options.get("position", "position")] = pl.Series(numbered(of_row))
    return _as_table(table, columns, of_row)


def _as_table(table: Table, columns: dict[str, pl.Series], of_row: Indices) -> Table:
    frame = pl.DataFrame([column.alias(name) for name, column in columns.items()])
    return Table(table.name, frame, origin=lambda row: table.place(int(of_row[row])))


def _is_array(table: Table, name: str) -> bool:
    return is_list(table.schema[name]) or (is_text(table.schema[name]) and holds_lists(table.head(name)))


def _flat(table: Table, name: str) -> Flat:
    column = table.column(name)
    return Flat.of_lists(column) if is_list(column.dtype) else Flat.of_values(column.to_list())


def _is_parallel(flat: Flat, lengths: Indices) -> bool:
    given = flat.lengths > 0
    return bool(given.any() and (flat.lengths == lengths)[given].mean() >= PARALLEL)


def _are_flags(flat: Flat, lengths: Indices) -> bool:
    """Feedback is a 0 or 1 (or a count) for each item, or else the ids of the items that had it."""
    if not _is_parallel(flat, lengths) or flat.members.dtype.is_nested():
        return False
    numbers, bad = parse_numbers(flat.members.unique())
    return not bad.any() and (numbers.fill_null(0) <= 1).any()


def _spread(table: Table, name: str, flat: Flat, lengths: Indices, anchor: str) -> pl.Series:
    """A value for each item. An absent or empty array leaves them all empty."""
    if (wrong := (flat.lengths > 0) & (flat.lengths != lengths)).any():
        row = int(wrong.argmax())
        raise InputError(
            f"Column {name!r}, {table.place(row)}: the array has {counted(flat.lengths[row], 'value')}, but "
            f"{anchor!r} has {lengths[row]:,}. Give it one for each item."
        )
    given = np.repeat(flat.lengths > 0, lengths)
    return (
        flat.members
        if given.all()
        else flat.members.extend_constant(None, 1).gather(np.where(given, given.cumsum() - 1, -1))
    )


def _with_fields(columns: dict[str, pl.Series], item_id: str) -> dict[str, pl.Series]:
    """Items that are records give a column for each field."""
    flat = {name: column for name, column in columns.items() if column.dtype != pl.Struct}
    for name, column in columns.items():
        if column.dtype == pl.Struct:
            fields = column.struct.fields
            key = next((f for n in (item_id, "id", "item") if (f := find_column(n, fields))), None)
            for field in fields:
                own = item_id if field == key and item_id not in flat else unclaimed(field, list(flat), f"{name}_")
                flat[own] = column.struct.unnest().get_column(field)
    return flat


def _marked(
    table: Table, name: str, flat: Flat | None, of_row: Indices, items: pl.Series | None, reading: Reading
) -> pl.Series:
    """Mark the items that a column names, each at its first place in the list."""
    ids, rows = (flat.members, flat.owners) if flat else (table.column(name), np.arange(table.n_rows))
    advice = (
        f"Column {name!r} of {table.name} must hold a 0 or 1 for each item of the list, or the ids of some of them."
    )
    if items is None or ids.dtype.is_nested():
        raise InputError(advice)
    named = pl.DataFrame({"list": rows, "item": as_text(ids)}).drop_nulls()
    shown = pl.DataFrame({"list": of_row, "item": as_text(items)}).with_row_index("row")
    found = shown.join(named, on=["list", "item"], how="semi").group_by("list", "item").agg(pl.col("row").min())
    strays = named.join(found, on=["list", "item"], how="anti")
    if strays.height > named.height / 4:
        row, item = strays.row(0)
        raise InputError(f"{advice} In {table.place(row)}, {item!r} is not one of the items.")
    reading.drop_events(f"entry of {name!r} that is not an item of its list", strays.height)
    return pl.repeat(False, len(of_row), eager=True).scatter(found["row"], True)
