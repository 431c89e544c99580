"""Reading dates and times, as people and programs write them. One without a zone is taken as UTC."""

import re

import polars as pl

from clickrank.log.values import BadValueError, as_text, is_text, refuse, without_nan

PARTS = (
    r"(?i)^(?<date>.*?)(?:(?:T|,? +)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:[.,][0-9]+)?))?"
    r"\s*(?<half>[AP]M)?\s*(?:Z|UTC|GMT)?\s*(?:(?<sign>[+-])(?<zone_hour>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?)?$"
)
# Dates are matched with their punctuation made into single spaces.
YEAR_FIRST = ("%Y %m %d",)
NAMED_MONTH = ("%d %B %y", "%d %B %Y", "%B %d %Y", "%A %d %B %Y", "%A %B %d %Y")
DAY_FIRST, MONTH_FIRST = ("%d %m %y", "%d %m %Y"), ("%m %d %y", "%m %d %Y")
# Seconds since 1970 stay below this until the year 5138, and milliseconds have been above it since 1973.
MOST_SECONDS = 1e11
# Seconds since 1970 in the years 2001 to 2096.
RECENT_SECONDS = (1e9, 4e9)
# A spreadsheet counts days from 1900, with the time as a fraction. These are the years 2000 to 2050.
SPREADSHEET_DAYS, DAYS_TO_1970 = (36_526, 55_000), 25_569
DAY = 86_400_000_000
# What programs write, which needs no taking apart.
ISO_FORMS = ("%Y-%m-%dT%H:%M:%S%.fZ", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f%:z")
TIME_NAME = re.compile(r"(?i)time|date|(^|_)(ts|at)$")


def as_times(column: pl.Series) -> pl.Series:
    """Microseconds since 1970, or null."""
    if column.dtype in (pl.Date, pl.Datetime):
        return column.dt.epoch("us")
    if column.dtype.is_numeric():
        return _from_numbers(column)
    if is_text(column.dtype) and (plain := _from_plain_text(column.cast(pl.String))) is not None:
        return plain
    text = as_text(column)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.count() == text.count():
        return _from_numbers(numbers)
    if numbers.count() and looks_like_times(numbers.alias("time")):  # a stream whose clients differ
        return as_times(text.set(numbers.is_not_null(), None)).fill_null(_from_numbers(numbers))
    distinct = text.drop_nulls().unique()
    day_first, month_first = _from_text(distinct)
    times = day_first if day_first.count() >= month_first.count() else month_first
    advice = "Write times as 2024-03-31 17:45:00"
    refuse(column, text.is_in(distinct.filter(times.is_null()).implode()), f"is not a date or time. {advice}")
    if not month_first.has_nulls():
        unsure = text.is_in(distinct.filter(times != month_first).implode())
        refuse(column, unsure, f"could have the day or the month first, and no other row settles it. {advice}")
    return text.replace_strict(distinct, times, default=None)


def looks_like_times(column: pl.Series) -> bool:
    """Whether a column holds dates: by its type, its text, or as a count since 1970 under a name that says so."""
    if column.dtype.is_numeric():
        if not TIME_NAME.search(column.name) or not without_nan(column).count():
            return False
        try:
            return bool((_from_numbers(column) / 1e6).is_between(*RECENT_SECONDS).all())
        except BadValueError:
            return False
    if not is_text(column.dtype):
        return column.dtype in (pl.Date, pl.Datetime)
    text = as_text(column).drop_nulls()
    # Versions and sizes such as 1.2.10 could pass for dates with a short year.
    if text.is_empty() or not text.str.contains(r"[0-9]{4}|[0-9]:[0-9]|/.*/|-[A-Za-z]{3}-").all():
        return False
    return any(not times.has_nulls() for times in _from_text(text.unique()))


def _from_plain_text(text: pl.Series) -> pl.Series | None:
    first = text.drop_nulls().head(1)
    if first.str.contains("^[0-9]+$").all():
        numbers = text.cast(pl.Int64, strict=False)
        return _from_numbers(numbers) if numbers.count() == text.count() else None
    for form in ISO_FORMS if text.str.find("-", literal=True).eq(4).all() else ():
        if first.str.to_datetime(form, strict=False).count():
            times = text.str.to_datetime(form, time_unit="us", strict=False)
            return times.dt.epoch("us") if times.count() == text.count() else None
    return None


def _from_numbers(column: pl.Series) -> pl.Series:
    """Take the unit from the size. Smaller numbers, such as day numbers, are read as seconds and keep their order."""
    numbers = without_nan(column.cast(pl.Float64))
    refuse(column, numbers.abs() >= MOST_SECONDS * 1e9, "is too large for a time since 1970")
    if numbers.is_between(*SPREADSHEET_DAYS).all() and (numbers != numbers.floor()).any():
        return ((numbers - DAYS_TO_1970) * (DAY / 1e6)).round().cast(pl.Int64) * 1_000_000
    size, per_unit = pl.first().abs().max(), pl.lit(1e-3)
    for factor in 1e6, 1e3, 1.0:
        per_unit = pl.when(size < MOST_SECONDS * factor).then(1e6 / factor).otherwise(per_unit)
    return numbers.to_frame().select((pl.first() * per_unit).round().cast(pl.Int64)).to_series()


def _from_text(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Read times as if the day came before the month and as if it came after, with null where that fails."""

    def number(part: str) -> pl.Expr:
        return pl.col(part).str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)

    parts = text.str.extract_groups(PARTS).struct.unnest()
    half = pl.col("half").str.to_uppercase()
    hour = pl.when(half.is_null()).then(number("hour")).otherwise(number("hour") % 12 + 12 * (half == "PM"))
    zone = (number("zone_hour") * 60 + number("zone_minute")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    seconds = (hour * 60 + number("minute") - zone) * 60 + number("second")
    valid = (hour <= 24) & (number("minute") < 60) & (number("second") < 61)
    clock = parts.select(pl.when(valid).then((seconds * 1e6).round().cast(pl.Int64))).to_series()

    dates = parts["date"].unique()
    plain = dates.str.replace_all(r"[-/.,\s年月日]+", " ").str.strip_chars()
    year_first = plain.str.contains("^[0-9]{4}")

    def read(order: tuple[str, ...]) -> pl.Series:
        attempts = [
            pl.when(year_first == (form in YEAR_FIRST)).then(plain.str.to_date(form, strict=False))
            for form in YEAR_FIRST + NAMED_MONTH + order
        ]
        days = pl.select(pl.coalesce(attempts).dt.epoch("us")).to_series()
        return parts["date"].replace_strict(dates, days, default=None) + clock

    return read(DAY_FIRST), read(MONTH_FIRST)
