"""What production shows: a query for each list, and an item for each of its slots."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clickrank.curves.walks import Floats
from clickrank.simulation.catalogue import popularity
from clickrank.simulation.items import Items
from clickrank.simulation.settings import Settings

Integers = NDArray[np.int64]

EMPTY = -1  # A slot past the end of its list.
BLOCK = 2_000_000  # Candidates that are ranked at once, to bound memory.


@dataclass(frozen=True)
class Served:
    """A row for each list. `item` has a column for each slot, which holds a row of the `Items` or EMPTY."""

    query: Integers
    layout: Integers
    shuffled: NDArray[np.bool_]
    visitor: Integers
    item: Integers

    def take(self, lists: NDArray[np.bool_]) -> "Served":
        """Only some of the lists."""
        return Served(*(values[lists] for values in vars(self).values()))


def in_slots(values: Floats, item: Integers) -> Floats:
    """The value of the item in each slot, and 0 in an empty one."""
    return np.where(item == EMPTY, 0.0, values[item])


def reorder(item: Integers, scores: Floats, fixed: NDArray[np.bool_]) -> Integers:
    """Sort each list by falling score, within the slots that are not fixed. Ties keep their order."""
    best_first = np.lexsort((-scores, fixed), axis=1)
    free_first = np.argsort(fixed, axis=1, kind="stable")
    moved = np.empty_like(item)
    np.put_along_axis(moved, free_first, np.take_along_axis(item, best_first, axis=1), axis=1)
    return np.where(fixed, item, moved)


def pinned_slots(settings: Settings, slots: int) -> NDArray[np.bool_]:
    """Whether each slot is pinned."""
    return np.isin(np.arange(1, slots + 1), settings.pinned)


def serve(items: Items, settings: Settings, rng: np.random.Generator) -> Served:
    """Rank the candidates of each list's query by production's score plus fresh noise, and show the top."""
    lists, (shortest, longest) = settings.lists, settings.lengths
    sizes = np.diff(items.starts)
    if settings.source is None and settings.queries is None:
        query = np.arange(lists)
    else:
        asked = rng.permutation(len(sizes))[: settings.queries]
        query = rng.choice(asked, lists, p=popularity(len(asked), settings.zipf))
    length = np.minimum(rng.integers(shortest, longest + 1, lists), sizes[query])
    layout = rng.integers(len(settings.widths), size=lists)

    # A table's rows may be in order of relevance, so chance decides each query's ties and its ads.
    owner = np.repeat(np.arange(len(sizes)), sizes)
    mixed = np.argsort(owner + rng.random(len(owner)), kind="stable")
    production = items.truth["production"].to_numpy()
    item = np.empty((lists, length.max()), dtype=np.int64)
    place = np.arange(sizes.max())
    pinned = pinned_slots(settings, len(place))
    step = max(1, BLOCK // len(place))
    for start in range(0, lists, step):
        block = slice(start, start + step)
        exists = place < sizes[query[block], None]
        candidates = mixed[np.where(exists, items.starts[query[block], None] + place, 0)]
        scores = production[candidates] + settings.noise * rng.standard_normal(candidates.shape)
        shown = place < length[block, None]
        ranked = reorder(candidates, scores, ~exists | (pinned & shown))
        item[block] = np.where(shown, ranked, EMPTY)[:, : item.shape[1]]

    shuffled = rng.random(lists) < settings.shuffled
    chosen = item[shuffled]
    item[shuffled] = reorder(chosen, rng.random(chosen.shape), (chosen == EMPTY) | pinned[: item.shape[1]])
    return Served(query, layout, shuffled, rng.integers(settings.visitors or 1, size=lists), item)
