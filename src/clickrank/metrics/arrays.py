"""Turning whatever the caller has into checked NumPy arrays."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clickrank.curves.walks import Floats
from clickrank.errors import InputError

if TYPE_CHECKING:
    import polars as pl

GLANCE = 1_000  # Enough rows to see whether they come list by list. A wrong guess costs only time.
MAX_LABEL = 1e100  # Far above any grade or revenue, and low enough that no sum overflows.

Integers = NDArray[np.int64]
Numbers = NDArray[Any]  # Integers or floats, as they came: a conversion would cost time, and precision above 2**53.


def numbers(name: str, values: ArrayLike, rows: int | None = None) -> Numbers:
    """A flat numeric array, of `rows` entries if that is given. An empty value becomes NaN."""
    try:
        array = np.asarray(values)
        if array.dtype == object and not any(isinstance(value, str | bytes) for value in array.flat):
            array = np.where(_each_is_missing(array), np.nan, array).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a flat array of numbers, one for each row.") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be numbers, not text or dates. Convert them first.")
    _check_shape(name, array.shape, rows)
    return array.view(np.uint8) if array.dtype == bool else array


def refuse(name: str, values: Numbers, wrong: NDArray[np.bool_], advice: str) -> None:
    """Name the first of the wrong values, if there is one."""
    if wrong.any():
        first = int(wrong.argmax())
        found = "NaN or empty" if np.isnan(values[first]) else f"{values[first]:g}"
        raise InputError(f"{name}[{first}] is {found} ({wrong.sum():,} of {len(wrong):,} rows are wrong). {advice}")


def grades(name: str, values: ArrayLike) -> Numbers:
    """Labels, which are finite and at least 0."""
    array = numbers(name, values)
    if not (array.min() >= 0 and array.max().item() <= MAX_LABEL):
        refuse(name, array, ~((array >= 0) & (array <= np.float64(MAX_LABEL))), f"Use values from 0 to {MAX_LABEL:g}.")
    return array


def flags(name: str, values: ArrayLike, rows: int | None = None) -> NDArray[np.bool_]:
    """0 or 1, or true or false."""
    array = numbers(name, values, rows)
    refuse(name, array, (array != 0) & (array != 1), "Use 0 and 1, or false and true.")
    return array.astype(bool)


def fractions(name: str, values: ArrayLike, rows: int | None = None) -> Floats:
    """Numbers from 0 to 1."""
    array = numbers(name, values, rows)
    refuse(name, array, ~((array >= 0) & (array <= 1)), "Use values from 0 to 1.")
    return array.astype(np.float64, copy=False)


def sums(groups: NDArray[np.integer[Any]], values: Floats, count: int = 0) -> Floats:
    """The sum of the values in each of at least `count` groups."""
    return np.bincount(groups, values, count).astype(np.float64, copy=False)


def factorize(values: Numbers) -> tuple[Numbers, Integers]:
    """The distinct numbers in rising order, and each value's index among them."""
    low, high = values.min().item(), values.max().item()
    if high - low <= 2 * len(values) and abs(low) + abs(high) < 2**53:  # A table this small beats any sort.
        whole = values.astype(np.int64, copy=False)
        if values.dtype.kind != "f" or np.array_equal(whole, values):
            offset = whole - int(low) if low else whole
            occurs = np.zeros(int(high - low) + 1, dtype=bool)
            occurs[offset] = True
            codes = offset if occurs.all() else (np.cumsum(occurs) - 1)[offset]
            return (np.flatnonzero(occurs) + int(low)).astype(values.dtype), codes
    return np.unique(values, return_inverse=True)


def identify(name: str, ids: Any, rows: int) -> tuple[NDArray[Any], Integers]:
    """The distinct ids, and each row's index among them. Without ids, all rows are one list."""
    if ids is None:
        return np.zeros(1, dtype=np.int64), np.zeros(rows, dtype=np.int64)
    if isinstance(ids, str | bytes | set | dict) or not hasattr(ids, "__len__"):
        raise InputError(f"{name} must be a flat array with an id for each row, not {type(ids).__name__}.")
    _check_shape(name, getattr(ids, "shape", (len(ids),)), rows)
    dtype = getattr(ids, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "iu":
        return factorize(np.asarray(ids))
    return _identify_column(name, ids)


def _identify_column(name: str, ids: Any) -> tuple[NDArray[Any], Integers]:
    """Polars hashes ids of one type many times faster than Python does."""
    import polars as pl

    dtype = getattr(ids, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind == "O":
        ids = np.asarray(ids)
        ids = ids if isinstance(ids[0], str) else ids.tolist()
    if isinstance(ids, list | tuple) and not isinstance(ids[0], str | int):
        return _identify_objects(name, ids)
    try:
        column = ids if isinstance(ids, pl.Series) else pl.Series(ids)
    except (TypeError, ValueError, OverflowError, ImportError):  # Mixed types, or pandas without Arrow.
        return _identify_objects(name, ids)
    if column.dtype.is_nested() or column.dtype == pl.Object:
        return _identify_objects(name, column.struct.unnest().rows() if column.dtype == pl.Struct else column)
    missing = column.fill_nan(None).is_null() if column.dtype.is_float() else column.is_null()
    if missing.any():
        raise _missing_id(name, int(missing.arg_true()[0]))
    if column.dtype.is_integer() and column.dtype not in (pl.Int128, pl.UInt128):
        return factorize(column.to_numpy())
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        return _identify_text(column.cast(pl.String))
    distinct = column.unique().sort()
    return np.array(distinct.to_list(), dtype=object), column.rank("dense").to_numpy().astype(np.int64) - 1


def _identify_text(column: "pl.Series") -> tuple[NDArray[Any], Integers]:
    """If the rows come list by list, only the first of each run is looked up, and the codes keep that order."""
    import polars as pl

    categories = pl.Categories.random()  # Fresh ones, so that the codes have no gaps.
    if column.head(GLANCE).rle().len() < min(len(column), GLANCE) // 2:
        starts = np.append(0, (column[1:] != column[:-1]).arg_true().to_numpy() + 1)
        coded = column.gather(starts).cast(pl.Categorical(categories))
        codes = np.repeat(coded.to_physical().to_numpy().astype(np.int64), np.diff(starts, append=len(column)))
        return _texts_of(coded).to_numpy(), codes
    coded = column.cast(pl.Categorical(categories))
    distinct = _texts_of(coded)
    order = distinct.arg_sort().to_numpy()  # Sorting here is many times faster than leaving it to the result.
    return distinct.gather(order).to_numpy(), np.argsort(order).take(coded.to_physical().to_numpy())


def _texts_of(coded: "pl.Series") -> "pl.Series":
    """The text of each code. `Categories.to_series` would fetch them one by one in Python."""
    distinct = coded.unique()
    return distinct.cast(str).gather(distinct.to_physical().arg_sort())


def _identify_objects(name: str, ids: Any) -> tuple[NDArray[Any], Integers]:
    """Ids of any hashable types."""
    try:
        distinct = dict.fromkeys(ids)
    except TypeError as error:
        raise InputError(f"{name} must hold one id for each row, such as a number, text or a tuple.") from error
    if any(map(_is_missing, distinct)):
        raise _missing_id(name, next(row for row, value in enumerate(ids) if _is_missing(value)))
    code: dict[Hashable, int] = {value: index for index, value in enumerate(distinct)}
    return np.fromiter(distinct, object), np.fromiter(map(code.__getitem__, ids), np.int64)


def _is_missing(value: Any) -> bool:
    """None, NaN, NaT or pandas' NA, of which the last three do not equal themselves."""
    same = value == value
    return value is None or (same is not True and same is not np.True_)


def _each_is_missing(values: NDArray[Any]) -> NDArray[np.bool_]:
    return np.fromiter(map(_is_missing, values.flat), bool).reshape(values.shape)


def _missing_id(name: str, row: int) -> InputError:
    return InputError(f"{name}[{row}] is empty. Give every row an id, or leave such rows out.")


def _check_shape(name: str, shape: tuple[int, ...], rows: int | None) -> None:
    if len(shape) != 1:
        raise InputError(f"{name} has the shape {shape}. Pass a flat array with one entry for each row.")
    if rows is not None and shape[0] != rows:
        raise InputError(f"{name} has {shape[0]:,} entries but there are {rows:,} labels. Pass one for each row.")
    if shape[0] == 0:
        raise InputError(f"{name} is empty. A metric needs at least one row.")
