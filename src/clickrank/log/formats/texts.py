"""Telling what a file's text holds, and reading it if that is one table."""

import io
import re
from collections.abc import Callable, Sequence

from clickrank.errors import InputError
from clickrank.log.formats import json_tables, letor, metarank, ubi
from clickrank.log.formats.delimited import read_delimited, with_header
from clickrank.log.formats.packed import as_utf8, content
from clickrank.log.formats.source import Sheet, Source, TextFormat

StreamReader = Callable[[str, Sequence[tuple[str, bytes]], TextFormat], Source]

# A format is told from this much of the start of a file.
HEAD_BYTES = 1 << 16
# A first object with this key of its own is a row of a plain table, whatever else it has.
OWN_LIST_ID = re.compile(rb'[^{]*\{[^{}]*"list_id"\s*:')


def stream_format(data: bytes) -> StreamReader | None:
    """The reader for a stream of events, if this is one."""
    head = data[:HEAD_BYTES]
    if not json_tables.recognises(head) or OWN_LIST_ID.match(head):
        return None
    if ubi.recognises(head):
        return ubi.read_ubi
    return metarank.read_metarank if metarank.recognises(head) else None


def is_blank(data: bytes) -> bool:
    return not data[: 16 * HEAD_BYTES].strip(b",;\t|\n []")


def read_text(name: str, stream: io.BufferedReader, form: TextFormat) -> Sheet:
    return read_sheet(name, as_utf8(name, content(name, stream), form.encoding), form)


def read_sheet(name: str, data: bytes, form: TextFormat, may_lack_header: bool = False) -> Sheet:
    head = data[: 16 * HEAD_BYTES]
    if is_blank(head):
        raise InputError(f"{name} is empty.")
    if json_tables.recognises(head):
        return json_tables.read_json(name, data)
    if letor.recognises(head):
        return letor.read_letor(name, data)
    return read_delimited(name, with_header(data) if may_lack_header else data, form)
