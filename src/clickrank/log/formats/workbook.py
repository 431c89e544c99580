"""Excel and OpenDocument workbooks. A sheet is turned into CSV, so that it is read by the same rules."""

import logging
from typing import TYPE_CHECKING

import polars as pl

from clickrank.errors import InputError
from clickrank.log.formats.delimited import HEAD_ROWS, header_row, read_delimited
from clickrank.log.formats.source import Sheet, TextFormat
from clickrank.log.names import ID_NAME

if TYPE_CHECKING:
    import fastexcel

# One sheet is the data, and the others are notes about it, if it has this share of the cells.
MOST_CELLS = 0.9
# A spreadsheet keeps 15 digits.
EXACT = 1e15


def read_workbook(name: str, data: bytes, chosen: str | None, form: TextFormat) -> Sheet:
    import fastexcel

    logging.getLogger("fastexcel").setLevel(logging.ERROR)  # it warns of every empty column
    try:
        book = fastexcel.read_excel(data)
        title = _choose(name, book, chosen)
        head = book.load_sheet(title, header_row=None, n_rows=HEAD_ROWS, skip_rows=0, dtypes="string").to_polars()
        rows = [[cell or "" for cell in row] for row in head.rows()]
        if not any(map(any, rows)):
            raise InputError(f"{name} is empty.")
        at = header_row(rows, head.width)
        body = book.load_sheet(title, header_row=None, skip_rows=at + 1, schema_sample_rows=None).to_polars()
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"Cannot read the workbook {name}: {cause}. Save it again, without a password.") from error
    header = pl.DataFrame([rows[at]], orient="row").write_csv(include_header=False)
    for heading, column in zip(rows[at], body, strict=False):
        if ID_NAME.search(heading.strip()) and column.dtype == pl.Float64 and (column.abs() >= EXACT).any():
            raise InputError(
                f"Column {heading!r} of {name} holds long ids as numbers, so each has lost its last digits. "
                "Export the ids again, as text."
            )
    cells = pl.DataFrame([_as_typed_in(column) for column in body])
    text = header + cells.write_csv(include_header=False, float_scientific=False, datetime_format="%F %T%.f")
    sheet = read_delimited(name, text.encode(), form)
    several = chosen is None and len(book.sheet_names) > 1
    return sheet._replace(notes=(f"Of the sheets in {name}, {title!r} was read.",) if several else ())


def _choose(name: str, book: "fastexcel.ExcelReader", chosen: str | None) -> str:
    titles = book.sheet_names
    if chosen is not None and chosen not in titles:
        raise InputError(f"{name} has no sheet {chosen!r}. Its sheets are: {', '.join(titles)}.")
    if chosen is not None or len(titles) == 1:
        return chosen or titles[0]
    sheets = (book.load_sheet(title, header_row=None, dtypes="string") for title in titles)
    cells = {s.name: s.total_height * s.width * (s.visible == "visible" and s.width > 1) for s in sheets}
    largest = max(cells, key=cells.__getitem__)
    if cells[largest] < MOST_CELLS * sum(cells.values()):
        raise InputError(f"{name} has several sheets ({', '.join(titles)}). Name one, as in {name}#{largest}.")
    return largest


def _as_typed_in(column: pl.Series) -> pl.Series:
    """A spreadsheet stores every number as a float."""
    if column.dtype == pl.Float64 and ((column == column.floor()) & (column.abs() < EXACT)).all():
        return column.cast(pl.Int64)
    if column.dtype == pl.Float64 and (column.abs() >= EXACT).any():
        return pl.Series(column.name, [None if value is None else f"{value:.16e}" for value in column])
    return column.dt.total_milliseconds() / 1e3 if column.dtype == pl.Duration else column
