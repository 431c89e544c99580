"""Reading one request for a placement. `placement` says what each part of it means."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.errors import InputError, check_choice
from clickrank.log import read_table
from clickrank.log.codes import code_ids
from clickrank.log.feedback import as_amounts
from clickrank.log.hashing import hash_ids
from clickrank.log.names import find_column, no_such_column
from clickrank.log.slots import MAX_POSITION, as_places
from clickrank.log.times import as_times
from clickrank.log.values import BadValueError, as_text, from_objects, from_pandas, is_arrow, is_pandas, refuse
from clickrank.model.ranking import role_column
from clickrank.rankers.neural.dpin import DpinScorer, Requests
from clickrank.rankers.neural.histories import NO_TIME, Histories, as_stored
from clickrank.trees.examples import Floats, Indices

if TYPE_CHECKING:
    from clickrank.model.model import Model

Parsed = TypeVar("Parsed")

MOST_CELLS = 50_000_000  # candidates times positions: 400 MB of rates
NOBODY = np.zeros(1, np.uint64)


class Request:
    def __init__(self, model: "Model", scorer: DpinScorer, candidates: Any, layout: str | None) -> None:
        self.model, self.scorer = model, scorer
        if isinstance(candidates, pl.LazyFrame):
            candidates = candidates.collect()
        elif is_arrow(candidates) and not is_pandas(candidates):
            candidates = candidates if isinstance(candidates, pl.DataFrame) else pl.DataFrame(candidates)
        self.candidates, self.matrix = candidates, model.encoder.matrix(candidates)
        self.labels = {str(label): label for label in getattr(candidates, "columns", ())}
        names, own = scorer.design.layouts, self._single("layout", layout, as_text)
        if layout is not None:
            check_choice("layout", find_column(own or "", names) or layout, names)
        found = None if own is None else find_column(own, names)
        self.layout = scorer.design.busiest if found is None else names.index(found)

    def __len__(self) -> int:
        return len(self.matrix)

    def positions(self, given: Any, count: int) -> Indices:
        """The given positions, or else the first `count`."""
        if given is None:
            return np.arange(1, count + 1)
        with suppress(ValueError):  # a ragged list
            wanted = np.asarray(given)
            if (
                wanted.ndim == 1
                and wanted.dtype.kind in "iu"
                and wanted.size
                and 1 <= wanted.min() <= wanted.max() <= MAX_POSITION
            ):
                return wanted.astype(np.int64)
        if not len(self) and given == []:
            return np.arange(0)
        raise InputError(f"positions must be a list of whole numbers from 1 to {MAX_POSITION:,}, not {given!r:.80}.")

    def click_rates(self, positions: Indices, user_id: Any, history: Any, timestamp: Any) -> Floats:
        if len(self) * len(positions) > MOST_CELLS:
            raise InputError(f"A request may have {MOST_CELLS:,} candidates times positions. Ask for fewer positions.")
        if not len(self):
            return np.empty((0, len(positions)))
        user, histories = NOBODY, self.scorer.histories
        if history is not None:
            histories = self._history(history)
        elif (text := self._single("user_id", user_id, as_text)) is not None:
            user = hash_ids(pl.Series([text]))
        moment = self._single("timestamp", timestamp, as_times)
        now = np.array([time.time_ns() // 1000 if moment is None else moment])
        asked = Requests(self.matrix, np.array([0, len(self)]), user, now, np.array([self.layout]), [positions])
        return next(self.scorer.click_rates(asked, histories))

    def bids(self, bid: Any) -> Floats | None:
        if isinstance(bid, str):
            if (name := find_column(bid, list(self.labels))) is None:
                raise InputError(no_such_column("The table of candidates", bid, "the bid", list(self.labels)))
            return _parsed(self._column(name), as_amounts, "the candidates")
        if bid is None:
            column = self._role("bid")
            return None if column is None else _parsed(column, as_amounts, "the candidates")
        values = np.asarray(bid, dtype=object)
        if values.shape != (len(self),):
            raise InputError(f"bid takes a column's name, or a number for each of the {len(self):,} candidates.")
        return _parsed(from_objects("bid", values.tolist()), as_amounts, "the candidates")

    def item_order(self) -> NDArray[Any]:
        """What orders equal candidates: their ids, so that the old ranking cannot come back through the rows' order."""
        column = self._role("item_id")
        return np.zeros(len(self)) if column is None else _parsed(column, code_ids, "the candidates").codes

    def _column(self, name: str) -> pl.Series:
        column = self.candidates[self.labels[name]]
        return column if isinstance(column, pl.Series) else from_pandas(name, column)

    def _role(self, role: str) -> pl.Series | None:
        name = role_column(list(self.labels), self.model.reading, role)
        return None if name is None else self._column(name)

    def _single(self, role: str, given: Any, parse: Callable[[pl.Series], pl.Series]) -> Any:
        """A value for the whole request: the given one, else the candidates' own, else None."""
        if given is not None:
            return _parsed(from_objects(role, [given]), parse, "the request")[0]
        if (column := self._role(role)) is None:
            return None
        values = _parsed(column, parse, "the candidates").drop_nulls()
        earliest = values.min()
        if role != "timestamp" and earliest != values.max():
            raise InputError(f"Column {column.name!r} of the candidates has several values. Place one list at a time.")
        return earliest

    def _history(self, given: Any) -> Histories:
        encoder, table = self.model.encoder, _as_table(given)
        if not table.height:
            return Histories.empty(len(encoder.names))
        if (name := find_column("position", table.columns)) is None:
            raise InputError("Each click of the history needs its position, from 1, under the name 'position'.")
        position = _parsed(table[name], _as_positions, "the history")
        moments = np.full(table.height, NO_TIME)
        if name := find_column("timestamp", table.columns) or role_column(
            table.columns, self.model.reading, "timestamp"
        ):
            moments = _parsed(table[name], as_times, "the history").fill_null(NO_TIME).to_numpy()
        features = np.full((table.height, len(encoder.names)), np.nan)
        for source in encoder.sources:
            if name := find_column(source, table.columns):
                encoded = _parsed(table[name], partial(encoder.encode_source, source), "the history")
                for feature, values in encoded.items():
                    features[:, encoder.names.index(feature)] = values
        order = np.arange(table.height, dtype=np.uint64)  # of clicks without a time, the later in the list is the later
        return Histories(0 * order, moments, order, position, as_stored(features)).tidied()


def _as_table(history: Any) -> pl.DataFrame:
    if isinstance(history, list | tuple) and all(isinstance(click, Mapping) for click in history):
        names = dict.fromkeys(name for click in history for name in click)
        columns = [from_objects(str(name), [click.get(name) for click in history]) for name in names]
        return pl.DataFrame(columns or {"position": [None] * len(history)})
    if not hasattr(history, "columns"):  # text is never taken for a file's name: a server passes on what it is sent
        raise InputError("history must be a table, or a list with an object for each click, as in [{'position': 3}].")
    return read_table(history)


def _as_positions(column: pl.Series) -> NDArray[np.int32]:
    positions = as_places(column)
    refuse(column, pl.Series(positions < 1), "is not a position, which counts from 1")
    return positions


def _parsed(column: pl.Series, parse: Callable[[pl.Series], Parsed], where: str) -> Parsed:
    try:
        return parse(column)
    except BadValueError as bad:
        raise InputError(f"Column {column.name!r}, row {bad.index + 1} of {where}: {bad}.") from None
