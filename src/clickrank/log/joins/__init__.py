"""From the tables that a team has to one row for each item shown, with its features and its feedback."""

from clickrank.log.joins.tidy import KEYWORDS, read_items, tidy

__all__ = ["KEYWORDS", "read_items", "tidy"]
