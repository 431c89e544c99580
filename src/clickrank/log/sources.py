"""Opening files, folders, globs and data frames."""

import glob
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from clickrank.errors import InputError, check_choice
from clickrank.log.names import tidy_names
from clickrank.log.table import File, Table, reading
from clickrank.log.text_files import TextFormat, read_text
from clickrank.log.values import from_pandas, is_pandas, is_spark

PARQUET_SUFFIXES = (".parquet", ".pq")
# What counts as data in a folder. A file that is named outright may have any suffix.
FOLDER_SUFFIXES = (*PARQUET_SUFFIXES, ".csv", ".tsv", ".jsonl", ".ndjson", ".json")
FRAME = "the data frame"


def read_table(source: Any, *, encoding: str | None = None, decimal: str | None = None) -> pl.DataFrame:
    """Read any source that `read_log` takes, with all its rows and columns.

    A text file's column stays text if numbers would lose something of it, as with 007, 1.10 or a 20-digit id.
    """
    table = open_table(source, encoding, decimal, as_written=lambda _: True)
    with reading(table.name):
        return table.data.lazy().collect()


def open_table(source: Any, encoding: str | None, decimal: str | None, as_written: Callable[[str], bool]) -> Table:
    """Open a source. `as_written` marks the columns of a text file whose spelling must be kept."""
    if isinstance(source, Table):
        return source
    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    sources = source if isinstance(source, list | tuple) else [source]
    if not sources or not all(isinstance(one, str | os.PathLike) for one in sources):
        frame = _as_frame(source)
        return Table(FRAME, frame.rename(dict(zip(frame.columns, tidy_names(frame.columns, FRAME), strict=True))))
    name, found = find_files(sources)
    form = TextFormat(encoding, decimal, as_written)
    parts, files = zip(*(open_file(path, own, form) for path, own in found.items()), strict=True)
    if len(parts) == 1:
        return Table(name, parts[0], files)
    with reading(name):
        data = pl.concat([part.lazy() for part in parts], how="diagonal_relaxed")
        data.collect_schema()
        return Table(name, data if all(file.stamp for file in files) else data.collect(), files)


def find_files(sources: Sequence[str | os.PathLike[str]]) -> tuple[str, dict[Path, str]]:
    """What to call these sources together, and each of their files with what to call it."""
    paths = list(dict.fromkeys(path for one in sources for path in _expand(os.fspath(one))))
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
        if hasattr(source, "__arrow_c_stream__"):
            return pl.DataFrame(source)
    raise InputError(f"Expected a path or a Polars, pandas or Arrow table, not {type(source).__name__}.")


def _expand(source: str) -> list[Path]:
    """The files that a path, folder or glob stands for."""
    path = Path(source).expanduser()
    if path.is_dir():
        found = [file for file in sorted(path.rglob("*")) if _is_data(file.relative_to(path)) and file.is_file()]
        if not found:
            raise InputError(f"The folder {source} holds no CSV, TSV, Parquet or JSON Lines file.")
        return found
    if path.exists():
        return [path]
    matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207 (Path.glob takes no absolute pattern)
    if not matches:
        raise InputError(f"There is no file {source}.")
    return [file for match in matches for file in _expand(match)]


def _is_data(path: Path) -> bool:
    """Writers such as Spark keep their own books in files that start with a dot or an underscore."""
    hidden = any(part.startswith((".", "_")) for part in path.parts)
    return not hidden and path.name.lower().removesuffix(".gz").endswith(FOLDER_SUFFIXES)


def open_file(path: Path, name: str, form: TextFormat) -> tuple[pl.DataFrame | pl.LazyFrame, File]:
    with reading(name):
        with path.open("rb") as stream:
            is_parquet = stream.peek(4).startswith(b"PAR1") or path.suffix.lower() in PARQUET_SUFFIXES
            if not is_parquet:
                frame = read_text(name, stream, form)
                return frame, File(name, path, frame.height, frame.columns, None)
        path = path.resolve()
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=True)
        columns = scan.collect_schema().names()
        tidy = tidy_names(columns, name)
        file = File(name, path, scan.select(pl.len()).collect().item(), tidy, File.stamp_of(path))
        return scan.rename(dict(zip(columns, tidy, strict=True))), file
