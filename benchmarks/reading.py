"""`read_log` beside Polars' bare read of the same table, and its rate on Metarank and UBI events.

`read_log` does all of its work in these times: roles, lists, joins, and the search for columns that leak. It leaves a
Parquet file's features on disk until they are needed, so the last column also encodes all of them into a matrix.
A time is the least of several runs, after one that is not counted. The files are in the page cache.
"""

import argparse
import gzip
import json
import tempfile
import time
import uuid
from functools import partial
from pathlib import Path

import polars as pl

import clickrank

RANKLENS = Path(__file__).resolve().parents[2] / "shared" / "data" / "ranklens" / "events.jsonl.gz"
TABLES = {"numeric": {"features": 40, "categorical": 0}, "mixed": {"features": 16, "categorical": 4, "missing": 0.1}}
RUNS, CATALOGUE, START = 3, 10_000, 1_700_000_000_000


def least_times(*calls):
    least = [float("inf")] * len(calls)
    for run in range(RUNS + 1):
        for index, call in enumerate(calls):
            start = time.perf_counter()
            call()
            least[index] = min(least[index], time.perf_counter() - start) if run else least[index]
    return least


def write_tables(folder, lists, seed):
    for kind, options in TABLES.items():
        table = clickrank.simulate(lists=lists, seed=seed, **options).table
        table.write_csv(folder / f"{kind}.csv")
        table.write_parquet(folder / f"{kind}.parquet")


def write_events(folder, lists, seed):
    """The same searches of ten results, with their clicks and purchases, in each format."""
    table = clickrank.simulate(lists=lists, length=10, features=1, categorical=0, purchases=True, seed=seed).table
    table = table.with_columns(pl.col("item_id") % CATALOGUE)
    columns = pl.col("item_id").cast(pl.String), "click", "purchase"
    searches = table.group_by("list_id", maintain_order=True).agg(*columns, pl.first("query").cast(pl.String))
    metarank, ubi, impressions = [], [], []
    for item in table["item_id"].unique().sort():
        fields = [{"name": "price", "value": hash(item) % 9973 / 100}, {"name": "brand", "value": f"b{item % 50}"}]
        metarank.append({"event": "item", "id": "", "timestamp": START, "item": str(item), "fields": fields})
    for at, (_, items, clicks, purchases, query) in enumerate(searches.iter_rows()):
        search, user, moment = str(uuid.UUID(int=at * 0x9E3779B97F4A7C15)), f"user-{at % 5003}", START + at * 1_000
        ours = {"timestamp": str(moment), "user": user, "session": user}
        stamp = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(moment / 1_000))
        theirs = {"application": "shop", "query_id": search, "client_id": user, "timestamp": stamp}
        fields, shown = [{"name": "query", "value": query}], [{"id": item} for item in items]
        metarank.append({"event": "ranking", "id": search, **ours, "fields": fields, "items": shown})
        ubi.append({**theirs, "user_query": query, "query_response_hit_ids": items, "query_attributes": {}})
        for ordinal, (item, *flags) in enumerate(zip(items, clicks, purchases, strict=True)):
            attributes = {"object": {"object_id": item}, "position": {"ordinal": ordinal}}
            impressions.append({**theirs, "action_name": "impression", "event_attributes": attributes})
            for action in (action for action, flag in zip(("click", "purchase"), flags, strict=True) if flag):
                event = {"event": "interaction", "id": f"{search}-{ordinal}", "ranking": search, "type": action}
                metarank.append({**event, **ours, "item": item})
                ubi.append({**theirs, "action_name": action, "event_attributes": attributes})
    for name, events in {"metarank": metarank, "ubi": ubi, "ubi-with-impressions": ubi + impressions}.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    if RANKLENS.exists():
        (folder / "ranklens.jsonl").write_bytes(gzip.decompress(RANKLENS.read_bytes()))


def report_tables(folder):
    print("| File | Rows | Columns | Polars | read_log | Ratio | With the matrix |\n|---|--:|--:|--:|--:|--:|--:|")
    for kind in TABLES:
        for suffix, bare in ("csv", pl.read_csv), ("parquet", pl.read_parquet):
            path = folder / f"{kind}.{suffix}"
            read = partial(clickrank.read_log, path)
            theirs, ours, whole = least_times(partial(bare, path), read, lambda read=read: read().matrix())
            rows, columns = bare(path).shape
            times = f"{theirs * 1e3:,.0f} ms | {ours * 1e3:,.0f} ms | {ours / theirs:.2f}x | {whole * 1e3:,.0f} ms"
            print(f"| {path.name} | {rows:,} | {columns} | {times} |", flush=True)


def report_events(folder):
    print("| File | MB | Events | Rows shown | read_log | Events a second |\n|---|--:|--:|--:|--:|--:|")
    for path in sorted(folder.glob("*.jsonl")):
        events, rows = path.read_bytes().count(b"\n"), clickrank.read_log(path).n_rows
        [seconds] = least_times(partial(clickrank.read_log, path))
        sizes = f"{path.stat().st_size / 1e6:.0f} | {events:,} | {rows:,}"
        print(f"| {path.name} | {sizes} | {seconds * 1e3:,.0f} ms | {events / seconds:,.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=["tables", "events"])
    parser.add_argument("--lists", type=int, default=50_000)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--folder", type=Path, help="Keep the files here, and use those that are here already.")
    arguments = parser.parse_args()
    parts = {"tables": (write_tables, report_tables), "events": (write_events, report_events)}
    with tempfile.TemporaryDirectory() as scratch:
        for name in [arguments.only] if arguments.only else parts:
            write, report = parts[name]
            if not (folder := (arguments.folder or Path(scratch)) / name).exists():
                folder.mkdir(parents=True)
                write(folder, arguments.lists, arguments.seed)
            report(folder)


if __name__ == "__main__":
    main()
