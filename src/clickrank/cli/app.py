"""The program and its commands."""

import gc
import io
import sys
from typing import Annotated

import typer

from clickrank import __version__
from clickrank.cli.bias import bias
from clickrank.cli.commands import register
from clickrank.cli.compare import compare
from clickrank.cli.demo import demo
from clickrank.cli.evaluate import evaluate
from clickrank.cli.export import export
from clickrank.cli.features import features
from clickrank.cli.fit import fit
from clickrank.cli.rank import rank
from clickrank.cli.serve import serve
from clickrank.cli.simulate import simulate
from clickrank.cli.update import update

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # importing Rich's help would take half of the time that help is allowed
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in demo, bias, fit, evaluate, compare, rank, features, update, export, serve, simulate:
    register(app, command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"clickrank {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Measure the position bias in a click log, and train a ranker that is free of it.

    New here? Run: clickrank demo
    """


class _LightGbmAlone:
    """LightGBM imports scikit-learn and pandas if it finds them: half a second, for parts that no command uses."""

    def find_spec(self, name: str, *_: object) -> None:
        importing = "lightgbm" in sys.modules and not hasattr(sys.modules["lightgbm"], "Booster")
        if importing and name in ("sklearn", "pandas"):
            raise ModuleNotFoundError(name=name)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a column's name may not fit the terminal's encoding
    sys.meta_path.insert(0, _LightGbmAlone())
    try:
        app(prog_name="clickrank")
    finally:
        gc.freeze()  # or Python spends a third of a second on its way out, collecting Numba's objects
