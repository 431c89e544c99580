"""What every command gets: shared groups of options, `--config`, help in sections, and one message for a mistake."""

import inspect
from collections.abc import Callable, Iterator
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_args

import typer
from typer.core import TyperCommand

from clickrank.cli.config import Config
from clickrank.cli.flags import Group
from clickrank.cli.messages import flag_of, printable, with_flags
from clickrank.cli.outputs import check_outputs
from clickrank.errors import InputError

MISTAKE = 2
INTERRUPTED = 130


def register(app: typer.Typer, command: Callable[..., None]) -> None:
    """Add a function as a command. A parameter annotated with a `Group` gets a dict of the group's given options."""
    declared = inspect.signature(command).parameters
    groups = {name: group for name, parameter in declared.items() if (group := _group(parameter))}
    parameters = list(_expanded(command))

    @wraps(command)
    def run(config: Path | None, **given: Any) -> None:
        if config:
            check_outputs({flag_of(name): given.get(name) for name in ("output", "report")}, [config])
        for name, group in groups.items():
            given[name] = group.take(given)
        command(**given)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app.command(cls=_Command)(run)


def _group(parameter: inspect.Parameter) -> Group | None:
    return next((extra for extra in get_args(parameter.annotation) if isinstance(extra, Group)), None)


def _expanded(command: Callable[..., None]) -> Iterator[inspect.Parameter]:
    keyword = inspect.Parameter.KEYWORD_ONLY
    for parameter in inspect.signature(command).parameters.values():
        if (group := _group(parameter)) is None:
            yield parameter.replace(kind=keyword)
            continue
        for name, flag in group.flags.items():
            annotation = Annotated[flag.kind | None, flag.option(name, group.title)]  # type: ignore[name-defined]
            yield inspect.Parameter(name, keyword, default=None, annotation=annotation)
    yield inspect.Parameter("config", keyword, default=None, annotation=Config)


class _Command(TyperCommand):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            message, status = f"Error: {with_flags(str(error), ctx.params)}", MISTAKE
        except MemoryError:
            message, status = "Error: There is not enough memory. Use fewer rows or fewer features.", 1
        except KeyboardInterrupt:
            message, status = "Interrupted.", INTERRUPTED
        typer.echo(printable(message), err=True)
        raise typer.Exit(status)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                title = getattr(parameter, "rich_help_panel", None) or f"{parameter.param_type_name.title()}s"
                first, *more = record[1].split("\n")
                name = parameter.metavar if title == "Arguments" else record[0]
                sections.setdefault(title, []).extend([(str(name), first), *(("", line) for line in more)])
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)
