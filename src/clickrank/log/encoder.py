"""Turning feature columns into the numbers that a model takes, in the same way for training and for scoring."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.errors import InputError
from clickrank.log.members import Flat, Summary, derived_names, other_name
from clickrank.log.names import LISTED, find_column, literal, no_such_column, tidy_names
from clickrank.log.values import (
    FITS_FLOAT32,
    PLAIN,
    BadValueError,
    as_numbers,
    from_objects,
    from_pandas,
    is_arrow,
    is_pandas,
    is_text,
)
from clickrank.log.vocabulary import Vocabulary

Floats = NDArray[np.float32] | NDArray[np.float64]

FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
PLAIN_NUMPY = {type(np.dtype(code)) for code in "?bBhHiIlLqQfd"}
CANDIDATES = "The table of candidates"
VALUES_AT_ONCE = 2**23  # in one of the matrices of a large table


class CandidateError(InputError):
    """A value among the candidates cannot be read. Whoever knows their file can say more exactly where."""

    fault: tuple[str, BadValueError]


@dataclass(frozen=True)
class Encoder:
    """A model's features, in order, and the categories of those that are categorical.

    A category's code is its index in `categories[name]`. A missing value and an unseen category are both NaN.
    A column of lists gives several of the `names` (see `members`), and `lists` has the members that get one each.
    """

    names: tuple[str, ...]
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)
    lists: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        tables = {"categories": self.categories, "lists": self.lists}
        return {"names": list(self.names)} | {key: {n: list(c) for n, c in t.items()} for key, t in tables.items()}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Encoder":
        categories, lists = ({name: tuple(c) for name, c in data[key].items()} for key in ("categories", "lists"))
        return cls(tuple(data["names"]), categories, lists)

    @cached_property
    def derived(self) -> dict[str, tuple[str, int]]:
        """For each name that a column of lists can give, that column, and the name's place in its `Summary`."""
        return {
            name: (source, at)
            for source, members in self.lists.items()
            for at, name in enumerate(derived_names(source, members))
        }

    @cached_property
    def source_of(self) -> dict[str, str]:
        """The column that each of the `names` comes from."""
        return {name: self.derived[name][0] if name in self.derived else name for name in self.names}

    @cached_property
    def sources(self) -> tuple[str, ...]:
        """The columns that a table of candidates must have."""
        return tuple(dict.fromkeys(self.source_of.values()))

    @property
    def kinds(self) -> dict[str, str]:
        """What each of the `sources` holds."""
        other = dict.fromkeys(self.categories, "categorical") | dict.fromkeys(self.lists, "list")
        return {name: other.get(name, "numeric") for name in self.sources}

    def extended(self, other: "Encoder") -> "Encoder":
        """The same features with every old code, and after those the categories that only `other` has."""
        categories = dict(self.categories)
        for name in self.categories:
            source = self.derived[name][0] if name in self.derived else name
            if theirs := find_column(source, list(other.lists if source in self.lists else other.categories)):
                categories[name] += tuple(self._vocabulary(source).lacking(other._known(theirs)))
        return replace(self, categories=categories)

    def matrix(self, candidates: Any) -> Floats:
        """Encode a Polars, pandas or Arrow table, or a matrix whose columns are in order.

        A matrix of objects or text holds the values of the `sources`. A matrix of numbers has a column for each of the
        `names`, and holds the code of each category.
        """
        if isinstance(candidates, np.ndarray):
            return self._from_matrix(candidates)
        if isinstance(candidates, pl.DataFrame):
            return self._from_polars(candidates)
        if is_pandas(candidates):
            return self._from_pandas(candidates)
        if isinstance(candidates, pl.LazyFrame):
            return self._from_polars(candidates.collect())
        if is_arrow(candidates):
            return self._from_polars(pl.DataFrame(candidates))
        if isinstance(candidates, list | tuple):
            return self._from_matrix(_as_objects(candidates))
        raise InputError(f"The candidates must be a data frame or a matrix, not {type(candidates).__name__}.")

    def matrices(self, candidates: Any) -> Iterator[Floats]:
        """The same for a few of a large Polars table's rows at a time, so that no copy of it all is made."""
        rows = max(VALUES_AT_ONCE // max(len(self.names), 1), 1)
        if not isinstance(candidates, pl.DataFrame) or candidates.height <= rows or self._parses_numbers(candidates):
            yield self.matrix(candidates)
            return
        try:
            yield from map(self._from_polars, candidates.iter_slices(rows))
        except CandidateError:
            self._from_polars(candidates)  # which names the row of the whole table
            raise

    def _parses_numbers(self, frame: pl.DataFrame) -> bool:
        """Whether a numeric feature comes as text, whose decimal mark only the whole column can show."""
        schema, columns = frame.schema, self.locate(frame.columns, CANDIDATES)
        return any(is_text(schema[columns[at]]) for at in self._numeric_sources)

    def encode(self, name: str, column: pl.Series) -> Floats:
        """Encode one feature from its source column. The result may share its memory, so do not write to it."""
        if name in self.derived:
            source, at = self.derived[name]
            return self.summary(source, Flat.of(column)).column(at)
        if name in self.categories:
            return self._vocabulary(name).codes(column.alias(literal(name)))
        numbers = as_numbers(column.alias(literal(name)))
        return numbers.cast(pl.Float32 if type(numbers.dtype) in FITS_FLOAT32 else pl.Float64).to_numpy()

    def encode_distinct(self, name: str, values: pl.Series) -> Floats:
        """The same for a categorical feature's values that do not repeat."""
        return self._vocabulary(name).join(values)

    def encode_source(self, source: str, column: pl.Series) -> dict[str, Floats]:
        """Every feature that one of the `sources` gives."""
        if source not in self.lists:
            return {source: self.encode(source, column)}
        return self._by_name(source, Flat.of(column))

    def encode_lists(self, source: str, values: Sequence[Any]) -> dict[str, Floats]:
        """The same for a column of lists that is still in Python values."""
        return self._by_name(source, Flat.of_values(values))

    def summary(self, source: str, flat: Flat) -> Summary:
        return Summary.of(
            flat, self._vocabulary(source).codes(flat.members.alias(literal(source))), len(self.lists[source])
        )

    def locate(self, available: list[str], where: str) -> list[str]:
        """Find each of the `sources` among a table's columns, allowing for another letter case."""
        if set(available).issuperset(self.sources):
            return list(self.sources)
        found = [find_column(name, available) for name in self.sources]
        if missing := [name for name, column in zip(self.sources, found, strict=True) if column is None]:
            others = f" It also lacks {', '.join(map(repr, missing[1:]))}." if missing[1:] else ""
            raise InputError(no_such_column(where, missing[0], "a feature of the model", available) + others)
        return [column for column in found if column is not None]

    def _known(self, source: str) -> tuple[str, ...]:
        if source in self.lists:
            return self.lists[source] + self.categories.get(other_name(source), ())
        return self.categories[source]

    def _vocabulary(self, source: str) -> Vocabulary:
        if source not in self._vocabularies:
            self._vocabularies[source] = Vocabulary(self._known(source))
        return self._vocabularies[source]

    @cached_property
    def _vocabularies(self) -> dict[str, Vocabulary]:
        return {}

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        """Where in the matrix each source's features go."""
        places: dict[str, list[int]] = {source: [] for source in self.sources}
        for at, name in enumerate(self.names):
            places[self.source_of[name]].append(at)
        return places

    def _block(self, source: str, flat: Flat) -> Floats:
        wanted = [self.derived[self.names[at]][1] for at in self._places[source]]
        return self.summary(source, flat).block()[:, _span(wanted)]

    def _by_name(self, source: str, flat: Flat) -> dict[str, Floats]:
        return dict(zip((self.names[at] for at in self._places[source]), self._block(source, flat).T, strict=True))

    def _from_matrix(self, matrix: NDArray[Any]) -> Floats:
        encoded = matrix.dtype.kind in "biuf"
        names = self.names if encoded else self.sources
        if matrix.ndim != 2 or matrix.shape[1] != len(names):
            more = f" and {len(names) - 4 * LISTED} more" if len(names) > 4 * LISTED else ""
            raise InputError(
                f"The matrix has shape {matrix.shape}, but the model takes a row for each candidate "
                f"and {len(names)} columns: {', '.join(names[: 4 * LISTED])}{more}."
            )
        if not encoded:
            return self._complete(np.empty((len(matrix), 0), np.float32), [], lambda at: matrix[:, at].tolist())
        if self.categories:
            self._check_codes(matrix)
        return np.ascontiguousarray(matrix if matrix.dtype in FLOATS else matrix.astype(np.float64))

    def _check_codes(self, matrix: Floats) -> None:
        advice = "Pass a data frame, or a matrix of dtype object that holds the values."
        for name, categories in self.categories.items():
            if name not in self.source_of:
                continue
            if name not in self.derived and self._vocabulary(name).all_numbers:
                raise InputError(
                    f"The categories of {name!r} are numbers, so a matrix of numbers could hold either them or their "
                    f"codes. {advice}"
                )
            codes = matrix[:, self.names.index(name)]
            if (bad := np.abs(codes - codes.clip(0, len(categories) - 1).round()) > 0).any():
                raise InputError(
                    f"In a matrix of numbers, {name!r} must hold a category's code (0 to {len(categories) - 1}) "
                    f"or NaN, but row {bad.argmax() + 1} holds {codes[bad][0]:g}. {advice}"
                )

    def _from_polars(self, frame: pl.DataFrame) -> Floats:
        columns = frame.columns
        names = self.locate(columns, CANDIDATES)
        frame = frame[names] if names and names != columns else frame
        plain = self._numeric([type(dtype) in PLAIN for dtype in frame.dtypes])
        part = frame if len(plain) == len(names) else frame[[names[at] for at in plain]]
        block = part.to_numpy(order="c") if plain else np.empty((frame.height, 0), np.float32)
        return self._complete(block, plain, frame.to_series)

    def _from_pandas(self, frame: Any) -> Floats:
        names = frame.columns.tolist()
        labels = list(map(str, names))
        index, dtypes = {label: at for at, label in enumerate(labels)}, frame.dtypes.tolist()
        found = [index[name] for name in self.locate(labels, CANDIDATES)]
        if len(index) < len(labels):
            tidy_names([label for label in labels if index[label] in found], "the table of candidates")
        plain = self._numeric([type(dtypes[at]) in PLAIN_NUMPY for at in found])
        wanted = [found[at] for at in plain]
        part = frame if wanted == list(range(len(labels))) else frame.take(wanted, axis=1)
        block = part.to_numpy(np.result_type(np.float32, *{dtypes[at] for at in wanted}))
        return self._complete(block, plain, lambda at: frame[names[found[at]]])

    def _numeric(self, plain: list[bool]) -> list[int]:
        """The sources that are numeric features, among those whose columns are plain numbers."""
        return [at for at in self._numeric_sources if plain[at]]

    @cached_property
    def _numeric_sources(self) -> list[int]:
        return [at for at, kind in enumerate(self.kinds.values()) if kind == "numeric"]

    def _encode_any(self, source: str, values: Any) -> Floats:
        """One source's features, from a Polars or pandas column or a list of Python values."""
        if isinstance(values, list):
            if source in self.lists:
                return self._block(source, Flat.of_values(values))
            values = from_objects("", values)
        elif not isinstance(values, pl.Series):
            if source in self.categories:
                return self._vocabulary(source).pandas_codes(values)
            values = from_pandas("", values)
        return self._block(source, Flat.of(values)) if source in self.lists else self.encode(source, values)

    def _complete(self, block: NDArray[Any], plain: list[int], column: Callable[[int], Any]) -> Floats:
        """Join the sources that were plain numbers, and so came as one block, to the rest, which come singly."""
        if len(plain) == len(self.names) and block.dtype in FLOATS:
            return np.ascontiguousarray(block)
        rest = {}
        for at in sorted(set(range(len(self.sources))).difference(plain)):
            source = self.sources[at]
            try:
                rest[source] = self._encode_any(source, column(at))
            except BadValueError as bad:
                error = CandidateError(f"Column {source!r}, row {bad.index + 1} of the candidates: {bad}.")
                error.fault = source, bad
                raise error from None
        dtype = np.result_type(np.float32, block, *{values.dtype for values in rest.values()})
        matrix = np.empty((len(block), len(self.names)), dtype)
        matrix[:, _span([self._places[self.sources[at]][0] for at in plain])] = block
        for source, encoded in rest.items():
            matrix[:, _span(self._places[source]) if encoded.ndim == 2 else self._places[source][0]] = encoded
        return matrix


def _span(places: list[int]) -> slice | list[int]:
    """Columns that lie side by side are copied several times as fast as a slice."""
    return slice(places[0], places[-1] + 1) if places and places == list(range(places[0], places[-1] + 1)) else places


def _as_objects(rows: Sequence[Any]) -> NDArray[Any]:
    """Rows of Python values as a matrix. Lists of one length in every cell stay cells."""
    matrix = np.array(rows, dtype=object)
    if matrix.ndim <= 2:
        return matrix
    return np.fromiter((cell for row in rows for cell in row), object).reshape(matrix.shape[:2])
