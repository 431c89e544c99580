"""Finding a category's code from its value, in whatever type that arrives."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.log.distinct import distinct_values
from clickrank.log.values import FEW_ROWS, as_text, from_objects, from_pandas, refuse, without_nan

# Unseen categories are endless, so a long-running server must stop remembering them.
MOST_REMEMBERED = 100_000
# A category that would be spelt otherwise if it had passed through a number: 007, 1.10, 1,5 or 1e3.
RESPELT = r"^0\d|^[-+]?(\d*[.,]\d*([eE][-+]?\d+)?|\d+[eE][-+]?\d+)$|^\+\d+$"
NUMBER = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$"


class Vocabulary:
    """The categories of one feature. A code is an index among them, and an unknown value's is NaN."""

    def __init__(self, categories: Sequence[str]) -> None:
        self.texts = pl.Series("text", categories, pl.String)
        # The codes of the values met so far, as they came. Tidying their text takes longer than scoring them.
        self._met: dict[type, dict[Any, float]] = {}
        self._last_categories: tuple[Any, NDArray[np.float32]] = None, np.empty(0, np.float32)

    @cached_property
    def all_numbers(self) -> bool:
        return self.texts.str.contains(NUMBER).all()

    @cached_property
    def _no_numbers(self) -> bool:
        return len(self.texts) > 0 and not self.texts.str.contains(NUMBER).any()

    def _refuse_codes(self, column: pl.Series) -> None:
        """Names that somebody has numbered would all be unseen, and the feature would drop out in silence."""
        numbers = without_nan(column)
        if numbers.drop_nulls().n_unique() > 1 and numbers.is_between(-1, len(self.texts)).all():
            problem = f"looks like a category's code, but the model knows names such as {self.texts[0]!r}. Give those"
            refuse(column, numbers.is_not_null(), problem)

    def codes(self, column: pl.Series) -> NDArray[np.float32]:
        if column.dtype.is_numeric() and self._no_numbers:
            self._refuse_codes(column)
        if len(column) > FEW_ROWS or column.dtype.is_nested():
            distinct = distinct_values(column)
            return self.join(distinct.values).take(distinct.index)
        met = self._met.setdefault(type(column.dtype), {})
        values = without_nan(column).to_list()
        try:
            return np.fromiter(map(met.__getitem__, values), np.float32, len(values))
        except KeyError:
            found = [self._by_text.get(text, math.nan) for text in as_text(column).to_list()]
            if len(met) < MOST_REMEMBERED:
                met.update(zip(values, found, strict=True))
            return np.array(found, np.float32)

    def pandas_codes(self, column: Any) -> NDArray[np.float32]:
        """The same for a pandas column. Making a Polars one of a few rows takes longer than scoring them."""
        array = column.array
        if (names := getattr(array.dtype, "categories", None)) is not None and len(names) <= FEW_ROWS:
            seen, codes = self._last_categories
            if seen is not names:
                codes = np.append(self._of_objects(names.tolist()), np.float32("nan"))  # a missing value's code is -1
                self._last_categories = names, codes
            return np.asarray(codes.take(array.codes))
        if array.dtype.kind == "O" and len(array) <= FEW_ROWS:
            return self._of_objects(array.to_numpy(dtype=object, na_value=None).tolist())
        return self.codes(from_pandas("", column))

    def _of_objects(self, values: list[Any]) -> NDArray[np.float32]:
        try:
            return np.fromiter(map(self._met[pl.String].__getitem__, values), np.float32, len(values))
        except (KeyError, TypeError):
            return self.codes(from_objects("", values))

    def lacking(self, categories: Sequence[str]) -> list[str]:
        texts = pl.Series(categories, dtype=pl.String)
        return texts.filter(~texts.is_in(self._table["text"].implode())).to_list()

    def join(self, values: pl.Series) -> NDArray[np.float32]:
        texts = as_text(values).alias("text").to_frame()
        return texts.join(self._table, on="text", how="left", maintain_order="left")["code"].cast(pl.Float32).to_numpy()

    @cached_property
    def _table(self) -> pl.DataFrame:
        """Each spelling's code. 7 also finds "007", whose zeros a reader or spreadsheet may have taken."""
        table = self.texts.to_frame().with_row_index("code")
        respelt = table.filter(pl.col("text").str.contains(RESPELT))
        if respelt.is_empty():
            return table
        numbers = respelt.with_columns(text=pl.Series(list(map(_plain_number, respelt["text"])), dtype=pl.String))
        return pl.concat([table, numbers.drop_nulls()]).unique("text", keep="first", maintain_order=True)

    @cached_property
    def _by_text(self) -> dict[str | None, int]:
        return dict(zip(self._table["text"].to_list(), self._table["code"].to_list(), strict=True))


def _plain_number(text: str) -> str | None:
    """How `as_text` would spell this category if it arrived as a number."""
    if text.isdecimal():
        return text.lstrip("0") or "0"
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return repr(number).removesuffix(".0") if math.isfinite(number) else None
