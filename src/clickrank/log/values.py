"""What a column's values mean as text, numbers, flags and times, whichever type they arrived in.

Training and scoring both come through here, so that a value cannot change its meaning between them.
"""

import re
import sys
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from clickrank.errors import InputError

FLAG_WORDS = {"true": 1.0, "yes": 1.0, "t": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "f": 0.0, "n": 0.0}
# These stand for a missing number. As a category, "NA" may be Namibia and "none" a kind of discount.
NO_NUMBER_WORDS = ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "nil", "\\n", "-"]
NO_TEXT_WORDS = ["", "NULL", "null", "\\N", "NaN", "nan", "<NA>", "#N/A"]
RESPELT_WORDS = dict.fromkeys(NO_TEXT_WORDS) | {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
# Text that `as_text` may change. Most ids have none, which one quick pass shows.
UNTIDY = rf"^\s|\s$|[\u00a0\u1100-\u11ff\p{{M}}]|\.0+$|^({'|'.join(map(re.escape, RESPELT_WORDS))})$"
CURRENCY = r"\p{Sc}"
# Leading zeros, or more digits than a float keeps: such text is a code, not a quantity.
LOST_IF_NUMBER = r"^\s*[-+]?(0[0-9]+|[0-9]{16,})\s*$"
# Up to this many rows, as in a request to a server, plain Python is done before Polars has planned its query.
FEW_ROWS = 2_000
NARROW_INTEGERS = (pl.Int8, pl.UInt8, pl.Int16, pl.UInt16)
FITS_FLOAT32 = {pl.Float32, *NARROW_INTEGERS}
PLAIN = {*FITS_FLOAT32, pl.Float64, pl.Int32, pl.UInt32, pl.Int64, pl.UInt64}  # the numbers that NumPy has too
# Floats hold every whole number up to these, and round larger ones.
EXACT_WHOLE: dict[type, int] = {pl.Float32: 2**24, pl.Float64: 2**53}


class BadValueError(Exception):
    """One value cannot be read. The caller knows which file and row `index` stands for."""

    def __init__(self, index: int, problem: str) -> None:
        super().__init__(problem)
        self.index = index

    def __reduce__(self) -> tuple[type, tuple[int, str]]:
        return type(self), (self.index, str(self))


def refuse(column: pl.Series, bad: pl.Series, problem: str) -> None:
    """Raise for the first value that `bad` marks, if there is one."""
    if bad.any():
        index = int(bad.arg_true()[0])
        raise BadValueError(index, f"{str(column[index])[:60]!r} {problem}")


def is_text(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


def is_pandas(table: object) -> bool:
    """Tell a pandas frame without importing pandas, which is not required."""
    return "pandas" in sys.modules and isinstance(table, sys.modules["pandas"].DataFrame)


def is_arrow(table: object) -> bool:
    """Tell any table that offers Arrow's stream. A series offers it too, but is one column or one row."""
    return hasattr(table, "__arrow_c_stream__") and getattr(table, "ndim", 2) == 2 and not isinstance(table, pl.Series)


def is_spark(table: object) -> bool:
    """Tell a Spark frame without importing PySpark."""
    return "pyspark.sql" in sys.modules and isinstance(table, sys.modules["pyspark.sql"].DataFrame)


def from_objects(name: str, values: list[Any]) -> pl.Series:
    """Make a column of Python values. Values of several types become text, which loses nothing."""
    if (types := set(map(type, values))) != {str}:
        if types & {np.ndarray, tuple, set}:
            values = [
                np.array(list(v), object).tolist() if isinstance(v, np.ndarray | tuple | set) else v for v in values
            ]
        values = [value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value for value in values]
        values = [None if isinstance(value, float) and value != value else value for value in values]
    if len(set(map(type, values)) - {type(None)}) <= 1:
        with suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
            if not isinstance((column := pl.Series(name, values)).dtype, pl.Object):
                return column
    return pl.Series(name, [None if value is None else str(value) for value in values], dtype=pl.String)


def from_pandas(name: str, column: Any) -> pl.Series:
    """Convert a pandas column, without a copy where it holds plain numbers and without needing PyArrow."""
    dtype = column.dtype
    if hasattr(dtype, "categories"):
        categories, codes = [*dtype.categories.tolist(), None], column.array.codes  # a missing value's code is -1
        if len(codes) <= FEW_ROWS:
            return from_objects(name, [categories[code] for code in codes.tolist()])
        return from_objects(name, categories).gather(codes)
    if getattr(dtype, "tz", None) is not None:
        column = column.dt.tz_convert(None)
    if getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(name, column.array.__arrow_array__())
    if isinstance(column.dtype, np.dtype) and dtype.kind != "O":
        values = column.to_numpy()
        return pl.Series(name, values.astype("datetime64[us]") if dtype.kind == "M" else values)
    return from_objects(name, column.to_numpy(dtype=object, na_value=None).tolist())


def as_text(column: pl.Series) -> pl.Series:
    """Spell ids and categories one way: 1, 1.0 and "1.0" are "1", True and "TRUE" are "true", and "007" stays."""
    if column.dtype.is_integer():
        return column.cast(pl.String)
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Duration):
        raise InputError(
            f"Column {column.name!r} holds values of type {column.dtype.base_type()}, where text or numbers belong."
        )
    text = column.cast(pl.String).alias("text")
    if not text.str.contains(UNTIDY).any():
        return text.alias(column.name)
    tidy = pl.first().str.normalize("NFC").str.strip_chars().str.replace_all("\u00a0", " ", literal=True)
    tidy = tidy.str.replace(r"^(-?[0-9]+)\.0+$", "${1}").replace(RESPELT_WORDS)
    return text.to_frame().select(tidy).to_series().alias(column.name)


def parse_numbers(column: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Read text as numbers, with yes as 1, $5 as 5 and 5% as 0.05. Also mark what is neither that nor missing."""
    text = column.cast(pl.String)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers, pl.repeat(False, len(text), eager=True)
    words = text.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    flags = words.replace_strict(FLAG_WORDS, default=None, return_dtype=pl.Float64)
    bare = words.str.replace_all(rf"\s?({CURRENCY}|%$)\s?", "").str.replace("\u2212", "-", literal=True)
    numbers = bare.cast(pl.Float64, strict=False).fill_null(flags)
    numbers = (numbers / 100).zip_with(words.str.ends_with("%").fill_null(False), numbers)
    return numbers, numbers.is_null() & ~words.is_in(NO_NUMBER_WORDS).fill_null(True)


def as_numbers(column: pl.Series, wanted: str = "a number") -> pl.Series:
    """Give a column of integers or floats, in which a missing value is null or NaN."""
    dtype = column.dtype
    if type(dtype) in PLAIN:
        return column
    if isinstance(dtype, pl.Boolean | pl.Null):
        return column.cast(pl.UInt8)
    if dtype.is_numeric():
        return column.cast(pl.Float64)
    if dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if not is_text(dtype):
        raise InputError(f"Column {column.name!r} holds values of type {dtype.base_type()}, where {wanted} belongs.")
    numbers, bad = parse_numbers(column)
    refuse(column, bad, f"is not {wanted}. Correct it, or leave it empty if it is unknown")
    return numbers


def without_nan(numbers: pl.Series) -> pl.Series:
    """Make null the only form of a missing value."""
    return numbers.fill_nan(None) if numbers.dtype.is_float() and numbers.is_nan().any() else numbers
