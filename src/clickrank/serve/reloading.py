"""Taking a new model or file of items while requests go on."""

import hashlib
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from clickrank.errors import InputError
from clickrank.model import load
from clickrank.serve.metrics import Metrics
from clickrank.serve.options import Options
from clickrank.serve.ranker import Ranker

POLL_SECONDS = 0.25
VERSION_DIGITS = 12

Stamp = tuple[int, ...] | None

logger = logging.getLogger("clickrank.serve")


class Current:
    """`ranker` is replaced in one step, and only by one that has been seen to work."""

    def __init__(self, path: Path, options: Options, metrics: Metrics) -> None:
        self._path, self._options, self._metrics = path, options, metrics
        self._watched = [path, Path(f"{path}.histories"), *([Path(options.items)] if options.items else [])]
        self._tried = self._stamps()
        self.ranker = self._load()
        self.error: str | None = None  # why the files as they now are could not be taken
        metrics.serving(self.ranker)

    @contextmanager
    def watching(self) -> Iterator[None]:
        stop = threading.Event()
        threading.Thread(target=self._watch, args=[stop], name="clickrank-reload", daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def _watch(self, stop: threading.Event) -> None:
        seen = self._tried
        while not stop.wait(POLL_SECONDS):
            before, seen = seen, self._stamps()
            if seen == before != self._tried:  # Files that are still being copied are left alone.
                self._reload(seen)

    def _reload(self, stamps: list[Stamp]) -> None:
        self._tried = stamps
        try:
            new = self._load()
        except Exception as error:  # Whatever is wrong with the new files, the old model must go on.
            self.error = str(error) if isinstance(error, InputError) else f"Cannot load {self._path}: {error!r}"
            self._metrics.reloaded(False)
            logger.error("%s Still serving model %s.", self.error, self.ranker.version)
            return
        if self._stamps() != stamps:  # What was read may be of two versions. The next turn reads it again.
            return
        if added := [name for name in new.model.features if name not in self.ranker.model.features]:
            logger.warning("Model %s needs features that the last did not: %s.", new.version, ", ".join(added))
        self.ranker, self.error = new, None
        self._metrics.reloaded(True)
        self._metrics.serving(new)
        logger.info("Now serving model %s.", new.version)

    def _load(self) -> Ranker:
        model = load(self._path)
        with self._path.open("rb") as file:
            return Ranker(model, hashlib.file_digest(file, "sha256").hexdigest()[:VERSION_DIGITS], self._options)

    def _stamps(self) -> list[Stamp]:
        return list(map(_stamp, self._watched))


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
