"""User Behavior Insights, the log of OpenSearch and Solr: each query is a list, and events are its feedback."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from clickrank.log.codes import code_integers
from clickrank.log.formats.documents import Documents
from clickrank.log.formats.fields import as_columns, beside, compact, numbered
from clickrank.log.formats.metarank import FEEDBACK
from clickrank.log.formats.source import Source, TextFormat
from clickrank.log.names import find_column
from clickrank.log.table import Indices, Table, with_times

HITS = ("query_response_hit_ids[]", "query_response_objects_ids[]", "query_response_object_ids[]")
ITEM, ORDINAL = "event_attributes.object.object_id", "event_attributes.position.ordinal"
USERS = ("client_id", "user_id", "event_attributes.user_id", "session_id")
PATHS = (*HITS, ITEM, ORDINAL, *USERS, "query_id", "user_query", "action_name", "timestamp", "query_attributes")
SIGNS = re.compile(rb'"query_response_(hit|objects?)_ids"\s*:|"ubi_(queries|events)"')
# Attributes of a query that say how many results came before its first.
OFFSETS = ("from", "offset", "start")
# What ordinals count from is judged on this many queries.
SAMPLE = 2_000
LACKING = (
    "It has no UBI query with hit ids, and no impression event with an object id and an ordinal. "
    "Give the file of queries as well as that of events."
)


def recognises(head: bytes) -> bool:
    return bool(SIGNS.search(head)) or (b'"action_name"' in head and b'"event_attributes"' in head)


def read_ubi(name: str, files: Sequence[tuple[str, bytes]], form: TextFormat) -> Source:
    revenues = [f"event_attributes.{inside}{form.revenue}" for inside in ("", "object.", "object.object_detail.")]
    documents = Documents(files, (*PATHS, *revenues))
    everything = np.arange(documents.count(""))
    columns = {"list_id": "query_id", "event": "action_name", "item_id": ITEM, "query": "user_query"}
    frame = documents.texts(columns | {path: path for path in ("timestamp", ORDINAL, *USERS, *revenues)})
    frame = frame.select(
        *columns,
        "timestamp",
        document=everything,
        user_id=pl.coalesce(USERS),
        revenue=pl.coalesce(revenues),
        ordinal=_ordinals(frame[ORDINAL]),
    )
    places = documents.places(everything)
    frame = with_times(Table(name, frame, origin=places)).collect()
    is_event = pl.any_horizontal(pl.col("event", "item_id").is_not_null())
    events = frame.filter(is_event).with_columns(pl.col("event").fill_null(""))
    queries = frame.filter(~is_event, pl.any_horizontal(pl.col("list_id", "query").is_not_null()))

    hits = pl.concat([_hits(documents, path) for path in HITS])
    seen = events["event"].str.to_lowercase().is_in(list(form.impressions)) & events["ordinal"].is_not_null()
    impressions, events = events.filter(seen), events.filter(~seen)
    shown, base, dropped, notes = _shown(queries, hits, impressions, events)
    events = events.with_columns(position=None if base is None else pl.col("ordinal") + (1 - base))
    unused = [column for column in ("position", "revenue") if not events[column].count()]
    feedback = events.drop("query", "document", "ordinal", *unused)
    found = Table(name, feedback, origin=places.through(events["document"].to_numpy())) if events.height else None
    if shown.is_empty():
        return Source(name, None, found, lacking=LACKING)

    # What describes a list comes from its query, or from its first impression if the query was not logged.
    of_row, used = code_integers(shown["document"].to_numpy())
    lists = frame[used].select("list_id", "timestamp", *(c for c in ("query", "user_id") if frame[c].count()))
    attributes = _attributes(name, documents.text("query_attributes", used), form)
    lists = beside(lists, attributes, "query_", (*FEEDBACK, "position", "item_id"))
    rows = pl.DataFrame([compact(column) for column in lists])[of_row].with_columns(shown["position"], shown["item_id"])
    offset = next((column for key in OFFSETS if (column := find_column(key, rows.columns))), None)
    if offset and rows[offset].dtype.is_integer() and "page" not in rows.columns:
        rows = rows.with_columns(pl.col("position") + pl.col(offset).fill_null(0)).drop(offset)
        notes += (f"Each query's attribute {offset!r} was added to the positions of its results.",)
    table = Table(name, rows, origin=places.through(shown["document"].to_numpy()))
    return Source(name, table, found, dropped=dropped, notes=notes)


def _ordinals(text: pl.Series) -> pl.Series:
    """A number from version 1.3 on, and before that an object such as {"index": 3}."""
    numbers = text.cast(pl.Int64, strict=False)
    if numbers.count() == text.count():
        return numbers
    return numbers.fill_null(text.str.extract(r"(\d+)").cast(pl.Int64, strict=False))


def _hits(documents: Documents, path: str) -> pl.DataFrame:
    parents = documents.parents(path)
    return pl.DataFrame({"document": parents, "position": numbered(parents), "item_id": documents.text(path)})


def _shown(
    queries: pl.DataFrame, hits: pl.DataFrame, impressions: pl.DataFrame, events: pl.DataFrame
) -> tuple[pl.DataFrame, int | None, dict[str, int], tuple[str, ...]]:
    """The rows shown: a query's hits, or failing those its impression events. Also what ordinals count from."""
    notes: tuple[str, ...] = ()
    answered = queries.select("document", "list_id").filter(
        pl.col("document").is_in(hits["document"].unique().implode())
    )
    placed = pl.concat([impressions, events]).drop_nulls(["list_id", "item_id", "ordinal"])
    sample = placed.filter(pl.col("list_id").is_in(answered["list_id"].bottom_k(SAMPLE).implode()))
    matched = sample.join(answered, on="list_id").join(hits, on=["document", "item_id"])
    if matched.height < sample.height / 2 and impressions.height:
        hits, answered, matched = hits.clear(), answered.clear(), matched.clear()
        notes = ("The queries' hit ids are not the events' object ids, so lists were made of the impression events.",)
    # Where a hit and its event disagree by 1, ordinals count from 0.
    shifts = [int((matched["position"] - matched["ordinal"] == shift).sum()) for shift in (1, 0)]
    base = int(shifts[1] > shifts[0]) if any(shifts) else None
    if base is None and (impressions.height or (events["ordinal"] == 0).any()):
        base = 0 if (placed["ordinal"] == 0).any() or (events["ordinal"] == 0).any() else 1

    known = impressions.drop_nulls(["list_id", "item_id"])
    needed = known.join(answered, on="list_id", how="anti", maintain_order="left")
    needed = needed.sort("timestamp", "ordinal", maintain_order=True, nulls_last=True)
    once = needed.unique(["list_id", "item_id", "ordinal"], keep="first", maintain_order=True)
    own = (
        queries.sort("timestamp", maintain_order=True).unique("list_id", keep="first").select("list_id", own="document")
    )
    rest = once.join(own, on="list_id", how="left", maintain_order="left").select(
        document=pl.coalesce("own", pl.col("document").first().over("list_id")),
        position=pl.col("ordinal") + (1 - (base or 0)),
        item_id="item_id",
        list_id="list_id",
    )
    if rest.height:
        notes += (f"The ordinals of the impression events count from {base}.",)
    shown = pl.concat([hits.filter(pl.col("document").is_in(answered["document"].implode())), rest.drop("list_id")])
    listed = pl.concat([answered["list_id"], rest["list_id"].unique()]).to_frame()
    dropped = {
        "query with no results": queries.join(listed, on="list_id", how="anti").height,
        "impression event with no query id or object id": impressions.height - known.height,
        "impression event repeated": needed.height - once.height,
    }
    return shown, base, dropped, notes


def _attributes(source: str, text: pl.Series, form: TextFormat) -> list[pl.Series]:
    """A column for each attribute of the queries. That of {"a": {"b": 1}} is named a.b."""
    distinct = text.drop_nulls().unique(maintain_order=True)
    cells = [(row, *cell) for row, one in enumerate(distinct) for cell in _flattened(_parsed(one))]
    if not cells:
        return []
    rows, names, values = zip(*cells, strict=True)
    places: Indices = np.array(rows)
    columns = as_columns(source, len(distinct), places, pl.Series(names), pl.Series(values), form)
    of_query = text.replace_strict(distinct, pl.int_range(len(distinct), eager=True), default=None)
    return [column.gather(of_query) for column in columns]


def _parsed(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
