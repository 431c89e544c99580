"""Results on standard output and progress on standard error. Nothing printed is ever read as markup."""

import json
import math
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table as Grid
from rich.text import Text

from clickrank.cli.messages import printable, with_flags
from clickrank.cli.options import SHARED
from clickrank.progress import listening
from clickrank.report.blocks import Block, Heading, Notes, Paragraph, Table

WIDEST = 100  # characters; longer lines are hard to read
BAR = 20
KEYWORDS = {keyword for group in SHARED for keyword in group.flags}


@contextmanager
def progress() -> Iterator[None]:
    """Draw the library's progress: a bar that goes away in a terminal, and elsewhere one line for each stage."""
    console, seen = Console(stderr=True), set()
    columns = SpinnerColumn("line"), TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    tasks: dict[str, Any] = {}

    def draw(stage: str, done: int, total: int | None) -> None:
        if stage not in tasks:
            while tasks:
                bar.remove_task(tasks.popitem()[1])
            tasks[stage] = bar.add_task(stage, total=total)
        bar.update(tasks[stage], completed=done, total=total)

    def announce(stage: str, done: int, total: int | None) -> None:
        if stage not in seen:
            seen.add(stage)
            console.print(Text(f"{stage}..."))

    if console.is_interactive:
        with bar, listening(draw):
            yield
    else:
        with listening(announce):
            yield


def show(blocks: Iterable[Block]) -> None:
    """Print the words and tables among these blocks."""
    console = Console()
    console.width = min(console.width, WIDEST)
    with console.capture() as capture:
        for block in blocks:
            match block:
                case Heading(text):
                    console.print(Text.assemble("\n", (printable(text), "bold")))
                case Paragraph(text):
                    console.print(_sentence(text))
                case Notes(items) if items:
                    console.print(_bullets(items))
                case Table():
                    console.print(_grid(block, console.options.ascii_only))
    for line in capture.get().splitlines():
        print(line.rstrip())


def show_written(*paths: Path | None) -> None:
    if written := [printable(str(path)) for path in paths if path is not None]:
        print(f"\nWrote {', '.join(written)}")


def show_next(*words: str | Path) -> None:
    """Print a command on one line, so that it can be copied."""
    print(f"Next: {printable(shlex.join(['clickrank', *map(str, words)]))}")


def show_json(result: dict[str, Any]) -> None:
    print(json.dumps(_finite(result), indent=2, allow_nan=False))


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity. They become null."""
    if isinstance(value, dict):
        return {key: _finite(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(inner) for inner in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _sentence(text: str) -> Text:
    return Text(printable(with_flags(text, KEYWORDS)))


def _bullets(items: Iterable[str]) -> Grid:
    grid = Grid.grid(padding=(0, 1))
    grid.add_column()
    grid.add_column(overflow="fold")
    for item in items:
        grid.add_row("-", _sentence(item))
    return grid


def _grid(table: Table, ascii_only: bool) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for number, name in enumerate(table.header):
        grid.add_column(Text(name), justify="left" if number < table.labels else "right", overflow="fold")
    for number, row in enumerate(table.rows):
        bar = [("#" if ascii_only else "■") * round(BAR * (table.bars[number] or 0))] if table.bars else []
        grid.add_row(*(Text(printable(cell)) for cell in [*row, *bar]))
    return grid
