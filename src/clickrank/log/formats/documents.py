"""Picking named fields out of JSON events, each as the text that it was written in.

An event stream has no schema for a table reader to follow: an id is a number here and text there, a field's value is
of any type, and events may be lines, an array, or hits of a search. One pass notes where each wanted value lies, and
so builds no tree, loses no digit, and is several times as fast as a table reader.
"""

import json
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.errors import InputError
from clickrank.kernels import kernel
from clickrank.log.table import Indices

Bytes = NDArray[np.uint8]

# A search engine's export holds events under these keys.
WRAPPERS = ("_source", "hits")
MAX_DEPTH = 200
QUOTE, BACKSLASH, COMMA, COLON, SPACE, NEWLINE, NULL = b'"\\,: \nn'
OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY = b"{}[]"
BARE = np.isin(np.arange(256), list(b"0123456789+-.eEtrufalsnNIiy"))  # in numbers, true, false, null, NaN, Infinity
PLAIN = ~np.isin(np.arange(256), [QUOTE, BACKSLASH, NEWLINE])  # within a string
# What a node of the tree of paths is: on the way to others, or a value. Either may be repeated, as an array's elements.
VALUE, REPEATED = 1, 2
WHOLE, FULL = 0, -1  # how a scan ends, if not at a bad line


class Documents:
    """The values at some paths, such as "user", "position.ordinal", "hits[]" and "items[].fields[].name".

    A path that ends in [] is a table with a row for each element, and "" is that of the events. Any other path is a
    column of the nearest such table above it.
    """

    def __init__(self, files: Sequence[tuple[str, bytes]], paths: Sequence[str]) -> None:
        self.names = [name for name, _ in files]
        self.data = np.frombuffer(files[0][1] if len(files) == 1 else b"".join(data for _, data in files), np.uint8)
        self.ends = np.cumsum([len(data) for _, data in files])
        steps = {".".join(path.split(".")[: n + 1]) for path in paths for n in range(path.count(".") + 1)}
        self.nodes = {path: at for at, path in enumerate(["", *sorted(steps), *WRAPPERS])}
        nodes, self.owner, self.start, self.end = self._scan(set(paths))
        order = np.argsort(nodes, kind="stable")
        self.found = np.split(order, np.searchsorted(nodes[order], np.arange(1, len(self.nodes))))

    def count(self, table: str) -> int:
        return len(self.found[self.nodes[table]])

    def parents(self, table: str) -> Indices:
        """For each row of a table, the row that holds it in the table above."""
        return self.owner[self.found[self.nodes[table]]]

    def text(self, path: str, rows: Indices | None = None) -> pl.Series:
        """A column, or some rows of it. A string has lost its quotes; an array or object is still JSON."""
        found = self.found[self.nodes[path]]
        if not path.endswith("[]"):
            by_row = np.full(self.count(path[: path.rindex("[]") + 2] if "[]" in path else ""), -1)
            by_row[self.owner[found]] = found
            found = by_row
        found = found if rows is None else found[rows]
        if not (found >= 0).any():
            return pl.repeat(None, len(found), dtype=pl.String, eager=True).alias(path)
        lines, absent, escaped = _lines(self.data, self.start, self.end, found)
        text = pl.read_lines(lines.tobytes()).to_series().slice(1).rechunk().alias(path)
        if escaped.any():
            coded = text.filter(escaped)
            distinct = coded.unique()
            plain = coded.replace_strict(distinct, list(map(_unescaped, distinct.to_list())), return_dtype=pl.String)
            text = text.scatter(np.flatnonzero(escaped), plain)
        return text.set(pl.Series(absent), None) if absent.any() else text

    def texts(self, paths: Mapping[str, str], rows: Indices | None = None) -> pl.DataFrame:
        """Several columns of one table, under these names."""
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            return pl.DataFrame(
                dict(zip(paths, pool.map(lambda path: self.text(path, rows), paths.values()), strict=True))
            )

    def places(self, events: Indices) -> "Places":
        found = self.found[0][events]
        return Places(self.names, np.searchsorted(self.ends, self.start[found], side="right"), self.owner[found])

    def _scan(self, values: set[str]) -> tuple[NDArray[np.int16], Indices, Indices, Indices]:
        keys = [path.rpartition(".")[2].removesuffix("[]").encode() for path in self.nodes]
        above = np.array([self.nodes[path.rpartition(".")[0]] if path else -1 for path in self.nodes])
        children = np.argsort(above, kind="stable")
        firsts = np.searchsorted(above[children], np.arange(len(keys) + 1))
        kinds = np.array([VALUE * (p in values) + REPEATED * (p.endswith("[]") or not p) for p in self.nodes])
        leads_to = np.array([0 if path in WRAPPERS else node for path, node in self.nodes.items()])
        tree = np.frombuffer(b"".join(keys), np.uint8), np.cumsum([0, *map(len, keys)]), children, firsts, leads_to
        capacity = len(self.data) // 12 + 100
        while True:
            nodes, spans = np.empty(capacity, np.int16), np.empty((3, capacity), np.int64)
            count, file, line = _scan(self.data, self.ends, *tree, kinds, nodes, spans)
            if line == WHOLE:
                return nodes[:count], spans[0, :count], spans[1, :count], spans[2, :count]
            if line != FULL:
                raise InputError(
                    f"The event at line {line:,} of {self.names[file]} is not one whole JSON object. If the file is "
                    "cut short, export it again; otherwise correct or remove that event."
                )
            capacity *= 3


class Places:
    """Names the event that each row came from, without keeping the files' text."""

    def __init__(self, names: Sequence[str], files: Indices, lines: Indices, of_row: Indices | None = None) -> None:
        self.names, self.files, self.lines, self.of_row = names, files, lines, of_row

    def through(self, of_row: Indices) -> "Places":
        return Places(self.names, self.files, self.lines, of_row)

    def __call__(self, row: int) -> str:
        event = row if self.of_row is None else self.of_row[row]
        return f"line {self.lines[event]:,} of {self.names[self.files[event]]}"


def _unescaped(text: str) -> str:
    try:  # half of a surrogate pair is valid JSON, but not text
        return str(json.loads(f'"{text}"', strict=False)).encode(errors="replace").decode()
    except ValueError:
        return text


@kernel
def _scan(
    data: Bytes,
    ends: Indices,
    keys: Bytes,
    key_starts: Indices,
    children: Indices,
    firsts: Indices,
    leads_to: Indices,
    kinds: Indices,
    nodes: NDArray[np.int16],
    spans: Indices,
) -> tuple[int, int, int]:
    """Note each wanted value's node, and its owner (an event's is its line), start and end.

    Returns their number, and the file and line of a fault.
    """
    # For each open bracket: the bracket that closes it, its node or -1, the row that owns it, and its own record or -1.
    stack = np.zeros((MAX_DEPTH, 4), np.int64)
    rows = np.zeros(len(kinds), np.int64)
    count, at = 0, 0
    for file in range(len(ends)):
        stop, depth, line, event_line = ends[file], 0, 1, 1
        is_key, node = False, 0
        while at < stop:
            byte, start = data[at], at
            at += 1
            if byte <= SPACE or byte == COMMA:
                line += byte == NEWLINE
                continue
            if depth == 0:
                event_line = line
            if byte == QUOTE:
                while at < stop:
                    while at < stop and PLAIN[data[np.uint64(at)]]:
                        at += 1
                    if at >= stop or data[at] != BACKSLASH:
                        break
                    at += 2
                if at >= stop or data[at] != QUOTE:
                    return count, file, event_line
                at += 1
            if byte in (CLOSE_OBJECT, CLOSE_ARRAY):
                if stack[depth, 0] != byte or (byte == CLOSE_OBJECT and not is_key):
                    return count, file, event_line
                if stack[depth, 3] >= 0:
                    spans[2, stack[depth, 3]] = at
                depth -= 1
            elif is_key:
                above, node, length = stack[depth, 1], -1, at - start - 2
                while at < stop and data[at] == SPACE:
                    at += 1
                if byte != QUOTE or at >= stop or data[at] != COLON:
                    return count, file, event_line
                for index in range(firsts[above], firsts[above + 1]) if above >= 0 else range(0):
                    first, same = key_starts[children[index]], 0
                    if key_starts[children[index] + 1] - first == length:
                        while same < length and keys[first + same] == data[start + 1 + same]:
                            same += 1
                        if same == length:
                            node = leads_to[children[index]]
                            break
                at, is_key = at + 1, False
                continue
            else:
                opens = byte in (OPEN_OBJECT, OPEN_ARRAY)
                if not opens and byte != QUOTE:
                    while at < stop and BARE[data[at]]:
                        at += 1
                if not (opens or (depth > 0 and (byte == QUOTE or BARE[byte]))) or depth + 1 == MAX_DEPTH:
                    return count, file, event_line
                kind = kinds[node] if node >= 0 else 0
                owner, record = stack[depth, 2], -1
                if byte == OPEN_ARRAY and kind & REPEATED:
                    inner = node
                else:
                    inner = node if byte == OPEN_OBJECT and not kind & VALUE else -1
                    in_array = stack[depth, 0] == CLOSE_ARRAY
                    if kind and (byte != NULL or in_array):
                        if count == len(nodes):
                            return count, file, FULL
                        record, count = count, count + 1
                        nodes[record], spans[1, record], spans[2, record] = node, start, at
                        spans[0, record] = owner if node else line
                        event_line = event_line if node else line
                        if kind & REPEATED:
                            owner = rows[node]
                            rows[node] += 1
                if opens:
                    depth += 1
                    stack[depth, 0] = CLOSE_OBJECT if byte == OPEN_OBJECT else CLOSE_ARRAY
                    stack[depth, 1], stack[depth, 2], stack[depth, 3] = inner, owner, record
            is_key, node = stack[depth, 0] == CLOSE_OBJECT, stack[depth, 1]
        if depth:
            return count, file, event_line
    return count, 0, WHOLE


@kernel
def _lines(
    data: Bytes, starts: Indices, ends: Indices, records: Indices
) -> tuple[Bytes, NDArray[np.bool_], NDArray[np.bool_]]:
    """A line for each record, after an empty one, lest a value be taken for the start of a compressed file."""
    one, size = np.uint64(1), 1 + len(records)
    for record in records:
        size += ends[record] - starts[record] if record >= 0 else 0
    lines = np.empty(size, np.uint8)
    absent, escaped = np.zeros(len(records), np.bool_), np.zeros(len(records), np.bool_)
    lines[0], filled = NEWLINE, one  # unsigned indices need no test for wrapping around
    for row, record in enumerate(records):
        if record < 0 or data[starts[record]] == NULL:
            absent[row] = True
        else:
            quoted, backslash = data[starts[record]] == QUOTE, False
            for at in range(np.uint64(starts[record] + quoted), np.uint64(ends[record] - quoted)):
                lines[filled] = SPACE if data[at] == NEWLINE else data[at]
                backslash |= data[at] == BACKSLASH
                filled += one
            escaped[row] = quoted and backslash
        lines[filled] = NEWLINE
        filled += one
    return lines[: np.int64(filled)], absent, escaped
