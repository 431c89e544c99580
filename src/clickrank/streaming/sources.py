"""Telling whether a source is too large for memory, and opening one that is without reading it."""

import io
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from clickrank.errors import InputError, check_choice
from clickrank.log.sources import FRAME, PARQUET_SUFFIXES, find_files, open_file, open_table
from clickrank.log.table import File, Table, reading
from clickrank.log.text_files import TextFormat, decoded, find_header, read_text
from clickrank.progress import advance
from clickrank.streaming.budget import Budget, size_of
from clickrank.streaming.scratch import Scratch

TEXT_BYTE, PACKING = 6, 5  # bytes of memory for one of a text file, and bytes of text for a compressed one
BY_LINE = (".csv", ".tsv", ".jsonl", ".ndjson")  # these can be read a part at a time


@dataclass(frozen=True)
class Source:
    """Stretches of rows, in the source's order. All have the same columns, and none has been read."""

    origin: Table  # has no rows, but the columns, and the files by which a row is named
    parts: list[tuple[pl.LazyFrame, int, tuple[File, ...]]]  # the rows, how many, and any file that must not change
    scratch: Scratch

    @property
    def n_rows(self) -> int:
        return sum(height for _, height, _ in self.parts)


def open_large(source: Any, budget: Budget, form: TextFormat, stated: bool) -> Source | None:
    """None if the source fits the budget. A table that is in memory already fits, unless a budget was `stated`."""
    if form.decimal is not None:
        check_choice("decimal", form.decimal, (".", ","))
    sources = source if isinstance(source, list | tuple) else [source]
    if sources and all(isinstance(one, str | os.PathLike) for one in sources):
        return _open_files(*find_files(sources), budget, form)
    if isinstance(source, pl.LazyFrame):
        with reading(FRAME):
            height, width = source.select(pl.len()).collect().item(), source.collect_schema().len()
            if budget.holds(size_of(height, width)):
                return None
            scratch = Scratch()  # run once only: a join or a group-by need not give the same order twice
            data, _ = open_file(scratch.write(source), FRAME, form)
        return _with_one_schema(FRAME, [(data.lazy(), height, ())], (), scratch)
    if not stated or len(shape := getattr(source, "shape", ())) != 2 or budget.holds(size_of(*shape)):
        return None
    return _with_one_schema(FRAME, [(open_table(source, None, None, form.as_written).data.lazy(), shape[0], ())], ())


def _open_files(name: str, files: dict[Path, str], budget: Budget, form: TextFormat) -> Source | None:
    if not all(path.is_file() for path in files):  # a pipe can be read only once
        return None
    scans = {path: open_file(path, own, form) for path, own in files.items() if is_parquet(path, own)}
    size = sum(size_of(file.n_rows, len(file.columns)) for _, file in scans.values())
    if budget.holds(size + sum(_text_size(path) for path in files if path not in scans)):
        return None
    scratch, described = Scratch(), []
    parts: list[tuple[pl.LazyFrame, int, tuple[File, ...]]] = []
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


def _with_one_schema(
    name: str,
    parts: list[tuple[pl.LazyFrame, int, tuple[File, ...]]],
    files: tuple[File, ...],
    scratch: Scratch | None = None,
) -> Source:
    """A column that some files lack is empty there, and one whose type differs takes the widest."""
    with reading(name):
        schemas = [data.collect_schema() for data, *_ in parts]
        empty = pl.concat([schema.to_frame() for schema in schemas], how="diagonal_relaxed")

    def widened(data: pl.LazyFrame, own: pl.Schema) -> pl.LazyFrame:
        return data if own == empty.schema else pl.concat([empty.lazy(), data], how="diagonal_relaxed")

    alike = [(widened(data, own), *rest) for (data, *rest), own in zip(parts, schemas, strict=True)]
    return Source(Table(name, empty, files), alike, scratch or Scratch())  # type: ignore[arg-type]


def is_parquet(path: Path, name: str) -> bool:
    with reading(name), path.open("rb") as stream:
        return stream.read(4) == b"PAR1" or path.suffix.lower() in PARQUET_SUFFIXES


def _text_size(path: Path) -> int:
    return path.stat().st_size * TEXT_BYTE * (PACKING if path.suffix.lower() in (".gz", ".xlsx") else 1)


def _read_in_chunks(path: Path, name: str, budget: Budget, form: TextFormat) -> Iterator[pl.DataFrame]:
    size = _text_size(path)
    if budget.holds(2 * size) or not path.name.lower().removesuffix(".gz").endswith(BY_LINE):
        if not budget.holds(size):
            raise budget.refusal(f"{name} cannot be read in parts, so it", size, "save it as Parquet or CSV")
        yield open_file(path, name, form)[0].lazy().collect()
        return
    header, rows = None, 0
    with reading(name), path.open("rb") as stream:
        for text in _whole_lines(decoded(name, stream, form.encoding), min(budget.room / TEXT_BYTE / 4, 2**26)):
            own = f"{name} (counting from row {rows + 1:,})" if rows else name
            frame = read_text(
                own, io.BufferedReader(io.BytesIO((header or b"") + text)), form._replace(encoding="utf-8")
            )
            if header is None:
                lines = 0 if text.lstrip().startswith(b"{") else find_header(text).lines
                header = b"".join(line + b"\n" for line in text.split(b"\n", lines)[:lines])
            rows += frame.height
            yield frame
    if not rows:
        raise InputError(f"{name} has no rows.")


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
