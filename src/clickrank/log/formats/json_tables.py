"""JSON that holds a plain table: an object on each line, or an array of them."""

import io
import json
import re

import polars as pl

from clickrank.errors import InputError
from clickrank.log.formats.source import Sheet
from clickrank.log.names import tidy_names

# Python's json module writes these, though JSON has no such words.
NOT_FINITE = {b"NaN": b"null", b"Infinity": b'"inf"', b"-Infinity": b'"-inf"'}
STRING_OR_NOT_FINITE = re.compile(rb'"(?:[^"\\]+|\\.)*+"|NaN|-?Infinity')
# A comment above JSON is a fault in JSON, and is reported as one.
START = re.compile(rb"\s*((#|//|```).*\n\s*)*(\[\s*)?\{")


def recognises(head: bytes) -> bool:
    return bool(START.match(head))


def read_json(name: str, data: bytes) -> Sheet:
    if b"NaN" in data or b"Infinity" in data:
        data = STRING_OR_NOT_FINITE.sub(lambda match: NOT_FINITE.get(match[0], match[0]), data)
    lines = re.match(rb"\s*\[", data) is None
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
    return Sheet(frame.rename(dict(zip(frame.columns, tidy_names(frame.columns, name), strict=True))))


def _is_json_object(line: bytes) -> bool:
    try:
        return isinstance(json.loads(line), dict)
    except ValueError:
        return False
