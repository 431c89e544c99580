"""Opening files, folders, globs and data frames."""

import codecs
import glob
import io
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from clickrank.errors import InputError, check_choice
from clickrank.log.formats import json_tables, letor
from clickrank.log.formats.delimited import read_in_place
from clickrank.log.formats.packed import as_utf8, bare_name, content, is_workbook
from clickrank.log.formats.source import Sheet, Source, TextFormat
from clickrank.log.formats.texts import HEAD_BYTES, is_blank, read_sheet, stream_format
from clickrank.log.formats.workbook import read_workbook
from clickrank.log.names import tidy_names
from clickrank.log.table import File, Table, reading
from clickrank.log.values import from_pandas, is_arrow, is_pandas, is_spark

PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# What counts as data in a folder. A file that is named outright may have any suffix.
FOLDER_SUFFIXES = (
    *PARQUET_SUFFIXES,
    *WORKBOOK_SUFFIXES,
    ".csv",
    ".tsv",
    ".jsonl",
    ".ndjson",
    ".json",
    ".arrow",
    ".arrows",
    ".feather",
)
# By their first bytes: Parquet, an Arrow file, and an Arrow stream.
BINARY: dict[bytes, Callable[[bytes], pl.DataFrame]] = {
    b"PAR1": pl.read_parquet,
    b"ARROW1": pl.read_ipc,
    b"\xff\xff\xff\xff": pl.read_ipc_stream,
}
FRAME = "the data frame"
LARGE_TEXT = 1 << 20


class Part(NamedTuple):
    """One file. It is `text` while it may still be part of a stream of events, and otherwise `data`."""

    file: File
    data: pl.DataFrame | pl.LazyFrame | None = None
    sheet: Sheet | None = None
    text: bytes = b""


def read_table(source: Any, *, encoding: str | None = None, decimal: str | None = None) -> pl.DataFrame:
    """Read any source that `read_log` takes, with all its rows and columns, and with nothing joined to it.

    A text file's column stays text if numbers would lose something of it, as with 007, 1.10 or a 20-digit id.
    """
    return open_source(source, TextFormat(encoding, decimal)).table().collect()


def open_source(source: Any, form: TextFormat) -> Source:
    if isinstance(source, Table):
        return Source(source.name, source)
    if form.decimal is not None:
        check_choice("decimal", form.decimal, (".", ","))
    sources = source if isinstance(source, list | tuple) else [source]
    if not sources or not all(isinstance(one, str | os.PathLike) for one in sources):
        frame = _as_frame(source)
        names = dict(zip(frame.columns, tidy_names(frame.columns, FRAME), strict=True))
        return Source(FRAME, Table(FRAME, frame.rename(names)))
    name, found = find_files(sources)
    parts = [part for path, own in found.items() if (part := _open_part(path, own, form))]
    if not parts:
        return Source(name, Table(name, pl.DataFrame()))
    readers = {reader for part in parts if (reader := stream_format(part.text))}
    if not readers:
        return _stacked(name, [part if part.data is not None else _as_table(part, form) for part in parts])
    if len(readers) > 1 or any(part.data is not None for part in parts):
        raise InputError(f"{name} mixes files of different formats. Give one format, and further tables by option.")
    return readers.pop()(name, [(part.file.name, part.text) for part in parts], form)


def open_file(path: Path, name: str, form: TextFormat) -> tuple[pl.DataFrame | pl.LazyFrame, File]:
    """The table in one file."""
    table = open_source(path, form).table()
    return table.data, (table.files[0] if table.files else File(name, path, table.n_rows, table.names, None))._replace(
        name=name
    )


def _stacked(name: str, parts: list[Part]) -> Source:
    """The files' rows as one table."""
    frames, files, lists = [], [], 0
    notes: list[str] = []
    for part in parts:
        data, file = part.data, part.file
        if part.sheet:
            sheet = letor.with_side_files(part.sheet, file.path, file.name, lists)
            data, file, lists = sheet.frame, file._replace(columns=sheet.frame.columns), lists + file.n_rows
            notes += sheet.notes
        assert data is not None
        frames.append(data)
        files.append(file)
    sheets = [part.sheet for part in parts if part.sheet]
    sparse = len(sheets) == len(parts) and all(sheet.sparse for sheet in sheets)
    texts = [sheet.written for sheet in sheets if sheet.written is not None]
    written = pl.concat(texts, how="diagonal") if len(texts) == len(parts) else None
    whole = frames[0]
    if len(frames) > 1:
        with reading(name):
            whole = pl.concat([frame.lazy() for frame in frames], how="diagonal_relaxed")
            whole = whole.with_columns(pl.col(r"^f\d+$").fill_null(0)) if sparse else whole
            whole.collect_schema()
            whole = whole if all(file.stamp for file in files) else whole.collect()
    return Source(name, Table(name, whole, tuple(files), written=written, sparse=sparse), notes=tuple(notes))


def find_files(sources: Sequence[str | os.PathLike[str]]) -> tuple[str, dict[Path, str]]:
    """What to call these sources together, and each of their files with what to call it."""
    paths = list(dict.fromkeys(path for one in sources for path in _expand(os.fspath(one))))
    named = {bare for path in paths for bare in (path, path.with_name(bare_name(path.name)))}
    paths = [path for path in paths if not (path.suffix in letor.SIDE_SUFFIXES and path.with_suffix("") in named)]
    names = [path.name for path in paths]
    names = names if len(set(names)) == len(names) else [str(path) for path in paths]
    name = str(sources[0]) if len(sources) == 1 else f"{names[0]} and the files with it"
    return names[0] if len(paths) == 1 else name, dict(zip(paths, names, strict=True))


def _as_frame(source: Any) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame):
        return source
    if is_spark(source):
        raise InputError(
            "This would collect a Spark frame on the driver. Pass it to clickrank.read_log or clickrank.rank instead."
        )
    if is_pandas(source):
        levels = [name for name in source.index.names if name is not None and name not in source.columns]
        source = source.reset_index(levels) if levels else source
        names = tidy_names([str(label) for label in source.columns], FRAME)
        return pl.DataFrame(
            [from_pandas(name, column) for name, (_, column) in zip(names, source.items(), strict=True)]
        )
    with reading(FRAME):
        if isinstance(source, pl.LazyFrame):  # once only: a join or a group-by need not give the same order twice
            return source.collect()
        if is_arrow(source):
            return pl.DataFrame(source)
    raise InputError(f"Expected a path or a Polars, pandas or Arrow table, not {type(source).__name__}.")


def _expand(source: str) -> list[Path]:
    """The files that a path, folder or glob stands for."""
    path = Path(source).expanduser()
    if path.is_dir():
        files = [file for file in sorted(path.rglob("*")) if not _is_hidden(file.relative_to(path)) and file.is_file()]
        found = [file for file in files if bare_name(file.name.lower()).endswith(FOLDER_SUFFIXES)]
        if not (found := found or list(filter(_is_letor, files))):
            raise InputError(f"The folder {source} holds no CSV, TSV, Parquet, JSON, Excel or LETOR file.")
        return found
    if path.exists() or _sheet_of(path)[1] is not None:
        return [path]
    matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207 (Path.glob takes no absolute pattern)
    if not matches:
        raise InputError(f"There is no file {source}.")
    return [file for match in matches for file in _expand(match)]


def _is_hidden(path: Path) -> bool:
    """Writers such as Spark and Excel keep their own books in files that start with a dot, an underscore or ~$."""
    return any(part.startswith((".", "_", "~$")) for part in path.parts)


def _is_letor(path: Path) -> bool:
    with reading(path.name), path.open("rb") as stream:
        return letor.recognises(stream.read(HEAD_BYTES).replace(b"\r", b""))


def _sheet_of(path: Path) -> tuple[Path, str | None]:
    """Take book.xlsx#Clicks apart."""
    match = re.fullmatch(rf"(?i)(.*(?:{'|'.join(map(re.escape, WORKBOOK_SUFFIXES))}))#(.+)", str(path))
    return (Path(match[1]), match[2]) if match and not path.exists() and Path(match[1]).is_file() else (path, None)


def _open_part(path: Path, name: str, form: TextFormat) -> Part | None:
    """None for an empty file, where that is allowed."""
    path, title = _sheet_of(path)
    file = File(name, path, 0, [], None)
    with reading(name):
        with path.open("rb") as stream:
            if is_workbook(stream):
                return _of_sheet(file, read_workbook(name, stream.read(), title, form))
            if not (stream.peek(4).startswith(b"PAR1") or path.suffix.lower() in PARQUET_SUFFIXES):
                if _is_large_and_plain(path, stream, form) and (sheet := read_in_place(name, path, form)):
                    return _of_sheet(file, sheet)
                data = content(name, stream)
                if read := next((read for magic, read in BINARY.items() if data.startswith(magic)), None):
                    frame = read(data)
                    frame.columns = tidy_names(frame.columns, name)
                    return _of_sheet(file, Sheet(frame))
                part = Part(file, text=as_utf8(name, data, form.encoding))
                del data
                if form.may_be_empty and is_blank(part.text):
                    return None
                return part if json_tables.recognises(part.text[:HEAD_BYTES]) else _as_table(part, form)
        path = path.resolve()
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=True)
        columns = scan.collect_schema().names()
        tidy = tidy_names(columns, name)
        file = File(name, path, scan.select(pl.len()).collect().item(), tidy, File.stamp_of(path))
        return Part(file, scan.rename(dict(zip(columns, tidy, strict=True))))


def _is_large_and_plain(path: Path, stream: io.BufferedReader, form: TextFormat) -> bool:
    if form.encoding or path.suffix.lower() not in (".csv", ".tsv") or path.stat().st_size < LARGE_TEXT:
        return False
    head = stream.peek(HEAD_BYTES).removeprefix(codecs.BOM_UTF8)
    return not (json_tables.recognises(head) or letor.recognises(head) or letor.side_file(path, ".query", ".group"))


def _as_table(part: Part, form: TextFormat) -> Part:
    grouped = letor.side_file(part.file.path, ".query", ".group") is not None
    with reading(part.file.name):
        return _of_sheet(part.file, read_sheet(part.file.name, part.text, form, may_lack_header=grouped))


def _of_sheet(file: File, sheet: Sheet) -> Part:
    return Part(file._replace(n_rows=sheet.frame.height, columns=sheet.frame.columns), sheet.frame, sheet)
