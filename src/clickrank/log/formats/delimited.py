"""CSV and TSV as people save them."""

import codecs
import csv
import io
import mmap
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from clickrank.errors import InputError
from clickrank.log.formats.source import Sheet, TextFormat
from clickrank.log.formats.text_columns import type_columns
from clickrank.log.names import tidy_names
from clickrank.log.values import BadValueError

SEPARATORS = ",;\t|"
# The header and the separator are looked for in this much of the start of a file.
HEAD_BYTES, HEAD_ROWS = 1 << 20, 100
TOTALS = ("total", "totals", "grand total", "sum", "合计", "总计")
NULLS = ["", "NULL", "\\N"]
NUMBERS_ONLY = re.compile(rb"[-+\d.eE]+(?P<separator>[,\t ])([-+\d.eE,\t ]|nan|NA|inf)*\n")


class Header(NamedTuple):
    separator: str
    lines: int  # up to and including the header
    names: list[str]


def read_delimited(name: str, data: bytes, form: TextFormat) -> Sheet:
    try:
        return _read(name, data, find_header(data), form)
    except csv.Error as error:
        raise InputError(f"Cannot read {name} as CSV: {error}. Look for a quotation mark left open.") from error


def read_in_place(name: str, path: Path, form: TextFormat) -> Sheet | None:
    """Read a file of plain UTF-8 without a copy of its text. None if it needs the closer look of `read_delimited`."""
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        head = data[:HEAD_BYTES]
        if b"\0" in head or head.count(b"\r") - head.count(b"\r\n") > head.endswith(b"\r"):
            return None
        try:
            head[: head.rfind(b"\n") + 1].decode()
            header = find_header(head.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n"))
            return _read(name, data, header, form, path)
        except (UnicodeError, csv.Error, InputError, pl.exceptions.PolarsError):
            return None


def with_header(data: bytes) -> bytes:
    """LightGBM's tables need no header: the label comes first, and then the features from 0."""
    if (first := NUMBERS_ONLY.match(data)) is None:
        return data
    if (separator := first["separator"]) == b" ":
        data, separator = data.replace(b" ", b","), b","
    features = [b"f%d" % at for at in range(first[0].count(first["separator"]))]
    return separator.join([b"label", *features]) + b"\n" + data


def _read(name: str, data: bytes | mmap.mmap, header: Header, form: TextFormat, path: Path | None = None) -> Sheet:
    names = tidy_names(header.names, name)
    separator = header.separator.encode()
    # Where no field opens with a quotation mark, any that there is belongs to the text, as in 55" TV.
    quoted = data.find(b'"') >= 0 and (data.find(separator + b'"') >= 0 or data.find(b'\n"') >= 0)

    def scan(floats: Sequence[int] = (), nulls: list[str] | None = NULLS) -> pl.LazyFrame:
        """Columns go by their numbers here, since Polars takes some names for patterns."""
        return pl.scan_csv(
            path or bytes(data),
            glob=False,
            has_header=False,
            separator=header.separator,
            quote_char='"' if quoted else None,
            skip_lines=header.lines,
            schema={str(at): pl.Float64 if at in floats else pl.String for at in range(len(names))},
            null_values=nulls,
            raise_if_empty=False,
            missing_columns="insert",
        )

    def no_row(floats: Sequence[int] = ()) -> pl.Expr:
        """A blank line, or the header again."""
        first = pl.first().is_null() if 0 in floats else pl.first().str.strip_chars().fill_null("") == ""
        blank = pl.all_horizontal(first, pl.nth(range(1, len(names))).is_null())
        if floats:  # the header is no number, so the scan would have failed
            return blank
        return blank | pl.all_horizontal(pl.nth(at) == cell for at, cell in enumerate(header.names) if cell)

    try:
        frame = type_columns(lambda floats: scan(floats).remove(no_row(floats)), names, form)
    except BadValueError as bad:
        raise InputError(f"{name}, row {bad.index + 1:,}: {bad}.") from None
    except pl.exceptions.PolarsError:
        if path is None:
            _check_lines(name, bytes(data), header)
        raise
    # Polars fills a short line with nulls, which would hide a file that is cut short or a lost field.
    last_line = data[data.rfind(b"\n") + 1 :]
    if quoted and last_line.count(b'"') % 2 and _count(data, b'"') % 2:
        raise InputError(f"{name} ends inside a quotation. If it is cut short, export it again.")
    if frame[names[-1]].has_nulls() and (
        last_line.strip() or _count(data, separator, quoted) < (frame.height + 1) * (len(names) - 1)
    ):
        _check_lines(name, bytes(data), header)
    if frame.height and None in (last := frame.row(-1)) and str(last[0]).strip(" :").lower() in TOTALS:
        raise InputError(f"The last row of {name} holds totals ({last[0]!r}), not an item. Remove it.")
    kept = [n for n, cell in zip(names, header.names, strict=True) if cell or frame[n].null_count() < frame.height]
    if form.used is None:
        return Sheet(frame[kept])
    written = scan(nulls=None).collect().filter(~scan().select(no_row()).collect().to_series().fill_null(False))
    written.columns = names
    return Sheet(frame[kept], written[kept])


def _count(data: bytes | mmap.mmap, byte: bytes, skip_quoted: bool = False) -> int:
    count, inside = 0, False
    for at in range(0, len(data), HEAD_BYTES):
        piece = np.frombuffer(data[at : at + HEAD_BYTES], np.uint8)
        found = piece == byte[0]
        if skip_quoted:
            quoted = np.logical_xor.accumulate(piece == ord('"')) ^ inside
            found, inside = found & ~quoted, quoted[-1]
        count += int(np.count_nonzero(found))
    return count


def header_row(rows: Sequence[Sequence[str]], width: int) -> int:
    """The header is the first row that is too full to be a title."""
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in rows]
    fullest = min(width, max(filled))
    return next(at for at, count in enumerate(filled) if count >= min(fullest, max(3, fullest / 2)))


def find_header(data: bytes) -> Header:
    """The separator splits the most lines alike."""
    head = data[:HEAD_BYTES].decode(errors="ignore")
    stream = io.StringIO(head)

    @cache
    def split(separator: str) -> list[tuple[int, list[str]]]:
        stream.seek(0)
        reader = csv.reader(stream, delimiter=separator)
        return [(reader.line_num, cells) for cells in islice(reader, HEAD_ROWS)]

    def agreement(separator: str) -> tuple[int, int]:
        widths = Counter(len(cells) for _, cells in split(separator) if len(cells) > 1)
        return max(((lines, width) for width, lines in widths.items()), default=(0, 1))

    separator = max(SEPARATORS, key=agreement)
    _, width = agreement(separator)
    lines, rows = zip(*split(separator), strict=True)
    at = header_row(rows, width)
    return Header(separator, lines[at], rows[at])


def _check_lines(name: str, data: bytes, header: Header) -> None:
    """Name the first line that has more or fewer fields than the header."""
    reader = csv.reader(io.TextIOWrapper(io.BytesIO(data), "utf-8"), delimiter=header.separator)
    for cells in reader:
        if len(cells) != len(header.names) and reader.line_num > header.lines and "".join(cells).strip():
            short = len(cells) < len(header.names)
            cause = "The file may be cut short" if short else f"A value with {header.separator!r} in it needs quotes"
            raise InputError(
                f"Line {reader.line_num:,} of {name} has {len(cells)} fields, but the header has "
                f"{len(header.names)}. {cause}: correct the line, or export the file again."
            )
