"""Several methods on one split of a log, and the winner."""

from clickrank.comparison.contest import compare
from clickrank.comparison.result import Comparison, Entry

__all__ = ["Comparison", "Entry", "compare"]
