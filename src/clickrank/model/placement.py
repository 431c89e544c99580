"""Placing items with a model that gives a click rate for each item at each position, which is DPIN.

A request is the candidates of one list, and optionally who asks:

    user_id    text or a whole number. Selects that user's stored clicks; an unknown user has none. By default the
               value in the candidates' own user column, if they have one
    history    the user's earlier clicks, instead of the stored ones: a table, or a list of JSON objects such as
               {"position": 3, "item_id": "a17", "timestamp": "2025-01-06T10:00:00Z", "price": 12.5}. Only `position`
               (from 1) is needed; the other keys are the clicked row's features. [] is a user with no clicks
    positions  whole numbers from 1, the slots to fill. One that training never saw is like the nearest above it
    layout     the name of the page's layout. By default the candidates' own, else the busiest one
    timestamp  ISO 8601 text, a datetime or seconds since 1970: only earlier clicks count. By default all do

Anything wrong with a request, and a model of another ranker, raises InputError.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from clickrank.log import Log

if TYPE_CHECKING:
    from clickrank.model.model import Model

ASSIGNMENTS = ("greedy", "optimal")


def places_items(model: "Model") -> bool:
    """Whether the model has a click rate for each item at each position, so that this module applies to it."""
    return model.ranker == "dpin"


def click_matrix(
    model: "Model",
    candidates: Any,
    user_id: str | int | None = None,
    history: Any = None,
    positions: Sequence[int] | None = None,
    *,
    layout: str | None = None,
    timestamp: Any = None,
) -> NDArray[np.float64]:
    """The click rate of each candidate (a row, in input order) at each of `positions` (a column).

    By default the positions are 1 to the deepest in the training log.
    """
    raise NotImplementedError


def place(
    model: "Model",
    candidates: Any,
    user_id: str | int | None = None,
    history: Any = None,
    positions: Sequence[int] | None = None,
    *,
    layout: str | None = None,
    timestamp: Any = None,
    bid: Any = None,
    assignment: str = "greedy",
) -> NDArray[np.int64]:
    """A different position, from 1, for each candidate in input order, by click rate times bid.

    `bid` is a number for each candidate or a column's name; by default the candidates' bid column, if they have one.
    "greedy" goes down the positions and gives each the best item that is left; "optimal" makes the total largest.
    By default the positions are 1, 2, ... To keep slots for pinned rows, leave those rows and their positions out.
    Candidates beyond the number of positions come after the last, best first.
    """
    raise NotImplementedError


def placement_scores(model: "Model", log: Log, assignment: str = "greedy") -> NDArray[np.float64]:
    """A score for each row of the log, in canonical order, that sorts each list as `place` would fill its slots.

    Higher is an earlier slot. Pinned rows keep theirs. Each list sees the clicks that the model has stored and those
    of this log, in both cases only from strictly before it. The log's bids count if it has any.
    """
    raise NotImplementedError


def refresh_histories(model: "Model", log: Log) -> "Model":
    """A model with the same network, whose histories also hold this log's clicks. `model` is left as it is.

    A click that is already stored does not count twice, and the oldest go once the size limits are reached.
    A model of another ranker comes back unchanged.
    """
    raise NotImplementedError


def save_histories(model: "Model", path: str | Path) -> None:
    """Write the histories of the model at `path` beside it, as `path.histories`, atomically. Others have none."""


def load_histories(model: "Model", path: str | Path) -> None:
    """Give the model that was opened from `path` the histories beside it. Without that file every user is new."""
