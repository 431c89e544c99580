"""`Comparison`: how each method did, and the winner."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from clickrank.bias import Bias
from clickrank.errors import InputError
from clickrank.lift import Evaluation, Lift
from clickrank.lift.result import plain
from clickrank.model import Model


@dataclass(frozen=True)
class Entry:
    """One method on the lists that chose the winner. One that failed has only its `error`."""

    name: str
    ranker: str | None = None  # None for the baseline, and for scores that were given
    debias: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    lift: Lift | None = None  # in the objective, over the baseline
    against_winner: Lift | None = None  # paired: on the same lists, with the same draws
    ndcg: float | None = None  # in a graded log
    training_seconds: float | None = None  # for one fold
    scoring_seconds: float | None = None  # for a million rows
    error: str | None = None


@dataclass(frozen=True, eq=False)
class Comparison:
    entries: tuple[Entry, ...]  # best first, and failures last
    winner: str
    evaluation: Evaluation  # of the winner, on lists that had no say in choosing it
    model: Model | None  # the winner trained on the whole log; None if given scores won
    bias: Bias | None  # the curve that judged them all
    choosing_lists: int
    notes: tuple[str, ...]

    def table(self) -> pl.DataFrame:
        """A row for each entry."""
        return pl.DataFrame([_row(entry) for entry in self.entries], infer_schema_length=None)

    def save(self, path: str | Path) -> None:
        """Write the winning model."""
        if self.model is None:
            raise InputError(f"The scores {self.winner!r} won, and they are not a model that can be saved.")
        self.model.save(path)

    def to_json(self) -> dict[str, Any]:
        return {
            "winner": self.winner,
            "entries": [plain(asdict(entry)) for entry in self.entries],
            "choosing_lists": self.choosing_lists,
            "notes": list(self.notes),
            "evaluation": self.evaluation.to_json(),
        }

    def __repr__(self) -> str:
        lines = [f"{entry.name}: {entry.lift or entry.error}" for entry in self.entries]
        return "\n".join([*lines, f"The winner is {self.winner}. {self.evaluation.sentence}"])


def _row(entry: Entry) -> dict[str, Any]:
    row: dict[str, Any] = {"method": entry.name, "ranker": entry.ranker, "debias": entry.debias}
    for name, lift in ("lift", entry.lift), ("against_winner", entry.against_winner):
        ends = (lift.value, lift.low, lift.high) if lift else (None, None, None)
        row |= dict(zip((name, f"{name}_low", f"{name}_high"), ends, strict=True))
    return row | {name: getattr(entry, name) for name in ("ndcg", "training_seconds", "scoring_seconds", "error")}
