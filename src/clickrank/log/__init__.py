"""Reading a log: its roles, lists, slots and features, and how to split it.

To read a new log as a model's own was read, use `read_log(source, like=model.reading)`.
"""

from clickrank.log.encoder import Encoder
from clickrank.log.joins import read_items
from clickrank.log.log import Log
from clickrank.log.read import read_log
from clickrank.log.reading import Reading
from clickrank.log.roles import ROLES
from clickrank.log.slots import Slots
from clickrank.log.sources import read_table
from clickrank.log.splits import SPLITS, HeldOut, folds, hold_out

__all__ = [
    "ROLES",
    "SPLITS",
    "Encoder",
    "HeldOut",
    "Log",
    "Reading",
    "Slots",
    "folds",
    "hold_out",
    "read_items",
    "read_log",
    "read_table",
]
