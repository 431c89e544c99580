"""Several rows in one slot of a list: logged twice, at odds with each other, or the sign of a wrong list id."""

import numpy as np
import polars as pl

from clickrank.errors import InputError
from clickrank.log.codes import Codes
from clickrank.log.roles import option
from clickrank.log.rows import Mask, Rows
from clickrank.log.table import Indices
from clickrank.log.values import as_numbers, without_nan

# Logging faults touch few lists. Past this share of the rows, a column has been taken for the wrong thing.
SUSPECT_SHARE = 0.1


def repeated_rows(rows: Rows, keys: Indices, order: Indices | None, lists: Codes, slotted: bool) -> dict[str, Mask]:
    """Mark the rows to drop, by reason. Equal keys mean the same slot, or in a log without slots the same item."""
    ordered = keys if order is None else keys[order]
    same = ordered[1:] == ordered[:-1]
    if not same.any():
        return {}
    shared = np.flatnonzero(np.append(same, False) | np.append(False, same))
    shared = shared if order is None else order[shared]
    content = rows.table.hashes(rows.source(shared))
    repeats = pl.DataFrame({"row": shared, "key": keys[shared], "list": lists[shared], "content": content})
    distinct = repeats.unique(["key", "content"], keep="first", maintain_order=True)
    reasons = {"exact duplicate of another row": _mask(rows, shared) & ~_mask(rows, distinct["row"].to_numpy())}
    clashes = distinct.filter(pl.col("key").is_duplicated())
    if not slotted or clashes.is_empty():
        return reasons

    if rows.table.whole is None:
        _check_list_id(rows, clashes, lists)
    clashes = clashes.with_columns(_item_and_feedback(rows, clashes["row"].to_numpy()))
    one_item = (pl.col("item").n_unique().over("key") == 1) & (pl.col("item") >= 0)
    contested = clashes.filter(~one_item)["list"].to_numpy()
    lesser = clashes.sort("feedback", "content", descending=True).filter(~pl.col("key").is_first_distinct())
    reasons["in a list with two items in one slot"] = np.isin(lists, contested)
    reasons["same item again in its slot (the row with most feedback is kept)"] = _mask(rows, lesser["row"].to_numpy())
    return reasons


def _mask(rows: Rows, marked: Indices) -> Mask:
    mask = np.zeros(len(rows), bool)
    mask[marked] = True
    return mask


def _item_and_feedback(rows: Rows, some: Indices) -> list[pl.Series]:
    """Which item each row shows (negative if unknown), and a number that grows with its feedback."""
    item = rows.ids("item_id")
    feedback = np.zeros(len(some))
    for weight, role in enumerate(("label", "click", "purchase", "revenue")):
        if (numbers := rows.optional(role, as_numbers)) is not None:
            feedback += 2**weight * (without_nan(numbers).fill_null(0).to_numpy()[some] > 0)
    return [pl.Series("item", item.codes[some] if item else np.full(len(some), -1)), pl.Series("feedback", feedback)]


def _check_list_id(rows: Rows, clashes: pl.DataFrame, lists: Codes) -> None:
    touched = clashes["list"].unique().to_numpy()
    share = np.isin(lists, touched).mean()
    if share <= SUSPECT_SHARE or (len(touched) == 1 and share <= 0.5):
        return
    first, second = map(rows.place, clashes["row"][:2])
    raise InputError(
        f"Column {rows.roles['list_id']!r} does not identify one showing of one list: {share:.0%} of the rows are in "
        f"lists with several different rows in one slot, such as {first} and {second}. If it is a query, user or "
        f"session, name the id of each search with {option('list_id')}. If positions restart on each page, name "
        f"{option('page')}. If clicks are rows of their own, join them to the rows shown first."
    )
