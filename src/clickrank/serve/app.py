"""The routes."""

import asyncio
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from clickrank.serve.gate import Gate, read_body, refusal, reply
from clickrank.serve.journal import Journal, feedback_path
from clickrank.serve.messages import Fault, Feedback, RankRequest, RankResponse, RequestError, parse
from clickrank.serve.metrics import Metrics
from clickrank.serve.options import Options
from clickrank.serve.reloading import Current

# Handing a request to a thread costs more than ranking a usual one. Larger ones go there, so that others need not wait.
INLINE_BYTES = 2**19
BEARER: dict[str, Any] = {"security": [{"token": []}]}


def build(current: Current, options: Options, metrics: Metrics) -> ASGIApp:
    app = FastAPI(title="clickrank", version=version("clickrank"), summary="Ranks lists of candidates.", redoc_url=None)
    impressions = Journal(Path(options.log)) if options.log else None
    events = Journal(feedback_path(options.log)) if options.log else None
    guarded = BEARER if options.token else {}

    def answer(body: bytes) -> Response:
        request = parse(body, RankRequest)
        response, rows = current.ranker.rank(request)
        metrics.ranked(len(request.candidates), response)
        if impressions and rows and not impressions.append(rows):
            metrics.lost_rows.inc(len(rows))
        return reply(response)

    @app.post("/rank", response_model=RankResponse, **_taking(RankRequest, guarded))
    async def rank(request: Request) -> Response:
        """Put the candidates of one list in the order in which to show them."""
        body = await read_body(request, options.max_bytes)
        return answer(body) if len(body) <= INLINE_BYTES else await asyncio.to_thread(answer, body)

    @app.post("/feedback", status_code=204, **_taking(Feedback, guarded))
    async def feedback(request: Request) -> Response:
        """Record a click on an item that was shown, or its purchase."""
        if events is None:
            raise RequestError(None, "This server keeps no log. Start it with --log.", 404)
        event = parse(await read_body(request, options.max_bytes), Feedback)
        if event.revenue is not None and event.event != "purchase":
            raise RequestError("revenue", 'belongs to a purchase. Send "event": "purchase" with it.')
        if not events.append([event.model_dump() | {"list_id": str(event.list_id), "item_id": str(event.item_id)}]):
            metrics.lost_rows.inc()
            return reply({"error": "The log cannot be written. Try again later.", "field": None}, 503)
        return Response(status_code=204)

    @app.get("/health")
    async def health() -> Response:
        """200 whenever lists can be ranked. `stale` says that the latest files could not be loaded."""
        return reply({"status": "ok", "model": current.ranker.version, "stale": current.error is not None})

    @app.get("/model", openapi_extra=guarded)
    async def model() -> Response:
        """The model that is being served, the features that it needs, and why a later one was not taken."""
        ranker = current.ranker
        kinds, items = ranker.model.own_encoder.kinds, ranker.items
        described = {
            "model": ranker.version,
            "ranker": ranker.model.ranker,
            "objective": str(ranker.model.objective),
            "features": {name: kinds.get(name, "key") for name in ranker.model.features},
            "items": None if items is None else {"count": len(items), "features": items.features},
            "reload_error": current.error,
        }
        return reply(described)

    @app.get("/metrics", response_class=Response, openapi_extra=guarded)
    async def prometheus() -> Response:
        """Counts and timings, in Prometheus's text format."""
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    @app.exception_handler(RequestError)
    async def refuse(request: Request, error: RequestError) -> Response:
        return refusal(error)

    @app.exception_handler(HTTPException)
    async def misdirected(request: Request, error: HTTPException) -> Response:
        response = refusal(RequestError(None, f"{error.detail}. POST to /rank, or see /docs.", error.status_code))
        response.headers.update(error.headers or {})
        return response

    if options.token:
        app.openapi()["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return Gate(app, options.token, metrics)


def _taking(body: type[BaseModel], further: dict[str, Any]) -> dict[str, Any]:
    """Describe a body that the route reads itself, since FastAPI's own parsing would take most of the time."""
    content = {"application/json": {"schema": body.model_json_schema()}}
    return {
        "openapi_extra": {"requestBody": {"required": True, "content": content}, **further},
        "responses": {"4XX": {"model": Fault, "description": "What is wrong with the request, and in which field."}},
    }
