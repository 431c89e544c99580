"""Numbers and lists as a reader wants them. What is unknown is never shown as a number."""

from collections.abc import Sequence

UNKNOWN = "unknown"


def ratio(value: float | None) -> str:
    """Two decimals, or two digits where that would look like 0."""
    if value is None:
        return UNKNOWN
    if 0 < value < 0.095:
        return f"{value:#.2g}" if value >= 0.001 else "<0.001"
    return f"{value:.2f}" if value < 100 else f"{value:,.0f}"


def percent(share: float | None, decimals: int = 0) -> str:
    if share is None:
        return UNKNOWN
    if 0 < share < 0.01 and not decimals:
        decimals = 1
    least = 10.0 ** -(decimals + 2)
    return f"<{least:.{decimals}%}" if 0 < share < least / 2 else f"{share:,.{decimals}%}"


def interval(low: float | None, high: float | None) -> str:
    return UNKNOWN if low is None or high is None else f"{ratio(low)} to {ratio(high)}"


def joined(parts: Sequence[str], most: int | None = None) -> str:
    """As in "a, b and c", or "a, b and 7 more"."""
    if most is not None and len(parts) > most:
        parts = [*parts[:most], f"{len(parts) - most:,} more"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
