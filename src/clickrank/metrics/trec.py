"""TREC's judgement (qrels) and run files."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from clickrank.curves.walks import Floats
from clickrank.errors import InputError, check_choice

TIE_RULES = ("expected", "trec_eval")
QRELS = ("topic", "iteration", "document", "grade")
RUN = ("topic", "Q0", "document", "rank", "score", "name")


class JudgedRun(TypedDict):
    """The keywords of a metric: `ndcg(**run, k=10)`."""

    labels: Floats
    scores: Floats
    lists: NDArray[Any]
    retrieved: NDArray[np.bool_]


def read_trec(qrels: str | Path, run: str | Path, ties: str = "expected") -> JudgedRun:
    """A row for each document that was retrieved or judged.

    An unjudged document or a negative grade is not relevant, and a judged topic that the run lacks scores 0, as with
    `trec_eval -c`. With `ties="trec_eval"` equal scores go to the later document id, and `scores` keep only the order.
    """
    check_choice("ties", ties, TIE_RULES)
    grades, scores = _read(qrels, QRELS, "grade"), _read(run, RUN, "score")
    if not {topic for topic, _ in grades} & {topic for topic, _ in scores}:
        raise InputError(f"{qrels} and {run} have no topic in common. Check that they are for the same collection.")
    if ties == "trec_eval":
        worst_first = sorted(scores, key=lambda key: (key[0], scores[key], key[1]))
        scores = {key: float(place) for place, key in enumerate(worst_first)}
    rows = list(scores | grades)
    return JudgedRun(
        labels=np.array([max(grades.get(row, 0.0), 0.0) for row in rows]),
        scores=np.array([scores.get(row, math.nan) for row in rows]),
        lists=np.array([topic for topic, _ in rows], dtype=object),
        retrieved=np.arange(len(rows)) < len(scores),
    )


def _read(path: str | Path, columns: tuple[str, ...], wanted: str) -> dict[tuple[str, str], float]:
    """One numeric column, by topic and document."""
    values: dict[tuple[str, str], float] = {}
    column = columns.index(wanted)
    for number, fields in _lines(path):
        # A run's lines may go on with remarks. Qrels' may not, which catches the two files being swapped.
        if len(fields) < len(columns) or (columns == QRELS and len(fields) > len(columns)):
            raise InputError(f"{path}, line {number}: found {len(fields)} fields, not: {' '.join(columns)}.")
        try:
            value = float(fields[column])
        except ValueError:
            value = math.nan
        if math.isnan(value):
            raise InputError(f"{path}, line {number}: the {wanted} {fields[column]!r} is not a number.")
        if (fields[0], fields[2]) in values:
            raise InputError(f"{path}, line {number}: topic {fields[0]} has {fields[2]} twice. Remove one.")
        values[fields[0], fields[2]] = value
    if not values:
        raise InputError(f"{path} is empty. Each line should hold: {' '.join(columns)}.")
    return values


def _lines(path: str | Path) -> Iterator[tuple[int, list[str]]]:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, start=1):
                if (fields := line.split()) and not fields[0].startswith("#"):
                    yield number, fields
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Decompress or convert it first.") from error
