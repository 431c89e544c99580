"""The files that a command writes: checked before the long work, and written whole or not at all."""

import glob
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from clickrank.errors import InputError
from clickrank.files import replacing

if TYPE_CHECKING:
    import polars as pl

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".jsonl", ".ndjson")
TABLE_HELP = "CSV, TSV, Parquet or JSON Lines, by its suffix."


def output_option(metavar: str, text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option("--output", "-o", metavar=metavar, help=text)
    return option


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[str | Path | None] = ()) -> None:
    """Refuse an output, given under its flag, that cannot be written or that would replace an input or another."""
    paths = {flag: path for flag, path in outputs.items() if path is not None}
    sources = [file for source in inputs if source is not None for file in _files(source)]
    for flag, path in paths.items():
        _check_writable(path)
        if any(_same(path, source) for source in sources):
            raise InputError(f"{flag} {path} is one of this command's inputs, which would be lost. Use another name.")
    for first, second in combinations(paths, 2):
        if _same(paths[first], paths[second]):
            raise InputError(f"{first} and {second} are both {paths[second]}. Give each its own file.")


def check_table_name(path: Path | None) -> None:
    if path is not None and path.suffix.lower() not in TABLE_SUFFIXES:
        raise InputError(f"Cannot tell what format {path} should have. End its name in {', '.join(TABLE_SUFFIXES)}.")


def write_table(table: "pl.DataFrame | pl.LazyFrame", path: Path) -> None:
    import polars as pl

    suffix, table = path.suffix.lower(), table.lazy()
    if suffix != ".parquet":
        _check_fits_text(table, path, flat=suffix in (".csv", ".tsv"))
    with replacing(path) as scratch, scratch.open("wb") as file:
        try:
            if suffix == ".parquet":
                table.sink_parquet(file)
            elif suffix in (".csv", ".tsv"):
                table.sink_csv(file, separator="," if suffix == ".csv" else "\t")
            else:
                table.sink_ndjson(file)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"Cannot write {path}: {str(error).splitlines()[0].rstrip('.')}.") from error


def _check_fits_text(table: "pl.LazyFrame", path: Path, flat: bool) -> None:
    import polars as pl

    for at, (name, kind) in enumerate(table.collect_schema().items()):
        if not flat and kind.is_float() and table.select(pl.nth(at).is_infinite().any()).collect().item():
            raise InputError(f"JSON cannot hold the infinite values of column {name!r}. Write CSV or Parquet instead.")
        if kind == pl.Binary or (flat and (kind.is_nested() or kind == pl.Duration)):
            raise InputError(f"{path} cannot hold column {name!r}, of type {kind}. Write a .parquet file instead.")


def _check_writable(path: Path) -> None:
    try:
        if path.exists() and not path.is_file():
            kind = "a folder" if path.is_dir() else "not an ordinary file"
            raise InputError(f"Cannot write {path}: it is {kind}. Give the name of a file.")
        if not (folder := path.resolve().parent).is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {path.parent}. Create it first.")
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def _files(source: str | Path) -> Iterator[Path]:
    """The files that an input stands for: itself, a glob's matches, or the tables in a folder."""
    pattern = str(Path(source).expanduser())
    for path in map(Path, {pattern, *glob.glob(pattern, recursive=True)}):  # noqa: PTH207 (the pattern may be absolute)
        yield path
        if path.is_dir():
            suffixes = {*TABLE_SUFFIXES, ".pq", ".json"}
            yield from (file for file in path.rglob("*") if suffixes.intersection(map(str.lower, file.suffixes)))


def _same(first: Path, second: Path) -> bool:
    return first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()
