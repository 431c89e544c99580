"""Reading CSV, TSV and JSON Lines as people save them."""

import csv
import gzip
import io
import json
import os
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import polars as pl

from clickrank.errors import InputError
from clickrank.log.names import tidy_names
from clickrank.log.roles import option
from clickrank.log.text_columns import type_columns
from clickrank.log.values import BadValueError

SEPARATORS = ",;\t|"
# The header and the separator are looked for in this much of the start of a file.
HEAD_BYTES, HEAD_ROWS = 1 << 20, 100
TOTALS = ("total", "totals", "grand total", "sum", "合计", "总计")
# Python's json module writes these, though JSON has no such words.
NOT_FINITE = {b"NaN": b"null", b"Infinity": b'"inf"', b"-Infinity": b'"-inf"'}
STRING_OR_NOT_FINITE = re.compile(rb'"(?:[^"\\]+|\\.)*+"|NaN|-?Infinity')


class TextFormat(NamedTuple):
    encoding: str | None
    decimal: str | None
    as_written: Callable[[str], bool]  # marks ids and categories, whose spelling matters: 1.10 is not 1.1


class Header(NamedTuple):
    separator: str
    lines: int  # up to and including the header
    names: list[str]


def read_text(name: str, stream: io.BufferedReader, form: TextFormat) -> pl.DataFrame:
    data = _as_utf8(name, stream, form.encoding)
    start = data[:HEAD_BYTES].lstrip()
    if not start.strip(b",;\t|\n "):
        raise InputError(f"{name} is empty.")
    if start.startswith(b"{") or start[1:].lstrip().startswith(b"{"):
        return _read_json(name, data, lines=start.startswith(b"{"))
    try:
        return _read_csv(name, data, form)
    except csv.Error as error:
        raise InputError(f"Cannot read {name} as CSV: {error}. Look for a quotation mark left open.") from error


def _as_utf8(name: str, stream: io.BufferedReader, encoding: str | None) -> bytes:
    if encoding is None and stream.seekable() and _is_plain(stream.peek(4)):
        if _is_plain(data := stream.read(os.fstat(stream.fileno()).st_size)) and not stream.peek(1):
            return data
        del data
        stream.seek(0)
    utf8 = io.BytesIO()
    utf8.writelines(decoded(name, stream, encoding))
    return utf8.getvalue()


def _is_plain(data: bytes) -> bool:
    """Whether decoding would change nothing and find no fault."""
    return data.isascii() and b"\r" not in data and b"\0" not in data[:4] and not data.startswith(b"PK")


def decoded(name: str, stream: io.BufferedReader, encoding: str | None) -> Iterator[bytes]:
    """Unzip and decode a file piece by piece, so that it is held only once. Every line ends in a line feed."""
    start = stream.peek(4)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{name} is a spreadsheet or a zip archive. Save or unpack it as CSV or Parquet.")
    packed = gzip.GzipFile(fileobj=stream) if start.startswith(b"\x1f\x8b") else stream
    wrong_encoding = (
        f"{name} is not {encoding or 'UTF-8'} text. Name its encoding, such as cp1252, gb18030 or utf-16, "
        f"with {option('encoding')}, or save it as UTF-8."
    )
    try:
        with io.TextIOWrapper(packed, encoding or "utf-8") as text:
            first = text.read(HEAD_BYTES).encode()
            if b"\0" in first[:4]:  # UTF-16 without a byte-order mark happens to be valid UTF-8
                raise InputError(wrong_encoding)
            yield first.removeprefix(b"\xef\xbb\xbf")
            while piece := text.read(HEAD_BYTES):
                yield piece.encode()
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{name} is cut short or damaged ({error}). Copy or export it again.") from error
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. Common ones are cp1252, gb18030 and utf-16.") from None
    except UnicodeError as error:
        raise InputError(wrong_encoding) from error


def _read_json(name: str, data: bytes, lines: bool) -> pl.DataFrame:
    if b"NaN" in data or b"Infinity" in data:
        data = STRING_OR_NOT_FINITE.sub(lambda match: NOT_FINITE.get(match[0], match[0]), data)
    try:
        frame = (pl.read_ndjson if lines else pl.read_json)(data, infer_schema_length=None)
    except pl.exceptions.PolarsError:
        for number, line in enumerate(io.BytesIO(data) if lines else (), 1):
            if line.strip() and not _is_json_object(line):
                raise InputError(
                    f"Line {number:,} of {name} is not one whole JSON object. If the file is cut short, export it "
                    "again; otherwise write one object on each line."
                ) from None
        raise
    return frame.rename(dict(zip(frame.columns, tidy_names(frame.columns, name), strict=True)))


def _is_json_object(line: bytes) -> bool:
    try:
        return isinstance(json.loads(line), dict)
    except ValueError:
        return False


def _read_csv(name: str, data: bytes, form: TextFormat) -> pl.DataFrame:
    header = find_header(data)
    names = tidy_names(header.names, name)
    separator = header.separator.encode()
    # Where no field opens with a quotation mark, any that there is belongs to the text, as in 55" TV.
    quoted = b'"' in data and (separator + b'"' in data or b'\n"' in data)
    text = pl.scan_csv(
        data,
        has_header=False,
        separator=header.separator,
        quote_char='"' if quoted else None,
        skip_lines=header.lines,
        schema=dict.fromkeys(names, pl.String),
        null_values=["", "NULL", "\\N"],
        raise_if_empty=False,
        missing_columns="insert",
    )
    blank = pl.all_horizontal(pl.all().is_null()) | (
        (pl.first().str.strip_chars() == "") & pl.all_horizontal(True, pl.nth(range(1, len(names))).is_null())
    )
    header_again = pl.all_horizontal(pl.nth(at) == cell for at, cell in enumerate(header.names) if cell)
    try:
        frame = type_columns(text.remove(blank | header_again), form.decimal, form.as_written)
    except BadValueError as bad:
        raise InputError(f"{name}, row {bad.index + 1:,}: {bad}.") from None
    except pl.exceptions.PolarsError:
        _check_lines(name, data, header)
        raise
    # Polars fills a short line with nulls, which would hide a file that is cut short or a lost field.
    last_line = data[data.rfind(b"\n") + 1 :]
    if quoted and last_line.count(b'"') % 2 and data.count(b'"') % 2:
        raise InputError(f"{name} ends inside a quotation. If it is cut short, export it again.")
    separators = (frame.height + 1) * (len(names) - 1)
    if frame[names[-1]].has_nulls() and (last_line.strip() or data.count(separator) < separators):
        _check_lines(name, data, header)
    if frame.height and None in (last := frame.row(-1)) and str(last[0]).strip(" :").lower() in TOTALS:
        raise InputError(f"The last row of {name} holds totals ({last[0]!r}), not an item. Remove it.")
    return frame.drop(n for n, cell in zip(names, header.names, strict=True) if not cell and not frame[n].count())


def find_header(data: bytes) -> Header:
    """The separator splits the most lines alike. The header is the first line that is too full to be a title."""
    head = data[:HEAD_BYTES].decode(errors="ignore")

    def split(separator: str) -> list[tuple[int, list[str]]]:
        reader = csv.reader(io.StringIO(head), delimiter=separator)
        return [(reader.line_num, cells) for cells in islice(reader, HEAD_ROWS)]

    def agreement(separator: str) -> tuple[int, int]:
        widths = Counter(len(cells) for _, cells in split(separator) if len(cells) > 1)
        return max(((lines, width) for width, lines in widths.items()), default=(0, 1))

    separator = max(SEPARATORS, key=agreement)
    _, width = agreement(separator)
    rows = [(line, cells, sum(bool(cell.strip()) for cell in cells)) for line, cells in split(separator)]
    fullest = min(width, max(filled for *_, filled in rows))
    line, cells = next((line, cells) for line, cells, filled in rows if filled >= min(fullest, max(3, fullest / 2)))
    return Header(separator, line, cells)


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
