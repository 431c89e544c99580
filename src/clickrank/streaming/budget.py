"""The memory that a command may use, and how many rows that buys. Costs are in bytes, and leave room for text."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from clickrank.errors import InputError
from clickrank.log.roles import option

DEFAULT, SHARE_OF_MACHINE = 4e9, 0.75
FIXED = 0.9e9  # Python, the libraries, and what their allocators hold back
LEAST = 1e6
UNITS = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}
CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")

ROW, COLUMN = 200, 10  # of a log that is read and worked on: for each row, and for each of its values
SHARDS_AT_ONCE = 2
MOST_SHARD_ROWS, MOST_PILOT_ROWS, FEWEST_ROWS = 2_000_000, 1_000_000, 5_000


@dataclass(frozen=True)
class Budget:
    total: float
    stated: bool = False

    @classmethod
    def of(cls, memory: str | float | None) -> "Budget":
        if memory is None:
            return cls(min(DEFAULT, cls.of_the_machine().total))
        found = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d+)?) *([kmgt]i?|)b?", str(memory).strip().lower())
        if not found or (total := float(found[1]) * UNITS[found[2]]) < LEAST:
            raise InputError(f"{option('memory')} takes a size of 1MB or more, such as 8GB or 500MB, not {memory!r}.")
        return cls(total, stated=True)

    @classmethod
    def of_the_machine(cls) -> "Budget":
        return cls(SHARE_OF_MACHINE * _machine_memory())

    def __str__(self) -> str:
        return in_words(self.total)

    @property
    def room(self) -> float:
        """What is left for data."""
        return max(self.total - FIXED, self.total / 4)

    def holds(self, size: float) -> bool:
        return size <= self.room

    def shard_rows(self, columns: int) -> int:
        """Shards in work take a third of the room, which leaves the rest for what is made of them."""
        return min(max(int(self.room / 3 / SHARDS_AT_ONCE / size_of(1, columns)), FEWEST_ROWS), MOST_SHARD_ROWS)

    def pilot_rows(self, columns: int) -> int:
        return min(max(int(self.room / 10 / size_of(1, columns)), FEWEST_ROWS), MOST_PILOT_ROWS)

    def refusal(self, what: str, size: float, otherwise: str) -> InputError:
        needed = min(size + FIXED, size * 4) * 1.05
        return InputError(
            f"{what} needs about {in_words(needed)} of memory, and the budget is {self}. "
            f"Raise it with {option('memory')}, or {otherwise}."
        )


def size_of(rows: float, columns: int) -> float:
    return rows * (ROW + COLUMN * columns)


def in_words(size: float) -> str:
    return f"{size / 1e9:,.1f} GB".replace(".0 ", " ") if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _machine_memory() -> float:
    """Of the machine, or of the container if that is less."""
    limits = [float("inf")]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for path in CGROUP_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)
