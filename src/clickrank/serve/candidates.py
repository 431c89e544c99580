"""One request's candidates: joined with what they share and with the file of items, and then as the model's matrix."""

import difflib
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
import orjson
import polars as pl
from numpy.typing import NDArray

from clickrank.errors import InputError
from clickrank.log.members import parse_list
from clickrank.log.slots import MAX_POSITION
from clickrank.log.values import BadValueError, from_objects
from clickrank.model import Model
from clickrank.model.rate_features import look_up
from clickrank.serve.fields import SHARED_ROLES, Names
from clickrank.serve.items import Items
from clickrank.serve.messages import LONGEST_TEXT, Fields, RankRequest, RequestError, shown

EXACT_WHOLE = 2**53
LARGEST_CONTEXT = 2**16  # bytes, which every candidate repeats
LONGEST_LIST_AS_TEXT = 100_000
SINGLE = {str, int, float, bool, type(None)}


class Candidates:
    """A candidate's own field wins over the context's, and that over the file's."""

    def __init__(self, request: RankRequest, names: Names, items: Items | None, allow_unknown: bool) -> None:
        self._names = names
        self._own, self._sent = names.tidy(_as_objects(request.candidates, names.roles["item_id"]), "candidates")
        (self._context,), shared = names.tidy([request.context or {}], "context")
        given = {names.roles[role]: getattr(request, role) for role in request.model_fields_set & {*SHARED_ROLES}}
        given = {name.removeprefix("\0"): value for name, value in given.items()} | given
        common = given | {name: self._context[name] for name in shared}
        if common and len(orjson.dumps(common)) > LARGEST_CONTEXT:
            raise RequestError("context", f"has over {LARGEST_CONTEXT:,} bytes of features, which is the limit.", 413)
        self.rows = [common | row for row in self._own] if common else self._own
        self._has = self._sent.union(common)

        self.ids = self._ids()
        self.texts = [None if item is None else str(item) for item in self.ids]
        self.slots = self._slots()
        self.unknown: list[str | int] = []
        if items is not None:
            self._join(items, allow_unknown)
        if len(self.slots) < len(self.rows) and not self._has.issuperset(names.features):
            raise self._absent(request)

    def __len__(self) -> int:
        return len(self.rows)

    def field(self, name: str, index: int) -> str:
        """Where the client put a row's value."""
        if name not in self._own[index] and name in self._context:
            return f"context.{name}"
        if name not in self._own[index] and (roles := [r for r in SHARED_ROLES if self._names.roles[r].endswith(name)]):
            return roles[0]
        return f"candidates[{index}].{name}"

    def values(self, name: str) -> list[Any]:
        return [row.get(name) for row in self.rows] if name in self._has else [None] * len(self.rows)

    def role(self, role: str) -> list[Any]:
        return self.singles(self._names.roles[role])

    def shared(self, role: str) -> Any:
        """A role's value for the whole list."""
        value = next((value for value in self.role(role) if value is not None), None)
        if isinstance(value, str) and len(value) > LONGEST_TEXT:
            raise RequestError(role, f"has over {LONGEST_TEXT:,} characters.")
        return value

    def singles(self, name: str) -> list[Any]:
        if not SINGLE.issuperset(map(type, values := self.values(name))):
            index = next(index for index, value in enumerate(values) if type(value) not in SINGLE)
            raise RequestError(self.field(name, index), f"must be one number or text, not {shown(values[index])}.")
        return values

    def _ids(self) -> list[str | int | None]:
        ids = self.role("item_id")
        if {float, bool}.isdisjoint(map(type, ids)):
            return ids
        for index, item in enumerate(ids):
            if isinstance(item, bool) or (isinstance(item, float) and (item % 1 or abs(item) > EXACT_WHOLE)):
                field = self.field(self._names.roles["item_id"], index)
                raise RequestError(field, "must be text or a whole number. Send a long id as text, to keep its digits.")
        return [int(item) if isinstance(item, float) else item for item in ids]

    def _slots(self) -> dict[int, int]:
        """Each pinned row's slot: its position, or else its place in the request."""
        pinned, position = self._names.roles["pinned"], self._names.roles["position"]
        taken: dict[int, int] = {}
        for index, flag in enumerate(self.values(pinned) if pinned in self._has else ()):
            if flag not in (True, False, None):
                raise RequestError(self.field(pinned, index), f"must be true or false, not {shown(flag)}.")
            if not flag:
                continue
            slot = index + 1 if (given := self.rows[index].get(position)) is None else given
            if type(slot) not in (int, float) or slot % 1 or not 1 <= slot <= MAX_POSITION:
                problem = f"must be a whole number from 1 to {MAX_POSITION:,}, not {shown(slot)}."
                raise RequestError(self.field(position, index), problem)
            if taken.setdefault(int(slot), index) != index:
                raise RequestError(self.field(position, index), f"is {slot}, the slot of candidates[{taken[slot]}].")
        return {index: slot for slot, index in taken.items()}

    def _join(self, items: Items, allow_unknown: bool) -> None:
        found = items.look_up(self.texts)
        for index, (item, row) in enumerate(zip(found, self.rows, strict=True)):
            if item or index in self.slots or not (lacking := [name for name in items.features if name not in row]):
                continue
            if (item_id := self.ids[index]) is not None and allow_unknown:
                self.unknown.append(item_id)
                continue
            fault = "is missing" if item_id is None else f"{shown(item_id)} is not in the server's file of items"
            raise RequestError(
                f"candidates[{index}].item_id",
                f"{fault}, so the candidate needs features of its own: {', '.join(lacking):.300}.",
            )
        self.rows = [item | row if item else row for item, row in zip(found, self.rows, strict=True)]
        self._has.update(items.features)

    def _absent(self, request: RankRequest) -> RequestError:
        first, *more = (name for name in self._names.features if name not in self._has)
        unused = [name for name in chain(self._own[0], request.context or ()) if name not in self._has]
        close = difflib.get_close_matches(first, [name[:100] for name in unused], n=1, cutoff=0.75)
        return RequestError(
            f"candidates[].{first}",
            "is a feature of the model, but neither the context nor any candidate has it. "
            + (f"Is {close[0]!r} meant for it?" if close else "Send it, as null where it is unknown.")
            + (f" Also absent: {', '.join(more):.300}." if more else ""),
        )


def _as_objects(candidates: list[Any], id_name: str) -> list[Fields]:
    if {dict}.issuperset(map(type, candidates)):
        return candidates
    for index, candidate in enumerate(candidates):
        if type(candidate) not in (dict, str, int, float):
            raise RequestError(f"candidates[{index}]", f"must be an object or an id, not {shown(candidate)}.")
    return [candidate if isinstance(candidate, dict) else {id_name: candidate} for candidate in candidates]


class Encoding:
    """`Model.matrix` for JSON values. Plain numbers go straight in, since a data frame costs more than scoring does."""

    def __init__(self, model: Model) -> None:
        self._model, self._encoder = model, model.own_encoder
        self._kinds = self._encoder.kinds
        self._place = {name: at for at, name in enumerate(model.encoder.names)}
        self._numeric = [name for name, kind in self._kinds.items() if kind == "numeric"]
        self._numeric_places = np.array([self._place[name] for name in self._numeric], np.intp)
        self._others = [name for name, kind in self._kinds.items() if kind != "numeric"]

    def matrix(self, candidates: Candidates) -> NDArray[np.float64]:
        matrix, rest = np.empty((len(candidates), len(self._place))), list(self._kinds)
        with suppress(TypeError, ValueError):
            matrix[:, self._numeric_places], rest = self._numbers(candidates.rows), self._others
        for name in rest:
            for column, values in self._encoded(name, candidates).items():
                matrix[:, self._place[column]] = values
        if rates := self._model.settings.rates:
            frames = [pl.DataFrame([from_objects(name, candidates.singles(name)) for name in key]) for key in rates]
            for column, values in look_up(rates, self._model.ledger.pooled.sums, frames).items():
                matrix[:, self._place[column]] = values
        return matrix

    def columns(self, candidates: Candidates, matrix: NDArray[np.float64]) -> dict[str, list[Any]]:
        """Each feature's values in one type, whichever way the client wrote them. A missing number is NaN."""
        columns = dict(zip(self._numeric, matrix[:, self._numeric_places].T.tolist(), strict=True))
        for name in self._model.features:
            if name not in columns:
                spell = _texts if self._kinds.get(name) == "list" else as_word
                columns[name] = list(map(spell, candidates.values(name)))
        return columns

    def _numbers(self, rows: list[Fields]) -> NDArray[np.float64]:
        names, count = self._numeric, len(rows) * len(self._numeric)
        if len(names) > 1:
            with suppress(KeyError):
                whole = chain.from_iterable(map(itemgetter(*names), rows))
                return np.fromiter(whole, np.float64, count).reshape(len(rows), len(names))
        gappy = chain.from_iterable(map(row.get, names) for row in rows)
        return np.fromiter(gappy, np.float64, count).reshape(len(rows), len(names))

    def _encoded(self, name: str, candidates: Candidates) -> dict[str, NDArray[Any]]:
        try:
            if self._kinds[name] != "list":
                return self._encoder.encode_source(name, from_objects(name, candidates.singles(name)))
            values = candidates.values(name)
            for index, value in enumerate(values):
                long = isinstance(value, str) and len(value) > LONGEST_LIST_AS_TEXT
                if long or not SINGLE.issuperset(map(type, value if isinstance(value, list) else [value])):
                    raise RequestError(candidates.field(name, index), "must be a list of texts or numbers.")
            return self._encoder.encode_lists(name, list(map(_texts, values)))
        except BadValueError as bad:
            raise RequestError(candidates.field(name, bad.index), f"is wrong: {bad}.") from None
        except (InputError, UnicodeError) as error:
            raise RequestError(f"candidates[].{name}", f"is wrong. {error}") from None


def as_word(value: Any) -> str | None:
    return None if value is None else str(value)


def _texts(value: Any) -> list[str | None] | None:
    return None if (members := parse_list(value)) is None else list(map(as_word, members))
