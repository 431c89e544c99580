"""The account of how a log was read."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, SupportsInt


@dataclass
class Reading:
    """What each column was taken for and what was left out. `read_log(new, like=reading)` reads another log so."""

    roles: dict[str, str] = field(default_factory=dict)  # role: column
    options: dict[str, Any] = field(default_factory=dict)  # the keywords of read_log that describe this kind of log
    features: dict[str, str] = field(default_factory=dict)  # column: "numeric", "categorical" or "list"
    left_out: dict[str, str] = field(default_factory=dict)  # column: reason
    dropped: dict[str, int] = field(default_factory=dict)  # reason: rows
    dropped_events: dict[str, int] = field(default_factory=dict)  # reason: clicks, purchases and other events
    notes: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)  # rows_read, rows, lists, and clicks etc. where they apply
    numbering: dict[str, int] = field(default_factory=dict)  # what was found of the slots: shifts, widths, page sizes

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Reading":
        return cls(**data)

    def drop_events(self, reason: str, count: int) -> None:
        if count:
            self.dropped_events[reason] = self.dropped_events.get(reason, 0) + count

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)


def counted(count: SupportsInt, noun: str) -> str:
    return f"{int(count):,} {noun}{'' if count == 1 else 's'}"
