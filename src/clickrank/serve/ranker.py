"""From a request to its response, with one model. Nothing here knows of HTTP."""

import hashlib
import random
import re
import secrets
from itertools import count, islice, repeat
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.errors import InputError
from clickrank.log.feedback import as_amounts
from clickrank.log.times import as_times
from clickrank.log.values import BadValueError, from_objects
from clickrank.model import Model, placement
from clickrank.serve.candidates import Candidates, Encoding, as_word
from clickrank.serve.fields import Names
from clickrank.serve.items import Items
from clickrank.serve.messages import Fields, RankRequest, RequestError
from clickrank.serve.options import Options

WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,18}")


class Answer(NamedTuple):
    response: Fields
    impressions: list[Fields]  # if the server keeps a log: a row for each item shown, without its time


class Ranker:
    """It never changes, so a request that has begun with it ends with it."""

    def __init__(self, model: Model, version: str, options: Options) -> None:
        self.model, self.version, self._options = model, version, options
        self.items = None if options.items is None else Items(model, options)
        self._names, self._encoding = Names(model), Encoding(model)
        # This compiles and builds whatever the first request would have had to, and proves that the model can score.
        trial = [dict.fromkeys(model.features) | {self._names.roles["item_id"]: number} for number in range(2)]
        if not np.isfinite(self.rank(RankRequest(candidates=list(trial))).response["ranking"][0]["score"]):
            raise InputError("The model is damaged: its scores are not numbers.")

    def rank(self, request: RankRequest) -> Answer:
        if len(request.candidates) > (most := self._options.max_candidates):
            raise RequestError("candidates", f"has {len(request.candidates):,} entries. The limit is {most:,}.", 413)
        candidates = Candidates(request, self._names, self.items, self._options.allow_unknown_items)
        matrix = self._encoding.matrix(candidates)
        scores = self.model.scorer.predict(matrix)
        list_id = secrets.token_hex(16) if request.list_id is None else request.list_id

        pinned, last = {slot: index for index, slot in candidates.slots.items()}, request.limit or np.inf
        free = list(islice((slot for slot in count(1) if slot not in pinned), len(candidates) - len(pinned)))
        if placement.places_items(self.model) and free:
            order = self._placed(request, candidates, matrix, [slot for slot in free if slot <= last] or free)
        else:
            order = [index for index in _best_first(scores, candidates.texts) if index not in candidates.slots]
        order = order[: sum(slot <= last for slot in free)]
        randomized = _shuffle(order, list_id, self._options.shuffle)
        shown = list(zip(free, order, strict=False))
        if pinned:
            shown = sorted([*shown, *(pair for pair in pinned.items() if pair[0] <= last)])

        ids, score = candidates.ids, scores.tolist()
        response: Fields = {
            "list_id": list_id,
            "model": self.version,
            "randomized": randomized,
            "ranking": [{"rank": slot, "index": at, "item_id": ids[at], "score": score[at]} for slot, at in shown],
        }
        if self._options.allow_unknown_items:
            response["unknown_items"] = candidates.unknown
        return Answer(response, self._impressions(response, candidates, matrix) if self._options.log else [])

    def _placed(
        self, request: RankRequest, candidates: Candidates, matrix: NDArray[Any], slots: list[int]
    ) -> list[int]:
        """DPIN's order for the rows that are not pinned."""
        rows = [index for index in range(len(candidates)) if index not in candidates.slots]
        columns = {self._names.roles["item_id"]: candidates.texts} | self._encoding.columns(candidates, matrix)
        frame = pl.DataFrame([from_objects(name, values) for name, values in columns.items()])[rows]
        bids, timestamp = candidates.role("bid"), candidates.shared("timestamp")
        try:
            bid = as_amounts(from_objects("bid", bids))[rows] if set(bids) != {None} else None
        except BadValueError as bad:
            raise RequestError(candidates.field(self._names.roles["bid"], bad.index), f"is wrong: {bad}.") from None
        try:
            if timestamp is not None:
                as_times(from_objects("timestamp", [timestamp]))
        except (BadValueError, InputError) as error:
            raise RequestError("timestamp", f"is wrong: {error}.") from None
        user_id, layout = as_word(candidates.shared("user_id")), as_word(candidates.shared("layout"))
        asked = {"layout": layout, "timestamp": timestamp, "bid": bid, "assignment": request.assignment}
        try:
            places = placement.place(self.model, frame, user_id, request.history, slots, **asked)
        except InputError as error:
            field = "layout" if "layout" in str(error) else "history" if request.history else "candidates"
            raise RequestError(field, f"is wrong. {error}") from None
        return [rows[at] for at in np.argsort(places).tolist()]

    def _impressions(self, response: Fields, candidates: Candidates, matrix: NDArray[Any]) -> list[Fields]:
        """Without the scores, which the next model would take for a feature."""
        if None in candidates.texts:
            field = f"candidates[{candidates.texts.index(None)}].item_id"
            raise RequestError(field, "is missing, and the server's log needs it to match feedback.")
        roles = {role: candidates.shared(role) for role in ("query", "user_id", "layout")}
        shared: Fields = {"list_id": str(response["list_id"]), "randomized": response["randomized"], "click": None}
        shared |= {role: str(value) for role, value in roles.items() if value is not None}
        ranks = {entry["index"]: entry["rank"] for entry in response["ranking"]}
        everyone = range(len(candidates))
        columns: Fields = {name: repeat(value) for name, value in shared.items()}
        columns |= {"position": map(ranks.get, everyone), "item_id": candidates.texts}
        columns |= {"pinned": map(candidates.slots.__contains__, everyone)}
        columns |= self._encoding.columns(candidates, matrix) | columns
        rows = list(zip(*columns.values(), strict=False))
        return [dict(zip(columns, rows[at], strict=True)) for at in ranks]


def _best_first(scores: NDArray[np.float64], ids: list[str | None]) -> list[int]:
    """Equal scores go by item id, as in `Model.rank`, so that the order of the request cannot come back."""
    order = np.argsort(-scores, kind="stable")
    if None in ids or np.diff(scores[order]).all():
        return list(order.tolist())
    texts = list(map(str, ids))
    keys: list[Any] = list(map(int, texts)) if all(map(WHOLE_NUMBER.fullmatch, texts)) else texts
    return [index for _, _, index in sorted(zip((-scores).tolist(), keys, count(), strict=False))]


def _shuffle(order: list[int], list_id: str | int, share: float) -> bool:
    """Shuffle this share of lists. The id decides, so that a request that is sent again gets the same order."""
    if not share:
        return False
    chance = random.Random(hashlib.blake2b(str(list_id).encode(), digest_size=16).digest())
    if chosen := chance.random() < share:
        chance.shuffle(order)
    return chosen
