"""The `toprecs` command."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from .commands import state
from .commands.check import check
from .commands.dead_letters import dead_letters
from .commands.demo import demo
from .commands.evaluate import evaluate
from .commands.replay import replay
from .commands.run import run
from .commands.send import send
from .commands.tail import tail
from .errors import ToprecsError, printable

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, secrets among them
)


app.command()(run)
app.command()(demo)
app.command()(replay)
app.command()(send)
app.command()(tail)
app.command()(evaluate)
app.command()(check)
app.command()(dead_letters)
app.add_typer(state.app, name="state")


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(version("toprecs-stream"))
        raise typer.Exit


@app.callback()
def _toprecs(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Exact top-k recommendations from a Kafka stream of ratings."""


def main() -> None:
    try:
        app(prog_name="toprecs")
    except ToprecsError as error:
        sys.exit(f"toprecs: {printable(str(error))}")
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        sys.exit(f"toprecs: {printable(cause)}")
