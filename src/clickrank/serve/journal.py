"""The impression log, and beside it the feedback: JSON Lines that `read_log` joins."""

import logging
import os
import threading
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import orjson

from clickrank.errors import InputError
from clickrank.serve.messages import Fields

SUFFIXES = (".jsonl", ".ndjson")
ROW_START = b'{"list_id":'
BLOCK = 1 << 16

logger = logging.getLogger("clickrank.serve")


def feedback_path(log: str | Path) -> Path:
    return Path(log).with_suffix(f".feedback{Path(log).suffix}")


class Journal:
    """A file that only grows, by whole lists. It is opened for each, so it may be moved away at any time."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in SUFFIXES:
            raise InputError(f"The log is written as JSON Lines, so end the name {path} in {SUFFIXES[0]}.")
        self._path, self._lock, self._failing = path, threading.Lock(), False
        try:
            self._resume()
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error

    def _resume(self) -> None:
        """Remove a last line that a crash cut short, which would spoil the next one too."""
        with self._path.open("a+b") as file:
            file.seek(0)
            if not ROW_START.startswith(file.read(len(ROW_START))):
                raise InputError(f"{self._path} exists and is not a server's log. Name a new file.")
            end = size = file.seek(0, os.SEEK_END)
            while end:
                start = file.seek(max(0, end - BLOCK))
                end = start + file.read(end - start).rfind(b"\n") + 1
                if end > start:
                    break
            if end < size:
                logger.warning("Removed an unfinished line from the end of %s.", self._path)
                file.truncate(end)

    def append(self, rows: Sequence[Fields]) -> bool:
        """Add all the rows, with the time, or none. Tell which."""
        ending = b',"timestamp":"%s"}\n' % datetime.now(UTC).isoformat(timespec="microseconds").encode()
        content = b"".join(orjson.dumps(row)[:-1] + ending for row in rows)
        with self._lock:
            try:
                with self._path.open("ab", buffering=0) as file:
                    if (written := file.write(content)) < len(content):
                        file.truncate(file.tell() - written)
                        raise OSError(0, "There is no room for it to grow")
            except OSError as error:
                if not self._failing:
                    logger.error("Cannot write %s: %s. Its rows are lost until it can be.", self._path, error.strerror)
                self._failing = True
            else:
                self._failing = False
            return not self._failing
