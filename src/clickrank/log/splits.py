"""Holding out whole lists: the latest, or all those of some queries or users."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clickrank.errors import InputError, check_choice
from clickrank.log.codes import Codes
from clickrank.log.hashing import Hashes, hash_ids, seeded
from clickrank.log.log import Log
from clickrank.log.roles import option
from clickrank.log.rows import Mask

SPLITS = ("auto", "time", "user", "query", "list")
SPLIT_ROLES = {"time": "timestamp", "user": "user_id", "query": "query"}
# Queries repeat once this share of the lists has a query that another list has too.
REPEATING_SHARE = 0.2
# Fewer queries or moments than this cannot be cut near a wanted share, and one of them says little.
FEWEST_GROUPS = 5


class HeldOut(NamedTuple):
    mask: Mask  # for each list
    by: str  # "time", "user", "query" or "list"


def hold_out(log: Log, split: str = "auto", share: float = 0.2, seed: int = 0) -> HeldOut:
    """Mark about `share` of the lists, leaving at least one on each side.

    "auto" takes whole queries where they repeat, since a held-out list would otherwise share its rows with the
    training lists; else the latest lists, or random ones in a log without times.
    """
    if not 0 < share < 1:
        raise InputError(f"The share to hold out must be between 0 and 1, not {share!r}.")
    by, group, sizes = _groups(log, split, 2, seed)
    before = np.cumsum(sizes)[:-1]
    last_kept = np.abs(before - (1 - share) * log.n_lists).argmin()
    return HeldOut(group > last_kept, by)


def held_alike(other: Log, log: Log, split: HeldOut, seed: int) -> Mask:
    """The lists of another part of the log that `split` keeps out too: those as late, or of such queries or users."""
    if split.by == "list":
        return np.zeros(other.n_lists, bool)
    return np.asarray(_order(other, split.by, seed) >= _order(log, split.by, seed)[split.mask].min())


def folds(log: Log, split: str = "auto", count: int = 5, seed: int = 0) -> NDArray[np.int64]:
    """Give each list a fold from 0 to `count` - 1, none of them empty. By time, later folds hold later lists."""
    if count < 2:
        raise InputError(f"There must be at least 2 folds, not {count!r}.")
    _, group, sizes = _groups(log, split, count, seed)
    middles = np.cumsum(sizes) - sizes / 2
    cuts = np.arange(1, count)
    firsts = np.searchsorted(middles, cuts * log.n_lists / count)
    # One large query may span several folds' worth of lists: move the cuts apart until each fold has a group.
    firsts = np.maximum.accumulate(np.clip(firsts - cuts, 0, len(sizes) - count)) + cuts
    return np.searchsorted(firsts, group, side="right")


def _groups(log: Log, split: str, needed: int, seed: int) -> tuple[str, NDArray[np.int64], NDArray[np.int64]]:
    """Number the groups that must stay whole, in the order in which they are dealt out, and count their lists."""
    check_choice("split", split, SPLITS)
    by = _automatic(log, max(needed, FEWEST_GROUPS)) if split == "auto" else split
    _, group, sizes = np.unique(_order(log, by, seed), return_inverse=True, return_counts=True)
    if len(sizes) < needed:
        advice = "Use a larger log" if by == "list" else f"Choose another {option('split')}"
        raise InputError(f"Cannot split {log.name} by {by} into {needed} parts: it has only {len(sizes)}. {advice}.")
    return by, group, sizes


def _order(log: Log, by: str, seed: int) -> NDArray[np.integer]:
    """For each list, a value that its group shares. The highest are held out."""
    values = {"time": log.time, "user": log.user, "query": log.query, "list": log.key}[by]
    if values is None:
        role = SPLIT_ROLES[by]
        raise InputError(f"To split by {by}, {log.name} needs a {role}. Name its column with {option(role)}.")
    if by == "time":
        return values
    return seeded(log.key if by == "list" else id_keys(log, SPLIT_ROLES[by], values.astype(np.int32)), seed)


def _automatic(log: Log, fewest: int) -> str:
    if log.query is not None:
        sizes = np.bincount(log.query)
        if np.count_nonzero(sizes) >= fewest and sizes[sizes > 1].sum() >= REPEATING_SHARE * log.n_lists:
            return "query"
    if log.time is not None and log.n_lists:
        sizes = np.unique(log.time, return_counts=True)[1]
        if len(sizes) >= fewest and sizes.max() <= log.n_lists / 2:
            return "time"
    return "list"


def id_keys(log: Log, role: str, codes: Codes) -> Hashes:
    """Hash each list's query or user by its text, so that it falls on the same side in another day's log."""
    known = hash_ids(log.id_texts[role].drop_nulls())
    keys = log.key.copy()
    named = codes < len(known)
    keys[named] = known[codes[named]]
    return keys
