"""Which of a request's fields is which of the model's columns."""

from functools import lru_cache

from clickrank.log.names import find_column
from clickrank.model import Model
from clickrank.model.ranking import role_column
from clickrank.serve.messages import Fields, RequestError

SHARED_ROLES = ("query", "user_id", "layout", "timestamp")
OWN_ROLES = ("item_id", "pinned", "position", "bid")
MOST_UNKNOWN = 1000  # names that a request has besides the model's
LONGEST_NAME = 500


class Names:
    """A feature answers to its name in any letter case. A role answers to its own and to its column's in training."""

    def __init__(self, model: Model) -> None:
        reading = model.reading
        self.features = model.features
        # Where a role's name is taken by another column, the role gets one that no client would send.
        free = {role: role_column([role], reading, role) for role in (*SHARED_ROLES, *OWN_ROLES)}
        self.roles = {role: reading.roles.get(role) or own or f"\0{role}" for role, own in free.items()}
        self._exact = {*self.features, *self.roles.values()}
        self._columns = {role: self.roles[role] for role, own in free.items() if own} | {"id": self.roles["item_id"]}
        self._columns |= {name: name for name in self._exact}
        self._column = lru_cache(4 * MOST_UNKNOWN)(self._find)

    def _find(self, name: str) -> str | None:
        return self._columns.get(find_column(name, list(self._columns)) or "")

    def tidy(self, rows: list[Fields], field: str) -> tuple[list[Fields], set[str]]:
        """The rows under the model's own names, and which of those names any of them has."""
        names: set[str] = set().union(*rows)
        if len(others := names - self._exact) > MOST_UNKNOWN:
            raise RequestError(field, f"has over {MOST_UNKNOWN:,} fields that the model does not use. Leave them out.")
        renamed = {name: column for name in others if len(name) < LONGEST_NAME and (column := self._column(name))}
        if renamed:
            # `id` comes first, so that `item_id` wins over it, as the model's own name does over both.
            pairs = sorted(renamed.items(), key=lambda pair: (pair[0].lower() != "id", pair[0]))
            rows = [{column: row[name] for name, column in pairs if name in row} | row for row in rows]
        return rows, (names - others).union(renamed.values())
