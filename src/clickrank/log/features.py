"""Choosing the features: every column without a role, less those that would leak or could not help."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from clickrank.errors import InputError
from clickrank.log import kinds
from clickrank.log.assemble import with_features
from clickrank.log.codes import exact_ids
from clickrank.log.columns import only, varies_within_lists
from clickrank.log.distinct import distinct_values
from clickrank.log.encoder import Encoder, Floats
from clickrank.log.feedback_leaks import FEWEST_EVENTS, feedback_leak
from clickrank.log.log import Log
from clickrank.log.members import derived_names, holds_lists, is_list, other_name
from clickrank.log.roles import ID_ROLES, option
from clickrank.log.sample import first_look, second_look
from clickrank.log.slot_leaks import SlotCheck
from clickrank.log.tallies import may_be_tally, tally_leak
from clickrank.log.values import is_text

# Parts of a column's name that suggest a role which nobody gave it.
ROLE_HINTS = {"randomized": ("random", "shuffl"), "pinned": ("pinned", "sponsored", "is_ad")}
EMPTY, CONSTANT = "is empty", "has the same value in every row"
JUDGED_MEMBERS = 4


def choose_features(
    log: Log, asked: Sequence[str] | None, ignored: Collection[str], categorical: Collection[str]
) -> Log:
    """Give a log the features that were asked for, or else all that are safe, and record the choice."""
    table, reading = log.features.table, log.reading
    spare = [name for name in table.names if name not in reading.roles.values()]
    reading.left_out |= {name: "was ignored on request" for name in spare if name in ignored}
    names = [name for name in (spare if asked is None else asked) if name not in ignored]
    reading.left_out |= {n: "is not among the features asked for" for n in spare if n not in (*names, *ignored)}

    categorical = [*categorical, *(reading.roles[role] for role in ID_ROLES if role in reading.roles)]
    encoder = _encoder(log, names, categorical, screen=asked is None)
    if asked is None and encoder.names:
        log = replace(log, features=replace(log.features, encoder=encoder))
        # Without lists, the sample is drawn by each row's place in the canonical order, so that comes first.
        encoder = _without(encoder, _leaks(log if log.has_lists else with_features(log, encoder)), reading.left_out)
    reading.features = encoder.kinds
    reading.left_out = {name: reading.left_out[name] for name in table.names if name in reading.left_out}
    return with_features(log, encoder)


def _without(encoder: Encoder, reasons: dict[str, str], left_out: dict[str, str]) -> Encoder:
    """Leave out these features. A column of lists goes whole if any part of it leaks, or if no part of it varies."""
    kept = only(encoder, [name for name in encoder.names if name not in reasons])
    for name, reason in reasons.items():
        source = encoder.source_of[name]
        if source not in kept.sources or reason not in (EMPTY, CONSTANT):
            left_out.setdefault(source, reason)
    return only(kept, [name for name, source in kept.source_of.items() if source not in left_out])


def _encoder(log: Log, names: Sequence[str], categorical: Collection[str], screen: bool) -> Encoder:
    """Find each column's kind. With `screen`, leave out those of no use instead of refusing or keeping them."""
    table, reading = log.features.table, log.reading
    kept: list[str] = []
    categories: dict[str, tuple[str, ...]] = {}
    lists = {}
    for name in names:
        glimpse = table.glimpse(name, log.source_row)
        reason = kinds.unusable(glimpse)
        if reason and not screen:
            raise InputError(f"Column {name!r} of {table.name} {reason}. Take it out of {option('features')}.")
        judged = screen and name not in categorical
        reason = reason or (kinds.unwanted(glimpse) if judged else None)
        derived = [name]
        if not reason and (is_list(glimpse.dtype) or (name not in categorical and holds_lists(glimpse))):
            lists[name], others, objection = kinds.members(table.lists(name), log.source_row)
            if objection and objection.startswith("holds") and not screen:
                raise InputError(f"Column {name!r} of {table.name} {objection}. Take it out of {option('features')}.")
            reason = objection if screen else None
            derived = derived_names(name, lists[name])[: None if others else -1]
            categories |= {other_name(name): others} if others else {}
            if clash := next((column for column in derived if column in table.names), None):
                raise InputError(f"{table.subject} has a column {clash!r}, a name that {name!r} needs. Rename it.")
        elif not reason and (name in categorical or is_text(glimpse.dtype)):
            with table.blaming(name, log.source_row):
                if is_text(glimpse.dtype):
                    column = table.distinct(name).take(log.source_row)
                else:
                    column = distinct_values(exact_ids(table.column(name, log.source_row)))
                if name in categorical or not kinds.holds_numbers(column):
                    categories[name], objection = kinds.vocabulary(column, log)
                    reason = objection if judged else None
        if reason:
            reading.left_out[name] = reason
            table.memo.pop(("distinct", name), None)
            continue
        kept += derived
        if len(categories.get(name, ())) == kinds.MAX_CATEGORIES:
            reading.note(f"Only the {kinds.MAX_CATEGORIES:,} most frequent categories of {name!r} are told apart.")
    return only(Encoder((), categories, lists), kept)


def _leaks(log: Log) -> dict[str, str]:
    """Judge every column on a small sample, and those that it suspects again on a large one."""
    first = first_look(log)
    slots = SlotCheck(first)
    suspects, slot_leaks, ordered, varying = [], {}, set(), 0
    tallies = []
    for name, values in zip(log.encoder.names, first.columns(), strict=True):
        if name in log.encoder.derived and _minor_flag(name, log.encoder):
            suspects += [name] if _barely_set(values, first) else []
            continue
        if reason := slots.leak(values):
            slot_leaks[name] = reason
            ordered |= {name} if slots.ordered(values) else set()
        if _objection(name, values, first) or _barely_set(values, first):
            suspects.append(name)
        varying += varies_within_lists(values, first.starts) or not log.has_lists
        if name not in log.encoder.derived:
            _remark_on(name, values, first)
            if log.item is not None and name not in log.encoder.categories and may_be_tally(values, first):
                tallies.append(name)
    if len(slot_leaks) - len(ordered) > max(1, (varying - len(ordered)) * 0.8):
        # Nearly every column goes with the slot, so it is the same items that always hold the same slots.
        slot_leaks = {name: reason for name, reason in slot_leaks.items() if name in ordered}

    reasons = {}
    if suspects:
        second = second_look(log)
        for name in suspects:
            encoder = only(log.encoder, [name])
            values = second.matrix(encoder=encoder)[:, 0]
            if _is_constant(values) and second is not log and not _is_constant(log.matrix(encoder=encoder)[:, 0]):
                continue
            if (
                name in log.encoder.derived
                and _minor_flag(name, log.encoder)
                and np.count_nonzero(values > 0) < FEWEST_EVENTS
            ):
                continue  # among so many flags, one that a few clicked rows share is chance
            if reason := _objection(name, values, second):
                reasons[name] = reason
    for name in tallies:
        if name not in reasons and (reason := tally_leak(log.matrix(encoder=only(log.encoder, [name]))[:, 0], log)):
            reasons[name] = reason
    return reasons | slot_leaks


def _minor_flag(name: str, encoder: Encoder) -> bool:
    """A list's rarer members are many, so they are only checked for being set after a click."""
    source, at = encoder.derived[name]
    return JUDGED_MEMBERS <= at < len(encoder.lists[source])


def _objection(name: str, values: Floats, sample: Log) -> str | None:
    if _is_constant(values):
        return EMPTY if np.isnan(values[0]) else CONSTANT
    categorical = name in sample.encoder.categories
    if reason := feedback_leak(values, sample, categorical):
        return reason
    table = sample.features.table
    if not categorical and name not in sample.encoder.derived and table.schema[name].is_integer():
        is_id = kinds.is_row_id(table.column(name, sample.source_row), table.n_rows)
        return "is different in every row, like an id" if is_id else None
    return None


def _is_constant(values: Floats) -> bool:
    return bool((values == values[0]).all() or np.isnan(values).all())


def _barely_set(values: Floats, sample: Log) -> bool:
    """Whether a column is set only in clicked rows of the sample, however few: a rare leak looks like that."""
    return sample.click is not None and not np.nan_to_num(values[~sample.click]).any()


def _remark_on(name: str, values: Floats, sample: Log) -> None:
    reading = sample.reading
    if np.isinf(values).any():
        reading.note(f"Column {name!r} has infinite values, which count as larger or smaller than any other.")
    for role, hints in ROLE_HINTS.items():
        suggestive = role not in reading.roles and any(hint in name.lower() for hint in hints)
        if suggestive and set(np.unique(values).tolist()) == {0, 1}:
            reading.note(f"Column {name!r} is taken as a feature. If it marks what was {role}, use {option(role)}.")
