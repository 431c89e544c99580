"""What each release of a search engine does with a feature that has no value."""

import re

from clickrank.errors import InputError
from clickrank.export.thresholds import Missing

Version = tuple[int, ...]

# The first release with each behaviour. Elasticsearch's are the engine's numbers, by which its plugin is built.
CHANGES: dict[str, dict[Version, Missing]] = {
    "Elasticsearch": {(6, 0, 0): Missing.ZERO, (8, 11, 4): Missing.BRANCH},
    "OpenSearch": {(1, 0, 0): Missing.ZERO, (3, 2, 0): Missing.RIGHT, (3, 8, 0): Missing.BRANCH},
    "Solr": {(6, 4, 0): Missing.ZERO, (9, 2, 0): Missing.BRANCH},
}


def missing_rule(engine: str, version: str | None) -> tuple[Missing, str]:
    """The rule of that release, or of the latest, and a note that says which releases have it."""
    starts = list(CHANGES[engine])
    first = starts[-1] if version is None else _first_alike(engine, version)
    later = [start for start in starts if start > first]
    span = f"from {_text(first)}" + (f" and before {_text(later[0])}" if later else "")
    advice = " For an earlier one, name it with version=." if version is None else ""
    rule = CHANGES[engine][first]
    return rule, f"This is for {engine} {span}, where a missing value {rule.value}.{advice}"


def _first_alike(engine: str, version: str) -> Version:
    starts = list(CHANGES[engine])
    example = f"such as {_text(starts[-1])!r}"
    if not isinstance(version, str) or not re.fullmatch(r"v?[0-9]{1,4}(\.[0-9]{1,4}){0,3}", version):
        raise InputError(f"version= takes {engine}'s version as text, {example}, not {version!r}.")
    given = tuple(map(int, version.removeprefix("v").split(".")))
    if any(start[: len(given)] == given and any(start[len(given) :]) for start in starts[1:]):
        raise InputError(f"Missing values changed meaning within {engine} {version}. Give version= in full, {example}.")
    if not (reached := [start for start in starts if start <= (*given, 0, 0)]):
        raise InputError(
            f"{engine} {version} is too old to rank with a model. Give the version of {engine} itself, {example}."
        )
    return reached[-1]


def _text(version: Version) -> str:
    return ".".join(map(str, version)).removesuffix(".0")
