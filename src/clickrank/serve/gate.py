"""What every request passes first: who may ask, how much they may send, and the count of answers."""

import asyncio
import hmac
import re
import time
from typing import Any

import orjson
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from clickrank.serve.messages import RequestError
from clickrank.serve.metrics import Metrics
from clickrank.serve.options import is_loopback

OPEN_PATHS = ("/health", "/docs", "/openapi.json")  # They tell nothing of the model's features or of users.
PATHS = {"/rank", "/feedback", "/model", "/metrics", *OPEN_PATHS}
SECONDS_FOR_A_BODY = 30


def reply(content: Any, status: int = 200) -> Response:
    return Response(orjson.dumps(content), status, media_type="application/json")


def refusal(error: RequestError) -> Response:
    response = reply({"error": str(error), "field": error.field}, error.status)
    if error.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


class Gate:
    def __init__(self, app: ASGIApp, token: str | None, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics
        self._token = None if token is None else token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        fault = None if scope["path"] in OPEN_PATHS else self._fault(dict(scope["headers"]))
        try:
            return await (self._app if fault is None else refusal(fault))(scope, receive, noting)
        finally:
            path = scope["path"] if scope["path"] in PATHS else "other"
            self._metrics.answered(path, status, time.perf_counter() - start)

    def _fault(self, headers: dict[bytes, bytes]) -> RequestError | None:
        if self._token is not None:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() == b"bearer" and hmac.compare_digest(token.strip(), self._token):
                return None
            return RequestError("Authorization", "must be 'Bearer' and then the server's token.", 401)
        # Without a token, a proxy or a web page in the user's own browser must not open the server to others.
        host = headers.get(b"host", b"localhost")
        if not is_loopback(re.sub(r":[0-9]+$", "", host.decode("latin-1")).strip("[]")):
            return RequestError("Host", "is not this machine. To serve under another name, set a token.", 403)
        if headers.get(b"origin", b"http://" + host) != b"http://" + host:
            return RequestError("Origin", "is another site. To serve web pages, set a token.", 403)
        return None


async def read_body(request: Request, most: int) -> bytes:
    size, chunks = int(request.headers.get("content-length", 0)), []
    try:
        async with asyncio.timeout(SECONDS_FOR_A_BODY):
            if size <= most:
                size = 0
                async for chunk in request.stream():
                    if (size := size + len(chunk)) > most:
                        break
                    chunks.append(chunk)
    except (TimeoutError, ClientDisconnect):
        raise RequestError(None, f"The whole body did not arrive within {SECONDS_FOR_A_BODY} seconds.", 408) from None
    if size > most:
        raise RequestError(None, f"The body is over the limit of {most:,} bytes. Send fewer candidates.", 413)
    return b"".join(chunks)
