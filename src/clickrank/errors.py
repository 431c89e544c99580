"""The one exception for a user's mistake."""

from collections.abc import Collection


class InputError(ValueError):
    """The input or an option cannot be used. The message says where, why and what to do."""


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not one of an option's choices."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"Unknown {option} {value!r}. Choose one of: {', '.join(choices)}.")
