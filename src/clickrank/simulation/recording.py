"""Users visit the served lists, and the site writes down what a real one would know."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from clickrank.errors import InputError
from clickrank.simulation.items import Items
from clickrank.simulation.serving import EMPTY, Integers, Served, in_slots, pinned_slots
from clickrank.simulation.settings import Settings
from clickrank.simulation.users import Flags
from clickrank.simulation.visitors import Visitors

FIRST_DAY = np.datetime64("2025-01-06", "us")  # A Monday; fixed, so that a seed always gives the same table.
MICROSECONDS_A_DAY = 86_400_000_000


def record(
    items: Items, served: Served, visitors: Visitors, settings: Settings, rng: np.random.Generator
) -> tuple[pl.DataFrame, Served]:
    """The log, by list and position, and the lists as far as they were logged."""
    user, attraction = settings.user(), items.truth["attraction"].to_numpy()
    loaded, clicked, attracted = np.zeros((3, *served.item.shape), dtype=bool)
    for layout, width in enumerate(settings.widths.values()):
        lists = served.layout == layout
        visitor, shown = served.visitor[lists], served.item[lists]
        liked = in_slots(attraction, shown) * visitors.liking(visitor, shown)
        visits = user.visit(liked, width, rng, visitors.attention(visitor, shown.shape[1]))
        loaded[lists], clicked[lists], attracted[lists] = visits.loaded, visits.clicked, visits.attracted

    kept = clicked.any(axis=1) | (not settings.only_clicked)
    if not kept.any():
        raise InputError("No list got a click, so only_clicked leaves nothing. Raise lists or click_scale.")
    logged = replace(served, item=np.where(loaded, served.item, EMPTY)).take(kept)
    present = logged.item != EMPTY
    list_id, slot = np.nonzero(present)
    item = logged.item[present]
    columns = {
        **_list_columns(logged, list_id, settings, rng),
        "item_id": item,
        **_slot_columns(logged.layout[list_id], slot, settings),
        "click": clicked[kept][present].astype(np.int8),
    }
    if settings.purchases:
        columns |= _purchase_columns(items, item, attracted[kept][present], rng)
    return pl.DataFrame(columns).hstack(items.features[item]), logged


def _list_columns(served: Served, list_id: Integers, settings: Settings, rng: np.random.Generator) -> dict[str, Any]:
    lists = len(served.query)
    columns: dict[str, Any] = {"list_id": list_id, "query": served.query[list_id]}
    if settings.visitors:
        columns["user_id"] = served.visitor[list_id]
    if settings.days:
        elapsed = np.sort(rng.integers(int(settings.days * MICROSECONDS_A_DAY), size=lists))
        columns["timestamp"] = FIRST_DAY + elapsed.astype("timedelta64[us]")[list_id]
    if isinstance(settings.grid, Mapping):
        columns["layout"] = pl.Series(list(settings.widths)).gather(served.layout[list_id])
    if settings.shuffled:
        columns["randomized"] = served.shuffled[list_id]
    return columns


def _slot_columns(layout: Integers, slot: Integers, settings: Settings) -> dict[str, Any]:
    columns: dict[str, Any] = {"position": slot + 1}
    if settings.grid is not None:
        width = np.array(list(settings.widths.values()))[layout]
        columns |= {"row": slot // width + 1, "column": slot % width + 1}
    if settings.page_size:
        columns["page"] = slot // settings.page_size + 1
    if settings.pinned:
        columns["pinned"] = pinned_slots(settings, settings.lengths[1])[slot]
    return columns


def _purchase_columns(items: Items, item: Integers, attracted: Flags, rng: np.random.Generator) -> dict[str, Any]:
    conversion = (items.truth["purchase_chance"] / items.truth["attraction"]).to_numpy()
    bought = attracted & (rng.random(len(item)) < conversion[item])
    return {"purchase": bought.astype(np.int8), "revenue": np.where(bought, items.price[item], 0.0)}
