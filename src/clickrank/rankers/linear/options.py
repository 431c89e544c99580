"""A ranker's own options."""

from dataclasses import fields, replace
from typing import Any, TypeVar

from clickrank.errors import InputError
from clickrank.rankers.task import Settings

Options = TypeVar("Options", bound=Any)


def chosen(defaults: Options, ranker: str, settings: Settings) -> Options:
    """A dataclass of options with the user's choices put in. It checks their values itself."""
    given = dict(settings.parameters)
    if settings.learning_rate is not None:
        given["learning_rate"] = settings.learning_rate
    known = [field.name for field in fields(defaults)]
    for name in given:
        if name not in known:
            raise InputError(f"The ranker {ranker!r} has no option {name!r}. Its own are: {', '.join(known)}.")
    return replace(defaults, **given)
