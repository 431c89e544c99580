"""Placing items with a model that gives a click rate for each item at each position, which is DPIN.

A request is the candidates of one list, and optionally who asks:

    user_id    text or a whole number. Selects that user's stored clicks; an unknown user has none. By default the
               value in the candidates' own user column, if they have one
    history    the user's earlier clicks, instead of the stored ones: a table, or a list of JSON objects such as
               {"position": 3, "timestamp": "2025-01-06T10:00:00Z", "brand": "Acme", "price": 12.5}. Only `position`
               (from 1) is needed; the other keys are the clicked row's features. [] is a user with no clicks
    positions  whole numbers from 1, the slots to fill. One that training never saw is like the nearest above it
    layout     the name of the page's layout. By default the candidates' own, else the busiest one
    timestamp  ISO 8601 text, a datetime or seconds since 1970: only earlier clicks count. By default the candidates'
               own, else now

Anything wrong with a request, and a model of another ranker, raises InputError.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from clickrank.errors import InputError, check_choice
from clickrank.log import Encoder, Log
from clickrank.log.hashing import mix
from clickrank.model import file
from clickrank.model.request import Request
from clickrank.rankers.neural.dpin import DpinScorer, Requests
from clickrank.rankers.neural.histories import Histories, requests
from clickrank.trees.examples import Floats, Indices

if TYPE_CHECKING:
    from clickrank.model.model import Model

ASSIGNMENTS = ("greedy", "optimal")
MOST_PLACED = 1000  # positions that are filled one by one; the items that are left follow, best first
LEAST_BID = 1e-9  # as a share of the highest: items that pay nothing are still placed by their click rates
LISTS_AT_ONCE = 128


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
    scorer = _scorer(model)
    request = Request(model, scorer, candidates, layout)
    wanted = request.positions(positions, scorer.deepest(request.layout))
    return request.click_rates(wanted, user_id, history, timestamp)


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
    check_choice("assignment", assignment, ASSIGNMENTS)
    scorer = _scorer(model)
    request = Request(model, scorer, candidates, layout)
    wanted = np.sort(request.positions(positions, len(request)))
    if (np.diff(wanted) == 0).any():
        raise InputError("positions names a position twice. Each can hold one item.")
    rates = request.click_rates(wanted[: min(len(request), MOST_PLACED)], user_id, history, timestamp)
    places = _places(rates, request.bids(bid), request.item_order(), assignment)
    return np.append(wanted, wanted.max(initial=0) + 1 + np.arange(len(request)))[places]


def placement_scores(model: "Model", log: Log, assignment: str = "greedy") -> NDArray[np.float64]:
    """A score for each row of the log, in canonical order, that sorts each list as `place` would fill its slots.

    Higher is an earlier slot. Pinned rows keep theirs. Each list sees the clicks that the model has stored and those
    of this log, in both cases only from strictly before it. The log's bids count if it has any.
    """
    check_choice("assignment", assignment, ASSIGNMENTS)
    scorer, (user, time) = _scorer(model), requests(log)
    assert log.slot is not None
    assert log.item is not None
    histories, design = scorer.histories.merged(Histories.of(log, model.encoder)), scorer.design
    layout = np.array([design.layouts.index(n) if n in design.layouts else design.busiest for n in log.slots.layouts])
    free, scores = np.flatnonzero(~log.pinned), np.zeros(log.n_rows)
    starts = np.flatnonzero(np.diff(log.list_of_row[free], prepend=-1, append=-1))
    for first in range(0, len(starts) - 1, LISTS_AT_ONCE):
        edges = starts[first : first + LISTS_AT_ONCE + 1]
        rows, lists = free[edges[0] : edges[-1]], log.list_of_row[free[edges[:-1]]]
        each = np.split(rows, edges[1:-1] - edges[0])
        positions = [log.slots.position[log.slot[own[:MOST_PLACED]]].astype(np.int64) for own in each]
        asked = (user[lists], time[lists], layout[log.layout[lists]], positions)
        rates = scorer.click_rates(Requests(log.matrix(rows, model.encoder), edges - edges[0], *asked), histories)
        for own, key, matrix in zip(each, log.key[lists], rates, strict=True):
            # Equal items go in an arbitrary order, so that the logged one cannot come back through ties.
            ties = mix(log.item[own].astype(np.uint64) ^ key)
            scores[own] = -_places(matrix, None if log.bid is None else log.bid[own], ties, assignment)
    return scores


def refresh_histories(model: "Model", log: Log) -> "Model":
    """A model with the same network, whose histories also hold this log's clicks. `model` is left as it is.

    A click that is already stored does not count twice, and the oldest go once the size limits are reached.
    A model of another ranker comes back unchanged.
    """
    if not isinstance(scorer := model.scorer, DpinScorer):
        return model
    histories = scorer.histories.merged(Histories.of(log, model.encoder)).trimmed(scorer.design.history)
    return replace(model, scorer=replace(scorer, histories=histories))


def save_histories(model: "Model", path: str | Path) -> None:
    """Write the histories of the model at `path` beside it, as `path.histories`, atomically. Others have none."""
    if isinstance(model.scorer, DpinScorer):
        file.write(f"{path}.histories", {"encoder": model.encoder.to_json()}, vars(model.scorer.histories))


def load_histories(model: "Model", path: str | Path) -> None:
    """Give the model that was opened from `path` the histories beside it. Without that file every user is new."""
    if isinstance(model.scorer, DpinScorer) and (beside := Path(f"{path}.histories")).exists():
        with file.reading(beside) as (header, arrays):
            stored = Histories.from_arrays(arrays)
            model.scorer.histories = stored.translated(Encoder.from_json(header["encoder"]), model.encoder)


def assign(values: Floats, assignment: str) -> Indices:
    """The row to put in each column of `values`, which has no more columns than rows. Ties go to the earlier row."""
    if assignment == "optimal":
        from scipy.optimize import linear_sum_assignment

        return np.asarray(linear_sum_assignment(values.T, maximize=True)[1], np.int64)
    left, chosen = values.copy(), np.empty(values.shape[1], np.int64)
    for column in range(len(chosen)):
        chosen[column] = left[:, column].argmax()
        left[chosen[column]] = -np.inf
    return chosen


def _places(rates: Floats, bid: Floats | None, ties: NDArray[Any], assignment: str) -> Indices:
    """Each item's column of `rates`, running on past the last. A missing bid is 0."""
    if not rates.size:
        return np.arange(len(rates))
    order = np.lexsort((rates[:, 0], ties))
    bid = np.ones(len(rates)) if bid is None else np.nan_to_num(bid)
    values = (rates * (bid + LEAST_BID * (bid.max() or 1))[:, None])[order]
    placed, best_first = assign(values, assignment), np.argsort(-values[:, -1], kind="stable")
    left = np.ones(len(rates), bool)
    left[placed] = False
    return np.argsort(order[np.append(placed, best_first[left[best_first]])])


def _scorer(model: "Model") -> DpinScorer:
    if not isinstance(model.scorer, DpinScorer):
        raise InputError(f"Only the ranker 'dpin' has click rates by position. This model's is {model.ranker!r}.")
    return model.scorer
