"""The text readers under the names that streaming and Spark import."""

import io

import polars as pl

from clickrank.log.formats import texts
from clickrank.log.formats.delimited import HEAD_BYTES, find_header
from clickrank.log.formats.packed import decoded
from clickrank.log.formats.source import TextFormat

__all__ = ["HEAD_BYTES", "TextFormat", "decoded", "find_header", "read_text"]


def read_text(name: str, stream: io.BufferedReader, form: TextFormat) -> pl.DataFrame:
    return texts.read_text(name, stream, form).frame
