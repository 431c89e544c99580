"""The ranking server. Importing this package imports nothing heavy, so help text may show the defaults."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from clickrank.errors import check_extra
from clickrank.serve.options import Options

__all__ = ["Options", "serve"]


def serve(model: str | Path, *, on_ready: Callable[[str], None] = print, **options: Any) -> None:
    """Serve a model file until the process is stopped. `options` are those of `Options`; `on_ready` gets the URL."""
    chosen = Options(**options)
    check_extra("serve", "The server", "fastapi", "orjson", "prometheus_client", "uvicorn")
    from clickrank.serve.process import run

    run(Path(model), chosen, on_ready)
