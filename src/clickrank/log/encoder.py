"""Turning feature columns into the numbers that a model takes, in the same way for training and for scoring."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.errors import InputError
from clickrank.log.names import find_column, no_such_column, tidy_names
from clickrank.log.values import (
    FEW_ROWS,
    FITS_FLOAT32,
    PLAIN,
    BadValueError,
    as_numbers,
    as_text,
    from_objects,
    from_pandas,
    is_pandas,
    without_nan,
)

Floats = NDArray[np.float32] | NDArray[np.float64]

FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
PLAIN_NUMPY = {type(np.dtype(code)) for code in "?bBhHiIlLqQfd"}
# Unseen categories are endless, so a long-running server must stop remembering them.
MOST_REMEMBERED = 100_000
CANDIDATES = "The table of candidates"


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

    @cached_property
    def sources(self) -> tuple[str, ...]:
        """The columns that a table of candidates must have."""
        return self.names

    @property
    def kinds(self) -> dict[str, str]:
        """What each of the `sources` holds."""
        return {name: "categorical" if name in self.categories else "numeric" for name in self.sources}

    def extended(self, other: "Encoder") -> "Encoder":
        """The same features with every old code, and after those the categories that only `other` has."""
        categories = dict(self.categories)
        for name, known in self._codes.items():
            if theirs := find_column(name, list(other.categories)):
                categories[name] += tuple(text for text in other.categories[theirs] if text not in known)
        return replace(self, categories=categories)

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
            return self._encode_categories(name, column)
        numbers = as_numbers(column)
        return numbers.cast(pl.Float32 if type(numbers.dtype) in FITS_FLOAT32 else pl.Float64).to_numpy()

    def locate(self, available: list[str], where: str) -> list[str]:
        """Find each feature among a table's columns, allowing for another letter case."""
        if set(available).issuperset(self.names):
            return list(self.names)
        found = [find_column(name, available) for name in self.names]
        if missing := [name for name, column in zip(self.names, found, strict=True) if column is None]:
            others = f" It also lacks {', '.join(map(repr, missing[1:]))}." if missing[1:] else ""
            raise InputError(no_such_column(where, missing[0], "a feature of the model", available) + others)
        return [column for column in found if column is not None]

    def _encode_categories(self, name: str, column: pl.Series) -> Floats:
        if len(column) > FEW_ROWS or column.dtype.is_nested():
            distinct = column.unique()
            codes = pl.Series(self._look_up(name, distinct), dtype=pl.Float32)
            return column.replace_strict(distinct, codes, default=None).cast(pl.Float32).to_numpy()
        met = self._met.setdefault((name, type(column.dtype)), {})
        values = without_nan(column).to_list()
        try:
            return np.array([met[value] for value in values], np.float32)
        except KeyError:
            found = self._look_up(name, column)
            if len(met) < MOST_REMEMBERED:
                met.update(zip(values, found, strict=True))
            return np.array(found, np.float32)

    def _look_up(self, name: str, column: pl.Series) -> list[float]:
        return [self._codes[name].get(text, math.nan) for text in as_text(column)]

    @cached_property
    def _met(self) -> dict[tuple[str, type], dict[Any, float]]:
        """The codes of the values met so far, as they came. Tidying their text takes longer than scoring them."""
        return {}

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
                no_block = np.empty((len(matrix), 0), np.float32)
                return self._complete(no_block, [], lambda at: from_objects("", matrix[:, at].tolist()))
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
        names = self.locate(frame.columns, CANDIDATES)
        frame = frame[names] if names else frame
        plain = self._not_categorical([type(dtype) in PLAIN for dtype in frame.dtypes])
        part = frame if len(plain) == len(names) else frame[[names[at] for at in plain]]
        block = part.to_numpy(order="c") if plain else np.empty((frame.height, 0), np.float32)
        return self._complete(block, plain, frame.to_series)

    def _from_pandas(self, frame: Any) -> Floats:
        labels = [str(label) for label in frame.columns.tolist()]
        index, dtypes = {label: at for at, label in enumerate(labels)}, frame.dtypes.tolist()
        found = [index[name] for name in self.locate(labels, CANDIDATES)]
        if len(index) < len(labels):
            tidy_names([label for label in labels if index[label] in found], "the table of candidates")
        plain = self._not_categorical([type(dtypes[at]) in PLAIN_NUMPY for at in found])
        wanted = [found[at] for at in plain]
        part = frame if wanted == list(range(len(labels))) else frame.take(wanted, axis=1)
        block = part.to_numpy(np.result_type(np.float32, *{dtypes[at] for at in wanted}))
        return self._complete(block, plain, lambda at: from_pandas("", frame[frame.columns[found[at]]]))

    def _not_categorical(self, plain: list[bool]) -> list[int]:
        return [at for at, name in enumerate(self.names) if plain[at] and name not in self.categories]

    def _complete(self, block: NDArray[Any], plain: list[int], column: Callable[[int], pl.Series]) -> Floats:
        """Join the features that were plain numbers, and so came as one block, to the rest, which come singly."""
        if len(plain) == len(self.names) and block.dtype in FLOATS:
            return np.ascontiguousarray(block)
        rest = {}
        for at in sorted(set(range(len(self.names))).difference(plain)):
            try:
                rest[at] = self.encode(self.names[at], column(at).alias(self.names[at]))
            except BadValueError as bad:
                raise InputError(f"Column {self.names[at]!r}, row {bad.index + 1} of the candidates: {bad}.") from None
        dtype = np.result_type(np.float32, block, *{values.dtype for values in rest.values()})
        matrix = np.empty((len(block), len(self.names)), dtype)
        matrix[:, plain] = block
        for at, values in rest.items():
            matrix[:, at] = values
        return matrix


def _plain_number(text: str) -> str | None:
    """How `as_text` would spell this category if it arrived as a number."""
    if text.isdecimal():
        return text.lstrip("0") or "0"
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return repr(number).removesuffix(".0") if math.isfinite(number) else None
