"""`toprecs demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import ToprecsError, printable
from .file_options import FILE_HELP, Items, load_catalogue, load_ratings, with_read_options
from .options import Config, Overrides

if TYPE_CHECKING:
    from ..files import ReadOptions


@with_read_options
def demo(
    file: Annotated[
        Path | None, typer.Argument(help=f"{FILE_HELP} Without it, the stream is simulated.")
    ] = None,
    items: Items = None,
    rate: Annotated[float, typer.Option(min=0.001, help="Events a second.")] = 25,
    head_start: Annotated[
        float, typer.Option(min=0, max=1, help="The share of the stream to load at once.")
    ] = 0.5,
    seconds: Annotated[
        float | None, typer.Option(min=0, max=1e6, help="Stop after so long, not at Ctrl-C.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the dashboard in a browser.")] = True,
    seed: Annotated[int, typer.Option(min=0, help="Of the simulated stream.")] = 0,
    config: Config = None,
    overrides: Overrides = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Play a simulated stream or a file through the daemon's loop, with the dashboard."""
    from ..playback import Playback
    from ..settings import load_settings
    from ..web import Demo
    from . import showing

    settings = load_settings(config, overrides)
    if file:
        ratings, settings = load_ratings(file, reading, settings)
        catalogue = load_catalogue(items, reading, ratings)
    elif items:
        raise ToprecsError("--items needs a file of ratings; the simulated stream has its own")
    else:
        ratings, catalogue, settings = showing.simulated(seed, settings)
    backlog = round(head_start * (len(ratings) + len(ratings.edits)))
    dashboard = settings.api.port is not None  # then it outlasts the stream
    source = Playback(ratings, catalogue, rate=rate, backlog=backlog, endless=dashboard)
    earliest = ratings.users[ratings.timestamps.argsort(kind="stable")[:1000]]
    about = Demo(
        printable(file.name) if file else None, list(dict.fromkeys(earliest))[:3], source.add
    )
    showing.show(source, about, settings, seconds=seconds, browser=browser)
