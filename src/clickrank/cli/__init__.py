"""The command line: a thin face on the library, with a file for each command.

Help must be instant, so no module here imports NumPy, Polars or Rich before a command runs.
"""

from clickrank.cli.app import app, main

__all__ = ["app", "main"]
