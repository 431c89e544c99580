"""What kind of thing a column holds: numbers, categories, or something that no model can use."""

import numpy as np
import polars as pl

from clickrank.log.codes import MISSING, Codes, code_distinct, code_ids
from clickrank.log.distinct import Distinct
from clickrank.log.log import Log
from clickrank.log.members import MAX_FLAGS, Flat, is_list
from clickrank.log.names import ID_NAME, find_column, is_unnamed
from clickrank.log.roles import ROLES
from clickrank.log.table import Indices
from clickrank.log.times import looks_like_times
from clickrank.log.values import FLAG_WORDS, LOST_IF_NUMBER, NO_NUMBER_WORDS, parse_numbers, refuse

DATE = "is a date or time; derive features such as the hour or an item's age from it"
# Rarer categories than these count as unseen. Rankers that hash ids can use this many, and a float32 holds their codes.
MAX_CATEGORIES = 4_000_000
# The members of a list that are told apart at all.
MAX_MEMBERS = 10_000
# Free text is told from this many of a column's values.
TEXT_SAMPLE = 1_000
# A column names the item if it has this many values for each item, among at least this many items.
OWN_VALUES, MANY_ITEMS = 0.95, 50
# Text is a column of numbers with a fault in it if this share of its rows, or of its different values, are numbers.
MOSTLY_NUMBERS = 0.8
NUMBER_IN_ANY_STYLE = r"^\s*[-+(]?(\d+|\d{1,3}([., ]\d{3})+)([.,]\d+)?[-)]?\s*$"
# With fewer lists or values than this, every category is rare and nothing can be said.
FEW = 10
# A name is a word or three. Chinese and Japanese have no spaces, and about two characters to a word.
WORDS_IN_TEXT = 5
WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]{1,2}|\p{L}[^\s\p{Han}\p{Hiragana}\p{Katakana}]*"


def unusable(glimpse: pl.Series) -> str | None:
    """Why a column cannot be a feature at all, going by its type and some of its values."""
    dtype = glimpse.dtype
    if dtype.is_nested() and not is_list(dtype):
        return "holds records; give each of their fields a column"
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_nested():
        return "holds lists of lists or records"
    if dtype in (pl.Binary, pl.Object):
        return "holds neither numbers nor text"
    if dtype in (pl.Date, pl.Datetime, pl.Time):
        return DATE
    return None


def unwanted(glimpse: pl.Series) -> str | None:
    """Why a column is no feature unless it is asked for."""
    if is_unnamed(glimpse.name):
        return "has no name: it is the index of a data frame"
    if role := next((role for role in ROLES if find_column(role, [glimpse.name])), None):
        return f"is named like a role ({role}), and roles are features only when asked for"
    return DATE if looks_like_times(glimpse) else None


def holds_numbers(text: Distinct) -> bool:
    """Whether text is numeric. If it is nearly all numbers it is refused, lest it become categories unnoticed."""
    if len(text.values) <= TEXT_SAMPLE and all(map(_is_word, text.values.drop_nulls().to_list() or [""])):
        return False
    counts = pl.DataFrame({"text": text.values.cast(pl.String), "count": text.counts}).drop_nulls()
    if counts["text"].str.contains(LOST_IF_NUMBER).any():
        return False
    numbers, bad = parse_numbers(counts["text"])
    if not bad.any():
        return bool(numbers.count() or counts.is_empty())
    written = counts["text"].str.contains(NUMBER_IN_ANY_STYLE) | numbers.is_not_null()
    numeric = counts.filter(written & counts["text"].str.contains(r"\d"))
    known = counts.filter(bad | numbers.is_not_null())
    if max(len(numeric) / len(known), int(numeric["count"].sum()) / int(known["count"].sum())) >= MOSTLY_NUMBERS:
        column = text.values.gather(text.index)
        refuse(
            column,
            column.cast(pl.String).is_in(counts["text"].filter(bad).implode()),
            "is not a number, in a column of numbers. Correct it or leave it empty; or name the column in "
            "categorical= (--categorical) if it holds categories, or in ignore= (--ignore)",
        )
    return False


def _is_word(text: str) -> bool:
    """Whether text is plainly no number, no yes or no, and no word for a missing number."""
    word = text.strip().lower()
    return word[:1].isalpha() and word not in (*FLAG_WORDS, *NO_NUMBER_WORDS, "inf", "infinity")


def vocabulary(column: Distinct, log: Log) -> tuple[tuple[str, ...], str | None]:
    """A column's categories, most frequent first, and why they are of no use if so. It comes in canonical order."""
    ranks, ids = code_distinct(column.values)
    texts = ids.cast(pl.String)
    counts = np.bincount(ranks + 1, column.counts, len(ids) + 1)[1:]
    categories = tuple(texts.gather(np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]).to_list())
    if len(ids) < FEW:
        return categories, None
    if _is_free_text(texts):
        return categories, "is free text"
    if len(ids) == counts.sum():
        return categories, "is different in every row, like an id"
    if log.item is not None and _names_the_item(ranks[column.index], len(ids), log.item):
        return categories, "names the item, as an id does"
    # A value with more rows than the longest list is in several, which mostly settles it without a look at the rows.
    if log.n_lists >= FEW and counts[counts > np.diff(log.starts).max()].sum() < counts.sum() / 2:
        codes = ranks[column.index]
        known = codes != MISSING
        codes, lists = codes[known], log.list_of_row[known]
        one_list = np.empty(len(ids), np.int32)
        one_list[codes] = lists
        in_several = np.bincount(codes[one_list[codes] != lists], minlength=len(ids)) > 0
        if counts[in_several].sum() < counts.sum() / 2:
            return categories, "is an id or free text: most of its values occur in only one list"
    return categories, None


def _is_free_text(texts: pl.Series) -> bool:
    return bool(
        texts.gather_every(len(texts) // TEXT_SAMPLE + 1).str.count_matches(WORD).to_numpy().mean() >= WORDS_IN_TEXT
    )


def _names_the_item(codes: Codes, n_values: int, item: Codes) -> bool:
    """Catch a title or a second id: each item has one value, and hardly any two have the same."""
    if n_values < MANY_ITEMS or not OWN_VALUES * (int(item.max()) + 1) <= n_values <= item.max() + 1:
        return False
    of_item = np.empty(item.max() + 1, np.int32)
    of_item[item] = codes
    return bool((of_item[item] == codes).mean() >= OWN_VALUES)


def members(flat: Flat, rows: Indices) -> tuple[tuple[str, ...], tuple[str, ...], str | None]:
    """The members in these rows that get a flag, the others by frequency, and why the column is of no use if so."""
    if flat.members.dtype.is_nested():
        return (), (), "holds lists of lists or records"
    if flat.members.dtype.is_float() and (flat.members != flat.members.floor()).any():
        return (), (), "holds lists of numbers; give each number a column"
    codes, ids = code_ids(flat.members)
    copies = np.bincount(rows if flat.of_row is None else flat.of_row[rows], minlength=len(flat.lengths))
    counts = np.bincount(codes + 1, copies[flat.owners], minlength=len(ids) + 1)[1:]
    texts, counts = ids.cast(pl.String).filter(counts > 0), counts[counts > 0]
    frequent = tuple(texts.gather(np.argsort(-counts, kind="stable")[:MAX_MEMBERS]).to_list())
    objection = None
    if not frequent:
        objection = "is empty"
    elif len(texts) >= FEW and _is_free_text(texts):
        objection = "is free text"
    elif len(texts) >= FEW and counts.max() == 1:
        objection = "is different in every row, like an id"
    return frequent[:MAX_FLAGS], frequent[MAX_FLAGS:], objection


def is_row_id(column: pl.Series, rows_read: int) -> bool:
    """Whole numbers that never repeat may be honest counts. An id also runs without large gaps, or is named so."""
    if not column.dtype.is_integer() or column.count() < 2 * FEW or column.drop_nulls().is_duplicated().any():
        return False
    low, high = column.to_frame().select(low=pl.first().min(), high=pl.first().max()).row(0)
    return bool(high - low < 1.5 * rows_read or ID_NAME.search(column.name))
