"""A trained ranker with everything needed to use it and to say how it was made."""

from dataclasses import asdict, dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.bias import Bias
from clickrank.errors import InputError
from clickrank.log import Encoder, Reading
from clickrank.model import file
from clickrank.model.ranking import rank_rows
from clickrank.rankers.methods import RANKERS
from clickrank.rankers.objective import Objective
from clickrank.rankers.task import Scorer, Training
from clickrank.trees.forest import Forest


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Scores candidates free of position: higher is better, and scores compare within one list."""

    ranker: str
    debias: str
    objective: Objective
    bias: Bias | None
    reading: Reading
    encoder: Encoder
    scorer: Scorer
    training: Training

    def __repr__(self) -> str:
        return f"<Model {self.ranker}, debias={self.debias}, for {self.objective}, {len(self.features)} features>"

    @property
    def features(self) -> list[str]:
        """The names of the columns that `predict` needs."""
        return list(self.encoder.names)

    @property
    def categories(self) -> dict[str, tuple[str, ...]]:
        """The known values of each categorical feature. A value's code is its index."""
        return dict(self.encoder.categories)

    def predict(self, candidates: Any) -> NDArray[np.float64]:
        """Score a Polars, pandas or Arrow table, or a matrix in `features` order. Scores come in input order."""
        return self.scorer.predict(self.encoder.matrix(candidates))

    def rank(self, candidates: Any, list_id: str | None = None) -> pl.DataFrame:
        """The rows of a table or file, in input order, with their `score` and their `rank` within each list.

        `list_id` defaults to the column that had that role in training; without one, all rows are one list.
        """
        return rank_rows(candidates, self.predict, self.reading, list_id)

    def importance(self) -> pl.DataFrame:
        """Each feature's share of the fall in training loss, largest first."""
        gain = self.scorer.importance()
        table = pl.DataFrame({"feature": self.features, "importance": gain / (gain.sum() or 1)})
        return table.sort("importance", descending=True, maintain_order=True)

    def summary(self) -> dict[str, Any]:
        """How the model was made, as plain data."""
        return {
            "ranker": self.ranker,
            "debias": self.debias,
            "objective": str(self.objective),
            "features": self.features,
            "evidence": self.bias.evidence if self.bias else None,
            "training": asdict(self.training),
            "importance": dict(self.importance().iter_rows()),
        }

    def export(self, path: str | Path, to: str = "lightgbm") -> None:
        """Write the model for another engine, after checking that it scores the same there."""
        from clickrank.export import export

        if not isinstance(self.scorer, Forest):
            raise InputError(f"Only trees can be exported to {to}, and the ranker {self.ranker!r} has none.")
        export(self.scorer, self.encoder.names, self.encoder.categories, path, to=to)

    def save(self, path: str | Path) -> None:
        """Write one file. A failure leaves whatever was at `path` untouched."""
        header = {
            "ranker": self.ranker,
            "debias": self.debias,
            "objective": dict(self.objective.weights),
            "bias": self.bias.to_json() if self.bias else None,
            "reading": self.reading.to_json(),
            "encoder": self.encoder.to_json(),
            "training": asdict(self.training),
        }
        file.write(path, header, self.scorer.to_arrays())


def load(path: str | Path) -> Model:
    """Open a file that `Model.save` wrote."""
    with file.reading(path) as (header, arrays):
        encoder, scorer = Encoder.from_json(header["encoder"]), _scorer(header["ranker"], arrays)
        if scorer.n_features != len(encoder.names):
            raise InputError("The model is damaged: its scorer and its list of features disagree.")
        training: dict[str, Any] = {
            name: tuple(part) if isinstance(part, list) else part for name, part in header["training"].items()
        }
        return Model(
            ranker=header["ranker"],
            debias=header["debias"],
            objective=Objective(header["objective"]),
            bias=Bias.from_json(header["bias"]) if header["bias"] else None,
            reading=Reading.from_json(header["reading"]),
            encoder=encoder,
            scorer=scorer,
            training=Training(**training),
        )


def _scorer(ranker: str, arrays: file.Arrays) -> Scorer:
    if ranker not in RANKERS:
        raise InputError(f"It holds the ranker {ranker!r}, which this clickrank lacks. Upgrade clickrank to open it.")
    scorer: Scorer = resolve_name(RANKERS[ranker].scorer).from_arrays(arrays)
    return scorer
