"""The report: one HTML file that needs no network and no script.

A report is a list of sections, and a section is a list of the blocks in `blocks`, which the command line can print too.
To add a topic, write a function that returns a `Section`.
"""

from clickrank.report.blocks import Section
from clickrank.report.page import write_report

__all__ = ["Section", "write_report"]
