"""Every option of a simulation, with its default and its checks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

from clickrank.errors import InputError, check_choice, check_count, check_number
from clickrank.simulation.relevance import RELEVANCE
from clickrank.simulation.users import USER_PARAMETERS, User

MAX_ROWS = 200_000_000  # A simulation is held in memory; this is about 8 GB before any feature.
MAX_VALUES = 2_000_000_000  # 8 GB of float32 features.
MAX_LENGTH = 10_000

_COUNTS = {
    "lists": (1, MAX_ROWS),
    "seed": (0, 2**64),
    "features": (1, 10_000),
    "categorical": (0, 1_000),
    "candidates": (1, 100_000),
    "queries": (1, MAX_ROWS),
    "page_size": (1, MAX_LENGTH),
    "visitors": (1, MAX_ROWS),
}
_AMOUNTS = {
    "missing": (0, 0.95),
    "hidden": (0, 0.95),
    "skill": (0, 1),
    "trained_on": (0, 1),
    "noise": (0, 100),
    "zipf": (0, 10),
    "shuffled": (0, 1),
    "click_scale": (1e-6, 1),
    "purchase_rate": (1e-6, 0.99),
    "next_page": (0, 1),
    "days": (1e-3, 36_500),
    "habits": (0, 1),
    "tastes": (0, 1),
}
_NEEDS = {"next_page": "page_size", "purchase_rate": "purchases", "habits": "visitors", "tastes": "visitors"}
_CATALOGUE_ONLY = ("features", "categorical", "missing", "relevance", "candidates", "skill")


@dataclass(frozen=True)
class Settings:
    """The keywords of `simulate`, whose docstring explains them."""

    lists: int = 10_000
    seed: int = 0
    length: int | Sequence[int] = 20
    source: Any = None
    features: int = 20
    categorical: int | None = None
    missing: float = 0.0
    relevance: str = "smooth"
    candidates: int | None = None
    queries: int | None = None
    zipf: float = 0.0
    skill: float = 0.6
    trained_on: float = 0.03
    hidden: float = 0.0
    noise: float = 0.3
    shuffled: float = 0.0
    pinned: Sequence[int] = ()
    grid: int | Mapping[str, int] | None = None
    page_size: int | None = None
    next_page: float = 0.3
    users: str = "position"
    eta: float | None = None
    alpha: float | None = None
    beta: float | None = None
    gamma: float | None = None
    sigma: float | None = None
    satisfied: float | None = None
    trust: float | None = None
    click_scale: float = 0.6
    purchases: bool = False
    purchase_rate: float = 0.15
    visitors: int | None = None
    habits: float = 0.0
    tastes: float = 0.0
    days: float | None = None
    only_clicked: bool = False

    @classmethod
    def from_options(cls, **options: Any) -> Self:
        """Settings from keywords, of which None stands for the default."""
        for name in options:
            check_choice("simulation option", name, [field.name for field in fields(cls)])
        return cls(**{name: value for name, value in options.items() if value is not None})

    def __post_init__(self) -> None:
        for name, (low, high) in _COUNTS.items():
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), low, high)
        for name, (least, most) in _AMOUNTS.items():
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), least, most)
        for name in ("purchases", "only_clicked"):
            if getattr(self, name) not in (True, False):
                raise InputError(f"{name} must be True or False, not {getattr(self, name)!r}.")
        for name, switch in _NEEDS.items():
            if getattr(self, name) != getattr(Settings, name) and not getattr(self, switch):
                raise InputError(f"{name} has no effect without {switch}. Give that too.")
        check_choice("relevance", self.relevance, RELEVANCE)
        self._check_page()
        self._check_items()
        self.user()  # Checks the user's parameters.

    @property
    def lengths(self) -> tuple[int, int]:
        """The shortest and the longest list."""
        ends = self.length if isinstance(self.length, Sequence) else (self.length,)
        return ends[0], ends[-1]

    @property
    def widths(self) -> dict[str, int]:
        """The columns of each layout, by name in sorted order."""
        if isinstance(self.grid, Mapping):
            return dict(sorted(self.grid.items()))
        return {"all": 1 if self.grid is None else self.grid}

    @property
    def candidates_per_query(self) -> int:
        """By default, just enough to fill the longest list."""
        return self.candidates or self.lengths[1]

    def user(self) -> User:
        """The user whom these settings describe."""
        given = {name: getattr(self, name) for name in USER_PARAMETERS if getattr(self, name) is not None}
        return User.of_kind(self.users, given, self.click_scale, self.page_size or MAX_LENGTH, self.next_page)

    def check_size(self, rows: int, features: int) -> None:
        """Refuse a table that would not fit in memory."""
        if rows > MAX_ROWS or rows * features > MAX_VALUES:
            raise InputError(
                f"That is {rows:,} rows of {features:,} features; a simulation holds at most {MAX_ROWS:,} rows and "
                f"{MAX_VALUES:,} values. Ask for fewer lists, queries, candidates or features."
            )

    def _check_page(self) -> None:
        if isinstance(self.length, Sequence) and len(self.length) != 2 and not isinstance(self.length, range):
            raise InputError(f"length must be a number or a pair (shortest, longest), not {self.length!r}.")
        if isinstance(self.length, range) and (not self.length or self.length.step != 1):
            raise InputError(f"length must be a range with a step of 1 that is not empty, not {self.length!r}.")
        shortest, longest = self.lengths
        check_count("length", shortest, 1, MAX_LENGTH)
        check_count("the longest length", longest, shortest, MAX_LENGTH)
        if isinstance(self.grid, Mapping) and not (self.grid and all(isinstance(name, str) for name in self.grid)):
            raise InputError("grid must be a width, or a width for each named layout, as in {'desktop': 4}.")
        for width in self.widths.values():
            check_count("A grid's width", width, 1, MAX_LENGTH)
            if self.page_size and self.page_size % width:
                raise InputError(f"page_size={self.page_size} does not fill whole rows of {width}. Use a multiple.")
        if not isinstance(self.pinned, Sequence):
            raise InputError(f"pinned must be a sequence of positions, as in (1, 5), not {self.pinned!r}.")
        for position in self.pinned:
            check_count("A pinned position", position, 1, longest)

    def _check_items(self) -> None:
        if self.source is not None:
            for name in _CATALOGUE_ONLY:
                if getattr(self, name) != getattr(Settings, name):
                    raise InputError(f"{name} describes the built-in catalogue. Leave it out when source is given.")
        elif self.trained_on != Settings.trained_on:
            raise InputError("trained_on needs a source. For the built-in catalogue, set skill instead.")
        elif self.candidates_per_query < self.lengths[1]:
            raise InputError(f"candidates={self.candidates} cannot fill a list of {self.lengths[1]}. Lower length.")
        elif self.zipf and self.queries is None:
            raise InputError("zipf needs queries that repeat. Give queries, the number of distinct ones.")
