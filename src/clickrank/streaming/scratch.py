"""Temporary files, in the folder that TMPDIR names."""

import secrets
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from clickrank.errors import InputError


class Scratch:
    """A folder that goes when nothing refers to it any more, or when the process ends."""

    def __init__(self) -> None:
        with self.writing():
            self.path = Path(tempfile.mkdtemp(prefix="clickrank-"))
        self.remove = weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

    def keep(self, frame: pl.DataFrame) -> pl.LazyFrame:
        """Move a table to disk."""
        return pl.scan_parquet(self.write(frame), glob=False, hive_partitioning=False)

    def write(self, frame: pl.DataFrame | pl.LazyFrame) -> Path:
        path = self.path / f"{secrets.token_hex(8)}.parquet"
        with self.writing():
            frame.lazy().sink_parquet(path, compression="lz4", statistics=False)
        return path

    @staticmethod
    @contextmanager
    def writing() -> Iterator[None]:
        try:
            yield
        except (OSError, pl.exceptions.ComputeError) as error:
            cause = (getattr(error, "strerror", None) or str(error)).partition("\n")[0].rstrip(".")
            raise InputError(
                f"Cannot write temporary files in {tempfile.gettempdir()}: {cause}. If the disk is full, set TMPDIR "
                "to a folder with as much room as the log takes."
            ) from error
