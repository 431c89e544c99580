"""Telling whether a source is too large for memory, and opening one that is without reading it."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from clickrank.errors import InputError, check_choice
from clickrank.log import Reading
from clickrank.log.formats import letor
from clickrank.log.formats.delimited import find_header
from clickrank.log.formats.packed import bare_name, decoded
from clickrank.log.formats.source import TextFormat
from clickrank.log.formats.texts import read_sheet, stream_format
from clickrank.log.joins import KEYWORDS, tidy
from clickrank.log.sources import FRAME, PARQUET_SUFFIXES, find_files, open_file, open_source
from clickrank.log.table import GLIMPSE, File, Table, reading
from clickrank.progress import advance
from clickrank.streaming.budget import Budget, size_of
from clickrank.streaming.scratch import Scratch

TEXT_BYTE, PACKING = 6, 5  # bytes of memory for one of a text file, and bytes of text for a compressed one
BY_LINE = (".csv", ".tsv", ".jsonl", ".ndjson")  # these can be read a part at a time
NOT_IN_PARTS = "Joins, events, arrays and formats other than Parquet, CSV and JSON Lines cannot be read in parts."

Part = tuple[pl.LazyFrame, int, tuple[File, ...]]  # the rows, how many, and any file that must not change


@dataclass(frozen=True)
class Source:
    """Stretches of rows, in the source's order. All have the same columns, and none has been read."""

    origin: Table  # has no rows, but the columns, and the files by which a row is named
    parts: list[Part]
    scratch: Scratch

    @property
    def n_rows(self) -> int:
        return sum(height for _, height, _ in self.parts)

    def head(self) -> Table:
        first = next((data for data, height, _ in self.parts if height), self.origin.data.lazy())
        with reading(self.origin.name):
            return Table(self.origin.name, first.head(GLIMPSE).collect())


def open_large(source: Any, budget: Budget, form: TextFormat, given: Mapping[str, Any]) -> Source | None:
    """None if the source is to be read whole. `given` are the options of `read_log`."""
    if form.decimal is not None:
        check_choice("decimal", form.decimal, (".", ","))
    sources = source if isinstance(source, list | tuple) else [source]
    if sources and all(isinstance(one, str | os.PathLike) for one in sources):
        name, files = find_files(sources)
        if not all(path.is_file() for path in files):  # a pipe can be read only once
            return None
        scans = {path: open_file(path, own, form) for path, own in files.items() if is_parquet(path, own)}
        texts = {path: own for path, own in files.items() if path not in scans}
        size = sum(size_of(file.n_rows, len(file.columns)) for _, file in scans.values()) + sum(map(_text_size, texts))
    elif isinstance(source, pl.LazyFrame):
        with reading(FRAME):
            name, size = FRAME, size_of(source.select(pl.len()).collect().item(), source.collect_schema().len())
    else:  # a table that is in memory already fits, unless the user says otherwise
        shape = getattr(source, "shape", ())
        name, size = FRAME, size_of(*shape) if budget.stated and len(shape) == 2 else 0
    if budget.holds(size):
        return None

    if not any(keyword in given for keyword in KEYWORDS):
        if name is FRAME:
            large: Source | None = _open_frame(source, form)
        else:
            plain = all(_is_a_table(path, own, form) for path, own in texts.items())
            large = _open_files(name, files, scans, budget, form) if plain else None
        if large and has_a_row_for_each_item(large.head(), form, given):
            return large
    if budget.stated or not Budget.of_the_machine().holds(size):
        raise budget.refusal(f"{NOT_IN_PARTS} Read whole, {name}", size, "save it as Parquet, with a row for each item")
    return None


def has_a_row_for_each_item(head: Table, form: TextFormat, given: Mapping[str, Any]) -> bool:
    """Whether the first rows of a source are neither events nor whole lists."""
    try:
        return tidy(head, form, given, Reading(), given.get("like")) is head
    except InputError:  # these few events do not make a log
        return False


def _open_frame(source: Any, form: TextFormat) -> Source:
    scratch = Scratch()
    if isinstance(source, pl.LazyFrame):  # run once only: a join or a group-by need not give the same order twice
        with reading(FRAME):
            source = scratch.write(source)
    table = open_source(source, form).table()
    return _with_one_schema(FRAME, [(table.data.lazy(), table.n_rows, ())], (), scratch)


def _open_files(
    name: str,
    files: dict[Path, str],
    scans: dict[Path, tuple[pl.DataFrame | pl.LazyFrame, File]],
    budget: Budget,
    form: TextFormat,
) -> Source:
    scratch, described = Scratch(), []
    parts: list[Part] = []
    for done, (path, own) in enumerate(files.items()):
        if path in scans:
            data, file = scans[path]
            parts.append((data.lazy(), file.n_rows, (file,)))
        else:
            advance("Converting text files", done, len(files))
            chunks = [(scratch.keep(frame), frame.height, ()) for frame in _read_in_chunks(path, own, budget, form)]
            columns = dict.fromkeys(column for data, *_ in chunks for column in data.collect_schema())
            file = File(own, path, sum(height for _, height, _ in chunks), list(columns), None)
            parts += chunks
        described.append(file)
    return _with_one_schema(name, parts, tuple(described), scratch)


def _with_one_schema(name: str, parts: list[Part], files: tuple[File, ...], scratch: Scratch) -> Source:
    """A column that some files lack is empty there, and one whose type differs takes the widest."""
    with reading(name):
        schemas = [data.collect_schema() for data, *_ in parts]
        empty = pl.concat([schema.to_frame() for schema in schemas], how="diagonal_relaxed")

    def widened(data: pl.LazyFrame, own: pl.Schema) -> pl.LazyFrame:
        return data if own == empty.schema else pl.concat([empty.lazy(), data], how="diagonal_relaxed")

    alike = [(widened(data, own), height, its) for (data, height, its), own in zip(parts, schemas, strict=True)]
    return Source(Table(name, empty, files), alike, scratch)


def is_parquet(path: Path, name: str) -> bool:
    with reading(name), path.open("rb") as stream:
        return stream.read(4) == b"PAR1" or path.suffix.lower() in PARQUET_SUFFIXES


def _is_a_table(path: Path, name: str, form: TextFormat) -> bool:
    """Whether a text file is one table with a row on each line."""
    if not bare_name(path.name.lower()).endswith(BY_LINE):
        return False
    with reading(name), path.open("rb") as stream:
        head = next(decoded(name, stream, form.encoding))
    return stream_format(head) is None and not letor.recognises(head)


def _text_size(path: Path) -> int:
    return path.stat().st_size * TEXT_BYTE * (1 if bare_name(path.name) == path.name else PACKING)


def _read_in_chunks(path: Path, name: str, budget: Budget, form: TextFormat) -> Iterator[pl.DataFrame]:
    header, rows = None, 0
    with reading(name), path.open("rb") as stream:
        for text in _whole_lines(decoded(name, stream, form.encoding), min(budget.room / TEXT_BYTE / 4, 2**26)):
            own = f"{name} (counting from row {rows + 1:,})" if rows else name
            frame = read_sheet(own, (header or b"") + text, form).frame
            if header is None:
                lines = 0 if text.lstrip().startswith(b"{") else find_header(text).lines
                header = b"".join(line + b"\n" for line in text.split(b"\n", lines)[:lines])
            rows += frame.height
            yield frame
    if header is None:
        raise InputError(f"{name} is empty.")


def _whole_lines(pieces: Iterator[bytes], size: float) -> Iterator[bytes]:
    """Text of about this size, cut where a line ends outside quotation marks."""
    text = bytearray()
    for piece in pieces:
        text += piece
        if len(text) >= size and (end := _last_break(text)):
            yield bytes(text[:end])
            del text[:end]
    if text.strip():
        yield bytes(text)


def _last_break(text: bytearray) -> int:
    """Quotation marks count only in CSV where one opens a field. Others belong to the text, as in 55" TV."""
    end = text.rfind(b"\n") + 1
    opening = (b',"', b';"', b'\t"', b'|"', b'\n"')
    if text.lstrip()[:1] == b"{" or not (text.startswith(b'"') or any(mark in text for mark in opening)):
        return end
    inside, cut = text.count(b'"', 0, end) % 2, end
    while inside and cut:
        earlier = text.rfind(b"\n", 0, cut - 1) + 1
        inside, cut = (inside + text.count(b'"', earlier, cut)) % 2, earlier
    return cut or end
