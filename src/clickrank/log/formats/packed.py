"""From a file to its UTF-8 text, whatever it was compressed with."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import IO, Any

import polars as pl

from clickrank.errors import InputError
from clickrank.log.roles import option

SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
STREAMS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ": lzma.open}
STREAMS |= {b"BZh%d" % level: bz2.open for level in range(1, 10)}
ZIP, ZSTANDARD, OLD_EXCEL = b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"\xd0\xcf\x11\xe0"
BYTE_ORDER_MARK, TAR_AT = codecs.BOM_UTF8, 257
# Text is held in memory whole, so a small archive must not be able to swell without end.
MAX_TEXT = 16 << 30
PIECE = 1 << 20


def bare_name(name: str) -> str:
    """A file's name without the suffix of its compression."""
    return name[: name.rindex(".")] if name.lower().endswith(SUFFIXES) else name


def is_workbook(stream: io.BufferedReader) -> bool:
    if not (start := stream.peek(4)).startswith(ZIP) or not stream.seekable():
        return start.startswith(OLD_EXCEL)
    try:
        with zipfile.ZipFile(stream) as archive:
            return any(name.startswith("xl/workbook.") or name == "content.xml" for name in archive.namelist())
    except zipfile.BadZipFile:
        return False
    finally:
        stream.seek(0)


def content(name: str, stream: io.BufferedReader) -> bytes:
    """All the bytes of a file, uncompressed."""
    with _unpacked(name, stream) as unpacked:
        if unpacked is stream and stream.seekable():  # in one piece, which saves a copy
            size = stream.seek(0, io.SEEK_END)
            stream.seek(0)
            return stream.read(size) + stream.read()
        whole = io.BytesIO()
        while piece := unpacked.read(PIECE):
            if whole.write(piece) and whole.tell() > MAX_TEXT:
                raise InputError(f"{name} holds over {MAX_TEXT >> 30} GiB of text, which is the limit. Split it.")
        return whole.getvalue()


def as_utf8(name: str, data: bytes, encoding: str | None) -> bytes:
    """What `decoded` gives, for text that is in memory."""
    if encoding is None and b"\0" not in data[:512] and b"\r" not in data and (data.isascii() or _is_utf8(data)):
        return data.removeprefix(BYTE_ORDER_MARK)
    text = io.BytesIO()
    text.writelines(decoded(name, io.BufferedReader(io.BytesIO(data)), encoding))
    return text.getvalue()


def decoded(name: str, stream: io.BufferedReader, encoding: str | None) -> Iterator[bytes]:
    """Uncompress and decode a file piece by piece. Every line ends in a line feed."""
    wrong_encoding = (
        f"{name} is not {encoding or 'UTF-8'} text. Name its encoding, such as cp1252, gb18030 or utf-16, "
        f"with {option('encoding')}, or save it as UTF-8."
    )
    if stream.peek(TAR_AT + 5)[TAR_AT : TAR_AT + 6] in (b"ustar\0", b"ustar "):
        raise InputError(f"{name} is a tar archive. Unpack it, and give the file or folder.")
    try:
        with _unpacked(name, stream) as unpacked, io.TextIOWrapper(unpacked, encoding or "utf-8") as text:
            first = text.read(PIECE).encode()
            if b"\0" in first[:4]:  # UTF-16 without a byte-order mark happens to be valid UTF-8
                raise InputError(wrong_encoding)
            yield first.removeprefix(BYTE_ORDER_MARK)
            while piece := text.read(PIECE):
                yield piece.encode()
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. Common ones are cp1252, gb18030 and utf-16.") from None
    except UnicodeError as error:
        raise InputError(wrong_encoding) from error


def _is_utf8(data: bytes) -> bool:
    decoder, view = codecs.getincrementaldecoder("utf-8")(), memoryview(data)
    try:
        for start in range(0, len(data), PIECE):
            decoder.decode(view[start : start + PIECE], final=start + PIECE >= len(data))
    except UnicodeError:
        return False
    return True


@contextmanager
def _unpacked(name: str, stream: io.BufferedReader) -> Iterator[IO[bytes]]:
    start = stream.peek(5)
    opener = next((opener for magic, opener in STREAMS.items() if start.startswith(magic)), None)
    if not (opener or start.startswith((ZIP, ZSTANDARD))):
        yield stream
        return
    try:
        if opener:
            yield opener(stream)
        elif start.startswith(ZIP):
            yield _only_member(name, zipfile.ZipFile(stream))
        else:  # Python has no reader for Zstandard before 3.14
            yield io.BytesIO(pl.read_lines(stream.read()).to_series().str.join("\n").item().encode() + b"\n")
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name} is cut short or damaged ({cause}). Copy or export it again.") from error


def _only_member(name: str, archive: zipfile.ZipFile) -> IO[bytes]:
    files = [
        file
        for file in archive.infolist()
        if not file.is_dir() and not any(part.startswith((".", "__")) for part in PurePath(file.filename).parts)
    ]
    if len(files) != 1:
        raise InputError(f"{name} is a zip archive of {len(files)} files. Unpack it, and give the file or folder.")
    try:
        return archive.open(files[0])
    except RuntimeError as error:
        raise InputError(f"{name} has a password or an unusual compression. Unpack it first.") from error
