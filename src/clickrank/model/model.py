"""A trained ranker with everything needed to use it and to say how it was made."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.bias import Bias
from clickrank.errors import InputError
from clickrank.export import Exported, export
from clickrank.lift import Evaluation
from clickrank.log import Encoder, Log, Reading, read_log
from clickrank.model import file, placement
from clickrank.model.calibration import Calibration
from clickrank.model.ledger import Ledger
from clickrank.model.ranking import rank_rows
from clickrank.model.rate_features import look_up, rate_names, with_rates
from clickrank.rankers.methods import RANKERS
from clickrank.rankers.objective import Objective
from clickrank.rankers.task import Scorer, Settings, Training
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
    settings: Settings
    training: Training
    ledger: Ledger
    conversion: Forest | None = None  # what a click is worth; `update` needs it for lists that may yet get purchases
    calibration: Calibration | None = None
    lift: Evaluation | None = None  # if `fit` was asked for it

    def __repr__(self) -> str:
        return f"<Model {self.ranker}, debias={self.debias}, for {self.objective}, {len(self.features)} features>"

    @property
    def features(self) -> list[str]:
        """The names of the columns that `predict` needs."""
        keys = [column for columns in self.settings.rates for column in columns]
        return list(dict.fromkeys((*self.own_encoder.sources, *keys)))

    @cached_property
    def own_encoder(self) -> Encoder:
        """The encoder without the corrected rates, which the model looks up itself."""
        rates = [
            name
            for each in zip(self.settings.rates, self.ledger.closed.sums, strict=True)
            for name in rate_names(*each)
        ]
        return replace(self.encoder, names=tuple(name for name in self.encoder.names if name not in rates))

    @property
    def trained_on(self) -> NDArray[np.uint32]:
        """A mark for each list that the model learned from, in ascending order."""
        return self.ledger.marks

    @property
    def categories(self) -> dict[str, tuple[str, ...]]:
        """The known values of each categorical feature. A value's code is its index."""
        return dict(self.encoder.categories)

    def predict(self, candidates: Any) -> NDArray[np.float64]:
        """Score a Polars, pandas or Arrow table, or a matrix in `features` order. Scores come in input order."""
        matrices = self.encoder.matrices(self._looked_up(candidates))
        return np.concatenate([self.scorer.predict(matrix) for matrix in matrices])

    def matrix(self, candidates: Any) -> NDArray[Any]:
        """The numbers that the scorer and the exported models take, with a column for each of `encoder.names`."""
        return self.encoder.matrix(self._looked_up(candidates))

    def _looked_up(self, candidates: Any) -> Any:
        rates = self.settings.rates
        return with_rates(candidates, rates, self.ledger.pooled.sums) if rates else candidates

    def prepare(self, source: Any, **options: Any) -> Log:
        """Read another log with the roles that this model's log had. `options` are those of `read_log`."""
        return source if isinstance(source, Log) and not options else read_log(source, like=self.reading, **options)

    def score_log(self, log: Log) -> NDArray[np.float64]:
        """Score every row of a log, in the log's order."""
        return self.scorer.predict(self.with_rates(log).matrix(encoder=self.encoder))

    def with_rates(self, log: Log) -> Log:
        """The log with this model's corrected rates among its columns."""
        if not (rates := self.settings.rates):
            return log
        return log.with_features(look_up(rates, self.ledger.pooled.sums, [log.frame(columns) for columns in rates]))

    def click_rate(self, candidates: Any, position: Any, layout: Any = None) -> NDArray[np.float64]:
        """The chance of a click on each candidate at a position (one for all, or one each). For pointwise rankers."""
        if self.calibration is None:
            names = ", ".join(name for name, method in RANKERS.items() if method.pointwise)
            raise InputError(f"Click rates need a click log and one of these rankers: {names}.")
        return self.calibration.rates(self.predict(candidates), position, layout)

    def click_matrix(self, candidates: Any, **request: Any) -> NDArray[np.float64]:
        """For DPIN, the click rate of each candidate at each position. See `clickrank.model.placement`."""
        return placement.click_matrix(self, candidates, **request)

    def place(self, candidates: Any, **request: Any) -> NDArray[np.int64]:
        """For DPIN, each candidate's position, from 1. See `clickrank.model.placement`."""
        return placement.place(self, candidates, **request)

    def coefficients(self) -> pl.DataFrame:
        """The weights of a linear ranker."""
        if not hasattr(self.scorer, "coefficients"):
            raise InputError(f"The ranker {self.ranker!r} has no coefficients. See importance() instead.")
        return pl.DataFrame(self.scorer.coefficients(self.encoder))

    def rank(self, candidates: Any, list_id: str | None = None) -> pl.DataFrame:
        """The rows of a table or file, in input order, with their `score` and their `rank` within each list.

        `list_id` defaults to the column that had that role in training; without one, all rows are one list.
        """
        return rank_rows(candidates, self.predict, self.reading, list_id)

    def importance(self) -> pl.DataFrame:
        """Each feature's share of the fall in training loss, largest first."""
        gain = self.scorer.importance()
        table = pl.DataFrame({"feature": self.encoder.names, "importance": gain / (gain.sum() or 1)})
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

    def export(self, path: str | Path, to: str = "lightgbm", **options: Any) -> Exported:
        """Write the model for another engine, after checking that it scores the same there."""
        encoder, own = self.encoder, set(self.own_encoder.names)
        rates = [name for name in encoder.names if name not in own]
        return export(
            self.scorer, encoder.names, encoder.categories, path, to, lists=encoder.lists, rates=rates, **options
        )

    def save(self, path: str | Path) -> None:
        """Write one file. A failure leaves whatever was at `path` untouched."""
        ledger, arrays = self.ledger.to_file()
        arrays |= file.within("scorer", self.scorer.to_arrays())
        arrays |= file.within("conversion", self.conversion.to_arrays() if self.conversion else {})
        header = {
            "ledger": ledger,
            "ranker": self.ranker,
            "debias": self.debias,
            "objective": dict(self.objective.weights),
            "bias": self.bias.to_json() if self.bias else None,
            "reading": self.reading.to_json(),
            "settings": self.settings.to_json(),
            "encoder": self.encoder.to_json(),
            "training": asdict(self.training),
            "calibration": self.calibration.to_json() if self.calibration else None,
            "lift": self.lift.to_json() if self.lift else None,
        }
        placement.save_histories(self, path)
        file.write(path, header, arrays)


def load(path: str | Path) -> Model:
    """Open a file that `Model.save` wrote."""
    with file.reading(path) as (header, arrays):
        encoder, scorer = Encoder.from_json(header["encoder"]), _scorer(header["ranker"], file.part("scorer", arrays))
        settings, conversion = Settings(**header["settings"]), file.part("conversion", arrays)
        if scorer.n_features != len(encoder.names):
            raise InputError("The model is damaged: its scorer and its list of features disagree.")
        training: dict[str, Any] = {
            name: tuple(part) if isinstance(part, list) else part for name, part in header["training"].items()
        }
        model = Model(
            ranker=header["ranker"],
            debias=header["debias"],
            objective=Objective(header["objective"]),
            bias=Bias.from_json(header["bias"]) if header["bias"] else None,
            reading=Reading.from_json(header["reading"]),
            encoder=encoder,
            scorer=scorer,
            settings=settings,
            training=Training(**training),
            ledger=Ledger.from_file(header["ledger"], arrays, len(settings.rates)),
            conversion=Forest.from_arrays(conversion) if conversion else None,
            calibration=Calibration.from_json(header["calibration"]) if header["calibration"] else None,
            lift=Evaluation.from_json(header["lift"]) if header["lift"] else None,
        )
    placement.load_histories(model, path)
    return model


def _scorer(ranker: str, arrays: file.Arrays) -> Scorer:
    if ranker not in RANKERS:
        raise InputError(f"It holds the ranker {ranker!r}, which this clickrank lacks. Upgrade clickrank to open it.")
    scorer: Scorer = resolve_name(RANKERS[ranker].scorer).from_arrays(arrays)
    return scorer
