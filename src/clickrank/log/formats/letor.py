"""LETOR and SVMlight lines (`2 qid:7 1:0.5 3:1 # docid = a`), and the files that LightGBM keeps beside its data."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from clickrank.errors import InputError
from clickrank.log.formats.packed import as_utf8, bare_name
from clickrank.log.formats.source import Sheet
from clickrank.log.formats.text_columns import as_numbers_if_lossless
from clickrank.log.table import Indices

LINE = re.compile(rb"[ \t]*[-+]?[\d.]+([eE][-+]?\d+)?([ \t]+(qid:[^\s#]+|\d+:[-+\w.]+)(?![^\s#]))+[ \t]*(#.*)?")
SIDE_SUFFIXES = (".query", ".group", ".position", ".weight", ".init")
# The features become a full table of float64, here 8 GiB.
MAX_CELLS, MAX_FEATURES = 1 << 30, 10_000
# Text that is split into words at once. A word takes several times its length.
BLOCK_BYTES = 1 << 24
FORM = "Write each line as LABEL qid:QUERY INDEX:VALUE ..., and if the file is cut short, export it again."


def recognises(head: bytes) -> bool:
    lines = (line for line in head.split(b"\n", 1_000) if line.strip() and not line.lstrip().startswith(b"#"))
    return bool(LINE.fullmatch(next(lines, b"")))


def read_letor(name: str, data: bytes) -> Sheet:
    """Feature 3 becomes the column f3, in which an absent value is 0."""
    lines = pl.read_lines(data, name="text", row_index_name="line", row_index_offset=1)
    parts = pl.col("text").str.splitn("#", 2).struct.rename_fields(["text", "comment"])
    lines = lines.select("line", parts.struct.unnest())
    words = pl.col("text").str.strip_chars().str.replace_all("\t", " ", literal=True)
    lines = lines.with_columns(words).filter(pl.col("text") != "")
    comment = pl.col("comment").str
    lines = lines.with_columns(
        label=pl.col("text").str.extract(r"^(\S+)").cast(pl.Float64, strict=False),
        list_id=pl.col("text").str.extract(r"^\S+ +qid:(\S+)"),
        item_id=pl.coalesce(comment.extract(r"docid\s*[=:]\s*(\S+)"), comment.extract(r"(\S+)")),
        text=pl.col("text").str.replace(r"^\S+( +qid:\S+)? *", ""),
    )
    _refuse(name, lines["line"].filter(lines["label"].is_null()), "does not start with a label")
    if lines["list_id"].count():
        _refuse(name, lines["line"].filter(lines["list_id"].is_null()), "has no qid, as other lines have")

    values = np.zeros((0, lines.height))
    first, step = 1, max(1, lines.height * BLOCK_BYTES // len(data))
    for start in range(0, lines.height, step):
        rows, indices, numbers = _cells(name, lines[start : start + step])
        if (width := int(indices.max(initial=0)) + 1) > len(values):
            if width > MAX_FEATURES or width * lines.height > MAX_CELLS:
                raise InputError(
                    f"{name} has {lines.height:,} rows and a feature numbered {width - 1:,}. The limits are "
                    f"{MAX_FEATURES:,} features and {MAX_CELLS:,} rows times features. Use fewer of either."
                )
            values = np.concatenate([values, np.zeros((width - len(values), lines.height))])
        values[indices, rows + start] = numbers
        first = min(first, int(indices.min(initial=1)))
    roles = [as_numbers_if_lossless(lines[role], True) for role in ("list_id", "item_id") if lines[role].count()]
    whole = (lines["label"] == lines["label"].floor()).all() and lines["label"].is_between(-MAX_CELLS, MAX_CELLS).all()
    roles.append(lines["label"].cast(pl.Int64) if whole else lines["label"])
    return Sheet(
        pl.DataFrame(roles + [pl.Series(f"f{at}", values[at]) for at in range(first, len(values))]), sparse=True
    )


def _cells(name: str, lines: pl.DataFrame) -> tuple[Indices, Indices, np.ndarray]:
    pair = pl.col("text").str.splitn(":", 2).struct
    cells = (
        lines.lazy()
        .select("line", pl.col("text").str.split(" "), row=pl.int_range(pl.len()))
        .explode("text")
        .filter(pl.col("text") != "")
        .select(
            "line", "row", index=pair[0].cast(pl.UInt32, strict=False), value=pair[1].cast(pl.Float64, strict=False)
        )
        .collect()
    )
    _refuse(name, cells["line"].filter(cells["index"].is_null() | cells["value"].is_null()), "has a faulty feature")
    return cells["row"].to_numpy(), cells["index"].cast(pl.Int64).to_numpy(), cells["value"].to_numpy()


def _refuse(name: str, lines: pl.Series, problem: str) -> None:
    if len(lines):
        raise InputError(f"Line {lines[0]:,} of {name} {problem}. {FORM}")


def side_file(path: Path, *suffixes: str) -> Path | None:
    names = (path.with_name(stem + suffix) for stem in (path.name, bare_name(path.name)) for suffix in suffixes)
    return next((side for side in names if side.is_file()), None)


def with_side_files(sheet: Sheet, path: Path, name: str, lists_before: int) -> Sheet:
    """Take lists from FILE.query or FILE.group, and positions from FILE.position."""
    frame, notes = sheet.frame, list(sheet.notes)
    if "list_id" not in frame.columns and (side := side_file(path, ".query", ".group")):
        sizes = _whole_numbers(side, "the number of rows in a query")
        if sizes.sum() != frame.height:
            raise InputError(
                f"The queries in {side.name} come to {sizes.sum():,} rows, but {name} has {frame.height:,}. "
                "Export the two together again."
            )
        frame = frame.with_columns(list_id=np.repeat(np.arange(len(sizes)) + lists_before + 1, sizes))
    elif "list_id" not in frame.columns and sheet.sparse:
        notes.append(f"{name} has no qid, and no {path.name}.query lies beside it, so its rows are in no lists.")
    if "position" not in frame.columns and (side := side_file(path, ".position")):
        positions = _whole_numbers(side, "a position")
        if len(positions) != frame.height:
            raise InputError(f"{side.name} has {len(positions):,} positions, but {name} has {frame.height:,} rows.")
        frame = frame.with_columns(position=positions)
        if "label" in frame.columns and "click" not in frame.columns and set(frame["label"].unique()) <= {0, 1}:
            frame = frame.rename({"label": "click"})
            notes.append(f"{side.name} gives positions and every label is 0 or 1, so the labels are taken as clicks.")
    notes += [f"{side.name} is not used." for suffix in (".weight", ".init") if (side := side_file(path, suffix))]
    return sheet._replace(frame=frame, notes=tuple(notes))


def _whole_numbers(path: Path, meaning: str) -> Indices:
    lines = as_utf8(path.name, path.read_bytes(), None).split(b"\n")
    for number, line in enumerate(lines, 1):
        if line.strip() and not re.fullmatch(rb"\d{1,9}(\.0*)?", line.strip()):
            raise InputError(f"Line {number:,} of {path.name} is not {meaning}. Write one whole number on each line.")
    return np.array([float(line) for line in lines if line.strip()]).astype(np.int64)
