"""The features that an export asks its engine for, and the list of them that is written beside it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clickrank.log.members import derived_names

Entry = dict[str, Any]  # one feature in the list

NAMED_IN_A_NOTE = 5


class Features(NamedTuple):
    """The model's own features."""

    names: Sequence[str]
    categories: Mapping[str, Sequence[str]]

    def texts(self, feature: int) -> Sequence[str] | None:
        """The categories in the order of their codes, or None for a number."""
        return self.categories.get(self.names[feature])


@dataclass(frozen=True)
class Rendered:
    """A checked export."""

    content: bytes
    features: list[Entry]
    notes: list[str] = field(default_factory=list)
    offset: float = 0.0  # what the engine's scores exceed the model's by


class Input(NamedTuple):
    """A number that an engine works out from one of the model's features.

    By default it is the feature's value, or one more than a category's code: 0 is then free for any other category.
    """

    feature: int
    stand_in: float = 0.0  # unless 0, the value to give for a missing one
    any_of: tuple[int, ...] = ()  # if any, it is 1 for a category with one of these codes, and otherwise 0


def describe(inputs: Iterable[Input], features: Features) -> dict[Input, Entry]:
    """The feature list: each of the model's features under its own name, and then the further inputs."""
    plain = [Input(feature) for feature in range(len(features.names))]
    taken = set(features.names)
    sets = [0] * len(plain)
    entries = {}
    for wanted in [*plain, *sorted(set(inputs).difference(plain))]:
        source, texts = features.names[wanted.feature], features.texts(wanted.feature)
        entry: Entry = {"name": source, "source": source}
        if texts is not None and wanted.any_of:
            sets[wanted.feature] += 1
            entry["name"] = _unused(f"{source}_set{sets[wanted.feature]}", taken)
            entry["any_of"] = [texts[code] for code in wanted.any_of]
        elif texts is not None:
            entry["codes"] = {text: code for code, text in enumerate(texts, 1)}
        elif wanted.stand_in:
            entry["name"] = _unused(f"{source}_or_{'high' if wanted.stand_in > 0 else 'low'}", taken)
            entry["if_missing"] = wanted.stand_in
        entries[wanted] = entry
    return entries


def matrix_entries(features: Features, names: Sequence[str]) -> list[Entry]:
    """The feature list of an engine that takes the model's own matrix, and knows its columns by these names."""
    entries: list[Entry] = [{"name": name, "source": own} for name, own in zip(names, features.names, strict=True)]
    for feature, entry in enumerate(entries):
        if (texts := features.texts(feature)) is not None:
            entry["codes"] = {text: code for code, text in enumerate(texts)}
    return entries


def with_origins(rendered: Rendered, lists: Mapping[str, Sequence[str]], rates: Sequence[str]) -> Rendered:
    """Say how to work out the features that are no column of the log."""
    origins: dict[str, Entry] = {name: {"meaning": "a corrected rate, which Model.matrix looks up"} for name in rates}
    for column, members in lists.items():
        *flags, length, other = derived_names(column, members)
        for flag, member in zip(flags, members, strict=True):
            origins[flag] = {"list": column, "member": member, "meaning": "1 if the list has the member, else 0"}
        origins[length] = {"list": column, "meaning": "the length of the list"}
        origins[other] = {"list": column, "meaning": "of the list's members, the first in Model.categories"}
    notes = [
        *note_on("The engine takes a list as several features, which the feature list explains: {}.", list(lists)),
        *note_on(
            "The export does not hold corrected rates. Give the engine their values from Model.matrix: {}.", rates
        ),
    ]
    entries = [entry | origins.get(entry["source"], {}) for entry in rendered.features]
    return replace(rendered, features=entries, notes=rendered.notes + notes)


def engine_columns(
    entries: Sequence[Entry], features: Features, rows: NDArray[np.float64], missing: float
) -> dict[str, NDArray[np.float32]]:
    """What an engine holds for these rows if its features follow the list. It reads no value as `missing`.

    A category with no code may get either 0 or no value, so the rows take turns.
    """
    place = {name: feature for feature, name in enumerate(features.names)}
    unknown = np.resize([0, missing], len(rows))
    columns = {}
    for entry in entries:
        values = rows[:, place[entry["source"]]]
        if (texts := features.categories.get(entry["source"])) is None:
            values = np.where(np.isnan(values), entry.get("if_missing", missing), values)
        else:
            given = entry["codes"] if "codes" in entry else dict.fromkeys(entry["any_of"], 1)
            table = np.array([*(given.get(text, 0) for text in texts), 0])
            values = table[np.nan_to_num(values, nan=len(texts)).astype(np.int64)]
            values = np.where(values == 0, unknown, values) if "codes" in entry else values
        columns[entry["name"]] = values.astype(np.float32)
    return columns


def list_notes(entries: Sequence[Entry]) -> list[str]:
    """What the list asks for beyond each feature's own value."""
    asks = {
        "codes": "Give the engine each category's code from the feature list, not its text, for {}.",
        "any_of": "The engine also needs features that are 1 for the categories in their any_of, and else 0: {}.",
        "if_missing": "The engine also needs copies of features that give their if_missing for a missing value: {}. "
        "If no number is ever missing, or a missing one means 0, export with missing_as_zero=True instead.",
    }
    return [note for key, ask in asks.items() for note in note_on(ask, [e["name"] for e in entries if key in e])]


def note_on(sentence: str, names: Sequence[str]) -> list[str]:
    """The sentence with these names in it, unless there are none."""
    more = f" and {len(names) - NAMED_IN_A_NOTE:,} more" if len(names) > NAMED_IN_A_NOTE else ""
    return [sentence.format(", ".join(names[:NAMED_IN_A_NOTE]) + more)] if names else []


def safe_names(names: Sequence[str], make_safe: Callable[[str], str]) -> list[str]:
    """The names as an engine can take them. They stay distinct, and one that was safe does not change."""
    taken = set(names)
    return [name if (safe := make_safe(name)) == name else _unused(safe, taken) for name in names]


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name
