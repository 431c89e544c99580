"""Finding a column by name."""

import difflib
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from clickrank.errors import InputError

# A message lists this many columns, which is about three lines.
LISTED = 25
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key|idx|index))$|[a-z]I[dD]$")


def find_column(name: str, columns: Sequence[str]) -> str | None:
    """The column of exactly this name, else the only one that differs from it in letter case or spacing."""
    if name in columns:
        return name
    alike = [column for column in columns if _plain(column) == _plain(name)]
    return alike[0] if len(alike) == 1 else None


def no_such_column(where: str, name: str, purpose: str, columns: Sequence[str]) -> str:
    """Say that a column is missing, and what is there instead."""
    close = difflib.get_close_matches(name, columns, n=1, cutoff=0.75)
    hint = f"Did you mean {close[0]!r}?" if close else listing(columns)
    return f"{where} has no column {name!r} ({purpose}). {hint}"


def listing(columns: Sequence[str]) -> str:
    more = f" and {len(columns) - LISTED} more" if len(columns) > LISTED else ""
    return f"Its columns are: {', '.join(columns[:LISTED]) or 'none'}{more}."


@lru_cache(maxsize=1 << 14)
def _plain(name: str) -> str:
    return "_".join(name.casefold().split())


def literal(name: str) -> str:
    """A name that Polars will not take for a pattern, as it does ^x$ and *. Stripping it gives the name back."""
    return f" {name}" if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def unclaimed(name: str, taken: Sequence[str], prefix: str) -> str:
    """A name, with a prefix if it is taken in any letter case."""
    while any(_plain(name) == _plain(other) for other in taken):
        name = prefix + name
    return name


def is_unnamed(name: str) -> bool:
    """Tell the names that readers and writers give to a data frame's index."""
    return re.fullmatch(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__|\.\.\.\d+", name) is not None


def tidy_names(names: Sequence[str], source: str) -> list[str]:
    """Trim column names, and name the nameless as pandas does."""
    tidy = [name.strip() or f"Unnamed: {at}" for at, name in enumerate(names)]
    if twice := [name for name, count in Counter(tidy).items() if count > 1]:
        raise InputError(
            f"Two columns of {source} are named {twice[0]!r}. Rename or remove one, or add a header if there is none."
        )
    return tidy
