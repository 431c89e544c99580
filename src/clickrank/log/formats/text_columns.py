"""Giving the columns of a text file their types. A column becomes numbers only if that loses nothing."""

import re
from collections.abc import Callable, Sequence

import polars as pl

from clickrank.log.formats.source import TextFormat
from clickrank.log.values import CURRENCY, LOST_IF_NUMBER, NO_NUMBER_WORDS, refuse

# Types are guessed from this many rows, so that a large file's numbers are never all held as text.
GUESS_ROWS = 1_000
OTHER_MARK = {".": ",", ",": "."}
SPACES = r" \u00a0\u202f'\u2019"
# These parse as floats, but as names they would not come back the same: 1.10, 12e3, Infinity.
RESPELT_IF_NUMBER = r"(?i)\.[0-9]*[1-9]0+$|^[0-9]+e[0-9]|[a-df-z]"
LEADING_ZERO, LOST = re.compile("[-+]?0[0-9]"), re.compile(LOST_IF_NUMBER)
THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}\.[0-9]{3}")  # or a number with three decimals


def type_columns(scan: Callable[[Sequence[int]], pl.LazyFrame], names: list[str], form: TextFormat) -> pl.DataFrame:
    """Type each column. One that breaks its guess further down is read again as text, and looked at whole.

    `scan` gives the columns under their numbers: the listed ones parsed as floats, and the rest as text.
    """
    as_written = {str(at): form.as_written(name) for at, name in enumerate(names)}
    head = scan([]).head(GUESS_ROWS).collect()
    guesses = {c.name: dtype for c in head if (dtype := _guess(c, form.decimal, as_written[c.name])) is not None}

    def read(floats: list[int]) -> pl.DataFrame:
        later = {key: dtype for key, dtype in guesses.items() if int(key) not in floats}
        casts = {key: pl.col(key).cast(dtype, strict=False) for key, dtype in later.items()}
        checks = {f"spoilt {key}": _spoilt(pl.col(key), dtype) for key, dtype in later.items()}
        frame = scan(floats).with_columns(**casts, **checks).collect(engine="streaming")
        spoilt = [key for key in later if frame[f"spoilt {key}"].any()]
        frame = frame.drop(list(checks))
        return frame.with_columns(scan([]).select(spoilt).collect()) if spoilt else frame

    try:  # a whole number is parsed afterwards, since only its text shows a leading zero
        frame = read([int(key) for key, dtype in guesses.items() if dtype == pl.Float64])
    except pl.exceptions.PolarsError:
        frame = read([])

    texts = [column for column in frame if column.dtype == pl.String]
    marks = {column.name: _possible_marks(column) for column in texts}
    proven = {mark for possible in marks.values() if len(possible) == 1 for mark in possible}
    proven |= {"."} if pl.Float64 in guesses.values() else set()
    usual = form.decimal or (proven.pop() if len(proven) == 1 else None)
    for column in texts:
        name, possible = names[int(column.name)], marks[column.name]
        if form.used is None or form.used(name) or len(possible) == 1 or usual:
            column = _with_points(column, name, possible, usual)
        frame = frame.with_columns(as_numbers_if_lossless(column, as_written[column.name]))
    frame.columns = names
    return frame


def _guess(head: pl.Series, decimal: str | None, as_written: bool) -> type[pl.DataType] | None:
    if not head.count() or head.cast(pl.Float64, strict=False).count() < head.count():
        return None
    texts = head.drop_nulls().to_list()
    if head.cast(pl.Int64, strict=False).count() == len(texts):
        return None if any(map(LEADING_ZERO.match, texts)) else pl.Int64
    if as_written or decimal == "," or any(LOST.match(text) for text in texts if "." not in text):
        return None
    return pl.Float64 if any("." in text and not THOUSANDS.fullmatch(text) for text in texts) else None


def _spoilt(text: pl.Expr, dtype: type[pl.DataType]) -> pl.Expr:
    failed = text.is_not_null() & text.cast(dtype, strict=False).is_null()
    if dtype != pl.Int64:
        return failed
    padded = text.str.starts_with("0") & (text.str.len_bytes() > 1)
    return failed | padded | text.str.starts_with("-0") | text.str.starts_with("+0")


def _filled(text: pl.Series) -> pl.Series:
    """The values that do not stand for a missing number, without padding."""
    text = text.str.strip_chars()
    return text.set(text.str.to_lowercase().is_in(NO_NUMBER_WORDS).fill_null(True), None)


def _possible_marks(text: pl.Series) -> list[str]:
    """The decimal marks under which a column is all numbers. 1,234 allows both; 1,5 and 1.234,5 only the comma."""
    if len(text) > GUESS_ROWS and not _possible_marks(text.head(GUESS_ROWS)):
        return []
    values = _filled(text)

    def pattern(mark: str) -> str:
        whole = rf"[0-9]*|[1-9][0-9]{{0,2}}([{OTHER_MARK[mark]}{SPACES}][0-9]{{3}})+"
        return rf"^[-+\u2212]?{CURRENCY}?\s?-?({whole})([{mark}][0-9]*)?([eE][-+]?[0-9]+)?\s?({CURRENCY}|%)?$|^-?inf$"

    return [mark for mark in OTHER_MARK if values.str.contains(pattern(mark)).all()]


def _with_points(text: pl.Series, name: str, possible: list[str], usual: str | None) -> pl.Series:
    """Rewrite a column of numbers with a decimal point and no marks between thousands."""
    if not possible:
        return text
    mark = possible[0] if len(possible) == 1 else usual
    if mark is None:
        refuse(
            text,
            text.str.contains(",", literal=True),
            f"in column {name!r} could have a decimal comma or a comma between thousands. "
            "Say which is the decimal mark with decimal= (--decimal), as ',' or '.'",
        )
        mark = "."
    return text.str.replace_all(rf"([0-9])[{OTHER_MARK[mark]}{SPACES}]", "${1}").str.replace(",", ".", literal=True)


def as_numbers_if_lossless(text: pl.Series, as_written: bool) -> pl.Series:
    start = text.head(GUESS_ROWS)
    unparsed = start.filter(start.cast(pl.Float64, strict=False).is_null()).drop_nulls()
    if len(unparsed) and (filled := _filled(unparsed.head(10))).cast(pl.Float64, strict=False).count() < filled.count():
        return text
    plain = text.cast(pl.Float64, strict=False)
    if plain.count() == text.count() and not plain.is_nan().any():
        values = text
    else:
        values = text.str.strip_chars() if as_written else _filled(text)
    lossy = f"{LOST_IF_NUMBER}|{RESPELT_IF_NUMBER}" if as_written else LOST_IF_NUMBER
    if not values.count() or values.str.contains(lossy).any():
        return text
    for dtype in pl.Int64, pl.Float64:
        if (numbers := values.cast(dtype, strict=False)).count() == values.count():
            return numbers
    return text
