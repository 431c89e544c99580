"""Turning feature columns into the numbers that a model takes, in the same way for training and for scoring."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.errors import InputError
from clickrank.log.names import find_column, no_such_column
from clickrank.log.values import BadValueError, as_numbers, as_text, from_objects, from_pandas, is_pandas

Floats = NDArray[np.float32] | NDArray[np.float64]

FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
FITS_FLOAT32 = {pl.Float32, pl.Int8, pl.UInt8, pl.Int16, pl.UInt16}


@dataclass(frozen=True)
class Encoder:
    """A model's features, in order, and the categories of those that are categorical.

    A category's code is its index in `categories[name]`. A missing value and an unseen category are both NaN.
    """

    names: tuple[str, ...]
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        return {"names": list(self.names), "categories": {name: list(c) for name, c in self.categories.items()}}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Encoder":
        return cls(tuple(data["names"]), {name: tuple(c) for name, c in data["categories"].items()})

    def matrix(self, candidates: Any) -> Floats:
        """Encode a Polars, pandas or Arrow table, or a matrix whose columns are in the order of `names`.

        A matrix of objects or text holds the values themselves. A matrix of numbers holds the code of each category.
        """
        if isinstance(candidates, np.ndarray):
            return self._from_matrix(candidates)
        if isinstance(candidates, pl.DataFrame):
            return self._from_polars(candidates)
        if is_pandas(candidates):
            return self._from_pandas(candidates)
        if isinstance(candidates, pl.LazyFrame):
            return self._from_polars(candidates.collect())
        if hasattr(candidates, "__arrow_c_stream__"):
            return self._from_polars(pl.DataFrame(candidates))
        if isinstance(candidates, list | tuple):
            return self._from_matrix(np.array(candidates, dtype=object))
        raise InputError(f"The candidates must be a data frame or a matrix, not {type(candidates).__name__}.")

    def encode(self, name: str, column: pl.Series) -> Floats:
        """Encode one feature's column. The result may share its memory, so do not write to it."""
        if name in self.categories:
            codes = self._codes[name]
            distinct = column.unique()
            found = [codes.get(text, np.nan) for text in as_text(distinct)]
            column = column.replace_strict(distinct, pl.Series(found, dtype=pl.Float32), default=None)
            return column.cast(pl.Float32).to_numpy()
        numbers = as_numbers(column)
        return numbers.cast(pl.Float32 if type(numbers.dtype) in FITS_FLOAT32 else pl.Float64).to_numpy()

    def locate(self, available: list[str], where: str) -> list[str]:
        """Find each feature among a table's columns, allowing for another letter case."""
        found = [find_column(name, available) for name in self.names]
        if missing := [name for name, column in zip(self.names, found, strict=True) if column is None]:
            others = f" It also lacks {', '.join(map(repr, missing[1:]))}." if missing[1:] else ""
            raise InputError(no_such_column(where, missing[0], "a feature of the model", available) + others)
        return [column for column in found if column is not None]

    @cached_property
    def _codes(self) -> dict[str, dict[str | None, int]]:
        """Each category's code. 7 also finds "007", whose zeros a reader or spreadsheet may have taken."""
        tables = {}
        for name, categories in self.categories.items():
            codes: dict[str | None, int] = {text: code for code, text in enumerate(categories)}
            for code, text in enumerate(categories):
                if (number := _plain_number(text)) is not None:
                    codes.setdefault(number, code)
            tables[name] = codes
        return tables

    @cached_property
    def _number_coded(self) -> list[str]:
        return [name for name, texts in self.categories.items() if all(map(_plain_number, texts))]

    def _from_matrix(self, matrix: NDArray[Any]) -> Floats:
        if matrix.ndim != 2 or matrix.shape[1] != len(self.names):
            raise InputError(
                f"The matrix has shape {matrix.shape}, but the model takes a row for each candidate "
                f"and {len(self.names)} columns: {', '.join(self.names)}."
            )
        if matrix.dtype not in FLOATS:
            if matrix.dtype.kind not in "biuf":
                columns = [from_objects(name, matrix[:, at].tolist()) for at, name in enumerate(self.names)]
                return self._from_columns(columns, len(matrix))
            matrix = matrix.astype(np.float64)
        if self.categories:
            self._check_codes(matrix)
        return np.ascontiguousarray(matrix)

    def _check_codes(self, matrix: Floats) -> None:
        advice = "Pass a data frame, or a matrix of dtype object that holds the values."
        if self._number_coded:
            raise InputError(
                f"The categories of {self._number_coded[0]!r} are numbers, so a matrix of numbers could hold "
                f"either them or their codes. {advice}"
            )
        for name, categories in self.categories.items():
            codes = matrix[:, self.names.index(name)]
            if (bad := np.abs(codes - codes.clip(0, len(categories) - 1).round()) > 0).any():
                raise InputError(
                    f"In a matrix of numbers, {name!r} must hold a category's code (0 to {len(categories) - 1}) "
                    f"or NaN, but row {bad.argmax() + 1} holds {codes[bad][0]:g}. {advice}"
                )

    def _from_polars(self, frame: pl.DataFrame) -> Floats:
        names = self.locate(frame.columns, "The table of candidates")
        return self._from_columns([frame.get_column(name) for name in names], frame.height)

    def _from_pandas(self, frame: Any) -> Floats:
        labels = {str(label): label for label in frame.columns}
        names = self.locate(list(labels), "The table of candidates")
        return self._from_columns([from_pandas(name, frame[labels[name]]) for name in names], len(frame))

    def _from_columns(self, columns: list[pl.Series], n_rows: int) -> Floats:
        encoded = []
        for name, column in zip(self.names, columns, strict=True):
            try:
                encoded.append(self.encode(name, column))
            except BadValueError as bad:
                raise InputError(f"The candidates, column {name!r}, row {bad.index + 1}: {bad}.") from None
        return side_by_side(encoded, n_rows)


def side_by_side(columns: list[Floats], n_rows: int) -> Floats:
    """Make a C-contiguous matrix, in float32 unless a column needs more."""
    if not columns:
        return np.empty((n_rows, 0), np.float32)
    return np.stack(columns, axis=1)


def _plain_number(text: str) -> str | None:
    """How `as_text` would spell this category if it arrived as a number."""
    if text.isdecimal():
        return text.lstrip("0") or "0"
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return repr(number).removesuffix(".0") if math.isfinite(number) else None
