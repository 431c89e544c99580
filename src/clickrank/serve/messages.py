"""What is sent to the server and back. These classes both check requests and describe them for OpenAPI."""

from typing import Annotated, Any, Literal, TypeVar

import orjson
from pydantic import BaseModel, ConfigDict, Field, SkipValidation, ValidationError

LONGEST_TEXT = 4096  # of an id or a query

Fields = dict[str, Any]
Id = Annotated[str, Field(min_length=1, max_length=LONGEST_TEXT)] | int

MOST_CLICKS = 10_000  # in a history
EXAMPLE: Fields = {
    "candidates": [{"item_id": "a", "price": 24.9, "brand": "Acme"}, {"item_id": "b", "price": 19, "brand": None}]
}


class RequestError(Exception):
    """A fault of the client's. The message begins with the field, if one is to blame."""

    def __init__(self, field: str | None, problem: str, status: int = 422) -> None:
        super().__init__(f"{field} {problem}" if field else problem)
        self.field, self.status = field, status


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class RankRequest(_Body):
    model_config = ConfigDict(json_schema_extra={"examples": [EXAMPLE]})

    candidates: list[SkipValidation[Fields | Id]] = Field(
        description="An object for each candidate, with its `item_id` and the model's features. `pinned: true` keeps "
        "it at its `position`, or else where it stands. If the server has a file of items, an id alone will do."
    )
    context: Fields | None = Field(default=None, description="Features that are the same for all candidates.")
    limit: int | None = Field(default=None, ge=1, description="The number of slots that will be shown. Default: all.")
    list_id: Id | None = Field(default=None, description="Names this one showing of this list. Default: a random one.")
    query: Annotated[str, Field(max_length=LONGEST_TEXT)] | int | None = None
    user_id: Id | None = None
    layout: Id | None = Field(default=None, description="The device or kind of page.")
    history: list[Fields] | None = Field(
        default=None,
        max_length=MOST_CLICKS,
        description="For DPIN: the user's earlier clicks, each with its `position`.",
    )
    timestamp: str | float | None = Field(
        default=None, description="For DPIN: only earlier clicks count. Default: now."
    )
    assignment: Literal["greedy", "optimal"] = Field(default="greedy", description="For DPIN: how slots are filled.")


class Feedback(_Body):
    list_id: Id = Field(description="From the response that showed the item.")
    item_id: Id
    event: Literal["click", "purchase"] = "click"
    revenue: float | None = Field(default=None, ge=0, description="Of a purchase.")


class Ranked(BaseModel):
    rank: int = Field(description="The slot to show it in, from 1.")
    index: int = Field(description="Its place among the request's candidates, from 0.")
    item_id: Id | None
    score: float


class RankResponse(BaseModel):
    list_id: Id
    model: str = Field(description="The start of the SHA-256 of the model file that answered.")
    randomized: bool = Field(description="Whether this list was shuffled.")
    ranking: list[Ranked] = Field(description="In the order to show.")
    unknown_items: list[Id] = Field(
        default=[], description="Only where the server allows ids that its file of items lacks."
    )


class Fault(BaseModel):
    error: str
    field: str | None


Body = TypeVar("Body", bound=_Body)


def parse(content: bytes, kind: type[Body]) -> Body:
    try:
        given = orjson.loads(content)
    except orjson.JSONDecodeError as error:
        missing = error.doc[error.pos : error.pos + 4].lstrip("-").startswith(("NaN", "Inf"))
        raise RequestError(
            None, f"The body is not JSON: {error}.{' Send a missing value as null.' * missing}", 400
        ) from None
    if not isinstance(given, dict):
        needed = ", ".join(name for name, field in kind.model_fields.items() if field.is_required())
        raise RequestError(None, f"The body must be a JSON object that has {needed}.")
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise _explained(kind, error.errors(include_input=False)) from None


def _explained(kind: type[_Body], faults: list[Any]) -> RequestError:
    name, *within = faults[0]["loc"]
    if faults[0]["type"] == "missing":
        return RequestError(name, "is missing.")
    if faults[0]["type"] == "extra_forbidden":
        advice = " Put features that all candidates share in context." if kind is RankRequest else ""
        return RequestError(
            name[:100], f"is no field of this request, which has: {', '.join(kind.model_fields)}.{advice}"
        )
    field = name + "".join(f"[{index}]" for index in within if isinstance(index, int))
    wanted = dict.fromkeys(fault["msg"].lower() for fault in faults[:3] if fault["loc"][0] == name)
    return RequestError(field, f"is wrong: {', or '.join(wanted)}.")


def shown(value: Any) -> str:
    """A client's value, for a message."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    return f"{orjson.dumps(value).decode():.60}"
