"""Simulated users: the walk that they take over a list, and the exact chances that follow from it.

Arrays have a row for each list and a column for each slot. Slots past a list's end have an attraction of 0.
Each page is read afresh from its top, by those who load it. `attention` scales the chance that a slot is examined.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from clickrank.curves import CURVES, walks
from clickrank.curves.shapes import ALPHA, BETA, GAMMA, SIGMA
from clickrank.curves.walks import Floats
from clickrank.errors import InputError, check_choice, check_number

Flags = NDArray[np.bool_]

# Each kind's parameters, with defaults under which slot 20 gets 5% to 25% of the first slot's attention.
USERS: dict[str, dict[str, float]] = {
    "position": {"eta": 1.0},
    "cascade": {"alpha": 0.92, "satisfied": 0.5},
    "trust": {"eta": 1.0, "trust": 0.35},
    "row-skipping": {"alpha": 0.8, "gamma": 0.3},
    "slower-decay": {"alpha": 0.82, "beta": 1.04},
    "middle-bias": {"alpha": 0.9, "sigma": 1.0},
}
USER_PARAMETERS = {"eta": (0.0, 10.0), "satisfied": (0.0, 1.0), "trust": (0.0, 1.0)} | {
    parameter.name: parameter.valid for parameter in (ALPHA, BETA, GAMMA, SIGMA)
}


@dataclass(frozen=True)
class Visits:
    """What happened in each slot."""

    loaded: Flags
    clicked: Flags
    attracted: Flags  # Clicked for the item's sake, not merely out of trust in its rank. Only these can buy.


@dataclass(frozen=True)
class Chances:
    """The chance of each event of `Visits`."""

    loaded: Floats
    clicked: Floats
    attracted: Floats


@dataclass(frozen=True)
class User:
    """One walk covers every kind of user: a parameter that a kind lacks has the value that switches it off."""

    kind: str
    click_scale: float
    page_size: int
    next_page: float
    eta: float = 0.0
    alpha: float = 1.0
    beta: float = 1.0
    gamma: float = 0.0
    sigma: float | None = None
    satisfied: float = 0.0
    trust: float = 0.0

    @classmethod
    def of_kind(
        cls, kind: str, given: Mapping[str, float], click_scale: float, page_size: int, next_page: float
    ) -> Self:
        """A kind of user, with some of its parameters changed."""
        check_choice("users", kind, USERS)
        for name, value in given.items():
            if name not in USERS[kind]:
                raise InputError(f"{kind} users have no {name}. Their parameters are: {', '.join(USERS[kind])}.")
            check_number(name, value, *USER_PARAMETERS[name])
        return cls(kind, click_scale, page_size, next_page, **{**USERS[kind], **given})

    def visit(
        self, attraction: Floats, width: int, rng: np.random.Generator, attention: Floats | float = 1.0
    ) -> Visits:
        """Walk over each list once, slot by slot."""
        lists, slots = attraction.shape

        def happens(chance: Floats | float) -> Flags:
            return np.less(rng.random(lists), chance)

        loaded, clicked, attracted = np.zeros((3, lists, slots), dtype=bool)
        here = np.ones(lists, dtype=bool)  # Has loaded this page and is not yet satisfied.
        noticed, lure = self._noticed(slots, width) * attention, self._lure(attraction)
        onward = self.alpha
        for slot in range(slots):
            place = slot % self.page_size
            if place == 0:
                here &= happens(self.next_page if slot else 1.0)
                on_page, reading, onward = here.copy(), here.copy(), self.alpha
            elif place % width == 0:
                onward = min(onward * self.beta, 1.0)
            if place % width == 0:
                skipping = happens(self.gamma)
            examined = reading & here & ~skipping & happens(noticed[..., slot])
            interest = rng.random(lists)
            loaded[:, slot] = on_page
            attracted[:, slot] = examined & (interest < attraction[:, slot])
            clicked[:, slot] = examined & (interest < attraction[:, slot] + lure[:, slot])
            here &= ~(clicked[:, slot] & happens(self.satisfied))
            reading &= skipping | happens(onward)
        return Visits(loaded, clicked, attracted)

    def chances(self, attraction: Floats, width: int, attention: Floats | float = 1.0) -> Chances:
        """The expected value of `visit`, by formula."""
        loaded, examined = np.empty((2, *attraction.shape))
        here, satisfies = np.ones((len(attraction), 1)), self.satisfied * attraction * attention
        for start in range(0, attraction.shape[1], self.page_size):
            page = np.s_[:, start : start + self.page_size]
            ends_visit = satisfies[page]
            on_page = self._reached(ends_visit.shape[1], width) * walks.cascade(1 - ends_visit)
            loaded[page], examined[page] = here, here * on_page
            here = here * self.next_page * (1 - (on_page * ends_visit).sum(axis=1, keepdims=True))
        examined *= self._noticed(attraction.shape[1], width) * attention
        return Chances(loaded, examined * (attraction + self._lure(attraction)), examined * attraction)

    def _reached(self, slots: int, width: int) -> Floats:
        """The chance that the eye passes over each slot of a page, if no click ends the visit."""
        shape = CURVES[self.kind if self.kind in ("slower-decay", "row-skipping") else "cascade"]
        parameters = {name: getattr(self, name) for name in shape.names}
        return (1 - self.gamma) * shape.examination(np.arange(1, slots + 1), width, **parameters)

    def _noticed(self, slots: int, width: int) -> Floats:
        """The chance that a slot which the eye passes over is examined."""
        place = np.arange(slots) % self.page_size
        columns = np.ones(width) if self.sigma is None else walks.middle_factor(width, self.sigma)
        noticed: Floats = (place + 1.0) ** -self.eta * columns[place % width]
        return noticed

    def _lure(self, attraction: Floats) -> Floats:
        """The clicks that a high rank adds: it closes `trust / rank` of the gap to the best possible item."""
        rank = np.arange(attraction.shape[1]) % self.page_size + 1
        return np.where(attraction > 0, (self.click_scale - attraction) * self.trust / rank, 0.0)
