"""Declaring a group of options, and reading the values that are more than one word or number."""

import csv
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import typer

from clickrank.cli.messages import flag_of
from clickrank.errors import InputError

Keywords = dict[str, Any]


@dataclass(frozen=True)
class Flag:
    """An option that stands for a keyword of the library. `parse` raises ValueError for text unlike `example`."""

    metavar: str | None
    help: str
    kind: Any = str
    parse: Callable[[Any], Any] | None = None
    example: str = ""
    spread: bool = False  # its value is a dict of further keywords
    repeats: Callable[[Any], list[str]] | None = None  # turns a TOML value into the flag's value at each repetition

    def option(self, keyword: str, panel: str) -> Any:
        text = f"{self.help}\nExample: {self.example}" if self.example else self.help
        return typer.Option(
            flag_of(keyword), metavar=self.metavar, help=text, rich_help_panel=panel, show_default=False
        )

    def value(self, keyword: str, given: Any) -> Any:
        try:
            return given if self.parse is None else self.parse(given)
        except (ValueError, csv.Error):
            raise InputError(f"Cannot read {flag_of(keyword)} {given!r}. Write it like {self.example}") from None


@dataclass(frozen=True, eq=False)
class Group:
    """Options that go to one library call, under a heading in the help."""

    title: str
    flags: Mapping[str, Flag]

    def take(self, given: Keywords) -> Keywords:
        """Remove this group's options from `given`. Those that were not set are left to the library's defaults."""
        values = {keyword: given.pop(keyword) for keyword in self.flags}
        keywords = {name: self.flags[name].value(name, value) for name, value in values.items() if value is not None}
        for name in [name for name in keywords if self.flags[name].spread]:
            further = keywords.pop(name)
            if own := next((keyword for keyword in further if keyword in self.flags), None):
                raise InputError(f"{own} has an option of its own. Use {flag_of(own)}, not {flag_of(name)}.")
            keywords |= further
        return keywords


def choices(table: Mapping[str, str]) -> str:
    """Help text from a table of names and what they mean, a line for each."""
    return "".join(f"\n- {name}: {summary}" for name, summary in table.items())


def parts(text: str) -> list[str]:
    """Split at commas. A part that holds one goes in double quotes."""
    return [part.strip() for part in next(csv.reader([text], skipinitialspace=True)) if part.strip()]


def names(texts: list[str]) -> list[str]:
    return [name for text in texts for name in parts(text)]


def keys(texts: list[str]) -> list[tuple[str, ...]]:
    found = [tuple(parts(text)) for text in texts]
    if not all(found):
        raise ValueError("a key has no column")
    return found


def spelt_keys(value: Any) -> list[str]:
    """In a file, a key is a list of columns, or text as the flag takes it."""
    listed = value if isinstance(value, list) else [value]
    return [",".join(f'"{name}"' for name in key) if isinstance(key, list) else str(key) for key in listed]


def settings(texts: list[str]) -> Keywords:
    """NAME=VALUE, where the value is JSON if it can be, and otherwise text."""
    found = {}
    for text in texts:
        name, value = (part.strip() for part in text.split("=", 1))
        if not name:
            raise ValueError("a name is missing")
        try:
            found[name.replace("-", "_")] = json.loads(value)
        except ValueError:
            found[name.replace("-", "_")] = value
    return found


def spelt_settings(value: Any) -> list[str]:
    if isinstance(value, dict):
        return [f"{name}={json.dumps(setting, default=str)}" for name, setting in value.items()]
    return [str(setting) for setting in (value if isinstance(value, list) else [value])]


def whole_numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, parts(text)))


def numbers(text: str) -> tuple[float, ...]:
    return tuple(map(float, parts(text)))


def column_or_truth(text: str) -> str | bool:
    return {"true": True, "false": False}.get(text.lower(), text)


def widths(text: str) -> int | dict[str, int]:
    return {name: int(width) for name, width in pairs(text).items()} if "=" in text else int(text)


def lengths(text: str) -> int | tuple[int, ...]:
    return whole_numbers(text) if "," in text else int(text)


def curve_parameters(text: str) -> dict[str, Any]:
    """`alpha=0.9` is for every layout, and `phone.alpha=0.9` for one."""
    shared: dict[str, float] = {}
    by_layout: dict[str, dict[str, float]] = {}
    for key, value in pairs(text).items():
        layout, _, name = key.rpartition(".")
        (by_layout.setdefault(layout, {}) if layout else shared)[name] = float(value)
    return {layout: shared | own for layout, own in by_layout.items()} or shared


def one_or_pairs(text: str) -> str | dict[str, str]:
    return pairs(text) if "=" in text else text


def pairs(text: str) -> dict[str, str]:
    split = [part.rpartition("=") for part in parts(text)]
    found = {name.strip(): value.strip() for name, _, value in split}
    if "" in found or len(found) < len(split):
        raise ValueError("a name is missing or repeated")
    return found
