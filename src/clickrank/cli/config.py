"""`--config`: options from a TOML file. Each value is read exactly as its flag would be."""

import csv
import difflib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from clickrank.cli.options import SHARED


def _load(context: typer.Context, path: Path | None) -> Path | None:
    """Make the file's values the command's defaults, so that flags win.

    One file can serve several commands: a shared option that this one lacks is passed over.
    """
    if path is None:
        return None
    own = {
        flag.removeprefix("--"): parameter
        for parameter in context.command.params
        for flag in parameter.opts
        if flag.startswith("--") and flag != "--config"
    }
    known = {*own, *(keyword.replace("_", "-") for group in SHARED for keyword in group.flags)}
    repeats = {keyword: flag.repeats for group in SHARED for keyword, flag in group.flags.items() if flag.repeats}
    context.default_map = {}
    for key, value in _read(path).items():
        if (name := key.replace("_", "-")) not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {close[0].replace('-', '_')!r}?" if close else "Its keys are the options' names."
            raise typer.BadParameter(f"{path} has an unknown key {key!r}. {hint}")
        if parameter := own.get(name):
            if spell := repeats.get(str(parameter.name)):
                context.default_map[str(parameter.name)] = spell(value)
            else:
                context.default_map[str(parameter.name)] = [_as_text(value)] if parameter.multiple else _as_text(value)
    return path


def _read(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise typer.BadParameter(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise typer.BadParameter(f"{path} is not valid TOML: {error}.") from error


def _as_text(value: Any) -> str:
    """A list becomes a,b and a table becomes a=1,b=2."""
    if not isinstance(value, list | dict):
        return str(value).lower() if isinstance(value, bool) else str(value)
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(_pairs(value) if isinstance(value, dict) else value)
    return line.getvalue()


def _pairs(table: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in table.items():
        yield from _pairs(value, f"{prefix}{key}.") if isinstance(value, dict) else [f"{prefix}{key}={value}"]


Config = Annotated[
    Path | None,
    typer.Option(
        "--config", metavar="FILE.toml", help="Read options from a file. Flags win.", callback=_load, is_eager=True
    ),
]
