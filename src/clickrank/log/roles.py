"""Which column plays which role."""

from collections.abc import Collection, Mapping

from clickrank.errors import InputError
from clickrank.log.names import find_column, listing, no_such_column
from clickrank.log.table import Table

ROLES = (
    "list_id",
    "position",
    "row",
    "column",
    "click",
    "label",
    "item_id",
    "query",
    "user_id",
    "timestamp",
    "purchase",
    "revenue",
    "layout",
    "randomized",
    "pinned",
    "page",
    "bid",
)
# The values of these are names, even where they look like numbers.
ID_ROLES = ("list_id", "item_id", "query", "user_id", "layout")


def option(keyword: str) -> str:
    """Name an option for users of the library and of the command line alike."""
    return f"{keyword}= (--{keyword.replace('_', '-')})"


def named_column(table: Table, name: object, keyword: str) -> str:
    """The column that an option names."""
    if not isinstance(name, str):
        raise InputError(f"{option(keyword)} takes a column's name, not {name!r}.")
    if (column := find_column(name, table.names)) is None:
        raise InputError(no_such_column(table.subject, name, f"given as {keyword}", table.names))
    return column


def assign_roles(table: Table, named: Mapping[str, object], ignored: Collection[str]) -> dict[str, str]:
    """Give each role the column named for it, or else the unclaimed column of its own name."""
    roles = {role: named_column(table, name, role) for role, name in named.items()}
    free = [name for name in table.names if name not in roles.values() and name not in ignored]
    roles |= {role: column for role in ROLES if role not in roles and (column := find_column(role, free))}
    _settle_slot_roles(table, roles, named)
    if "label" in roles and "click" in roles and ("label" in named) != ("click" in named):
        del roles["click" if "label" in named else "label"]
    if "label" in roles and "click" not in named and not {"position", "row"} & roles.keys():
        roles.pop("click", None)
    if "click" not in roles and "label" not in roles:
        raise InputError(
            f"{table.subject} has no column 'click'. Name the column of clicks with {option('click')}, or that of "
            f"relevance grades with {option('label')}, or give a table of clicks with {option('clicks')}. "
            f"{listing(table.names)}"
        )
    if "click" in roles and not {"position", "row"} & roles.keys():
        raise InputError(
            f"{table.subject} has no column 'position'. Name the column that says where each item was shown with "
            f"{option('position')}, or a grid's with {option('row')} and {option('column')}. {listing(table.names)}"
        )
    if "click" not in roles and "list_id" not in roles and "query" in roles:
        roles["list_id"] = roles["query"]  # grades are given to a query's documents, not to one showing of them
    for role, column in roles.items():
        lacking = [file.name for file in table.files if file.n_rows and column not in file.columns]
        if lacking and column not in table.added:
            raise InputError(
                f"{lacking[0]} has no column {column!r} (the {role}), which other files of {table.name} have. "
                "Add it, or leave that file out."
            )
    return {role: roles[role] for role in ROLES if role in roles}


def _settle_slot_roles(table: Table, roles: dict[str, str], named: Collection[str]) -> None:
    """Row and column count only together, and give way to a position that was asked for or is more complete."""
    for role, partner in ("row", "column"), ("column", "row"):
        if role in named and partner not in roles:
            raise InputError(f"{option(role)} needs {option(partner)} too. For a plain list, use {option('position')}.")
    use_cells = "row" in roles and "column" in roles
    if use_cells and "position" in roles and "row" not in named and "column" not in named:
        empty = {role: table.column(roles[role]).null_count() for role in ("position", "row", "column")}
        use_cells = "position" not in named and max(empty["row"], empty["column"]) <= empty["position"]
    if not use_cells:
        roles.pop("row", None)
        roles.pop("column", None)
