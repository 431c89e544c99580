"""Starting and stopping the server."""

import gc
import os
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn

from clickrank.errors import InputError
from clickrank.serve.app import build
from clickrank.serve.metrics import Metrics
from clickrank.serve.options import Options
from clickrank.serve.reloading import Current

BACKLOG = 2048
# Longer than the idle time of common proxies and clients, so that it is they who close a connection.
KEEP_ALIVE_SECONDS = 75
SECONDS_TO_FINISH = 10


def run(path: Path, options: Options, on_ready: Callable[[str], None]) -> None:
    """The port opens only once the model has scored a list, so whatever can connect can be answered."""
    metrics = Metrics()
    current = Current(path, options, metrics)
    config = uvicorn.Config(
        build(current, options, metrics),
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        lifespan="off",
        ws="none",
        backlog=BACKLOG,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=SECONDS_TO_FINISH,
    )
    config.load()
    # Otherwise each full collection walks all the libraries' objects, and holds up requests for tens of milliseconds.
    gc.collect()
    gc.freeze()
    with _listen(options.host, options.port) as listener, current.watching():
        host = f"[{options.host}]" if ":" in options.host else options.host
        on_ready(f"http://{host}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "No such host"
        raise InputError(f"Cannot listen on {host}, port {port}: {reason}. Choose another host= or port=.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
