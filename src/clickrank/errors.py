"""The one exception for a user's mistake, and the checks of options that raise it."""

from collections.abc import Collection
from importlib.util import find_spec
from numbers import Integral, Real


class InputError(ValueError):
    """The input or an option cannot be used. The message says where, why and what to do."""


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not one of an option's choices."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"Unknown {option} {value!r}. Choose one of: {', '.join(choices)}.")


def check_number(name: str, value: object, low: float, high: float) -> None:
    """Refuse anything but a number from `low` to `high`."""
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")


def check_count(name: str, value: object, low: int, high: int) -> None:
    """Refuse anything but a whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")


def check_extra(extra: str, purpose: str, *modules: str) -> None:
    """Refuse to go on without the modules that an optional extra installs."""
    for module in modules:
        if find_spec(module) is None:
            raise InputError(
                f"{purpose} needs {module}, which is not installed. Install clickrank's {extra!r} extra: "
                f'in its checkout, pip install ".[{extra}]".'
            )
