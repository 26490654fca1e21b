"""`toprecs state`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import ToprecsError, printable
from .file_options import FILE_HELP, Items, load_catalogue, read_on_the_scale, with_read_options
from .options import Config, Overrides

if TYPE_CHECKING:
    from ..files import ReadOptions
    from ..state.checkpoint import Header

app = typer.Typer(no_args_is_help=True, help="Inspect, back up, restore or seed the state folder.")


@app.command()
def inspect(
    file: Annotated[Path | None, typer.Argument(help="A backup, instead of the folder.")] = None,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Verify the checkpoints and show what they hold. Safe while the daemon runs."""
    from ..settings import load_settings
    from ..state import checkpoint
    from ..state.folder import StateFolder

    folder = load_settings(config, overrides).state.dir
    if not (paths := [file] if file else StateFolder(folder).files()):
        raise ToprecsError(f"there is no checkpoint in {folder}; check state.dir")
    whole = True
    for path in paths:
        try:
            lines = [f"{path}: whole", *_describe(checkpoint.read(path).header)]
        except checkpoint.Corrupt as error:
            lines, whole = [str(error)], False
        typer.echo("\n  ".join(map(printable, lines)))
    raise typer.Exit(0 if whole else 1)


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="Where to write the copy.", dir_okay=False)],
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Copy the newest whole checkpoint to a file. Safe while the daemon runs."""
    from ..settings import load_settings
    from ..state.folder import StateFolder, write_atomically

    folder = load_settings(config, overrides).state.dir
    if not (saved := StateFolder(folder).load()):
        raise ToprecsError(f"there is no checkpoint in {folder}; check state.dir")
    write_atomically(file, saved)
    typer.echo(f"Wrote the checkpoint of {_when(saved.header)} to {file}")


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A backup, or any replica's checkpoint.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Discard the checkpoints that the folder has.")
    ] = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Make a backup the folder's only checkpoint. The daemon must be stopped."""
    from ..settings import load_settings
    from ..state import checkpoint
    from ..state.folder import StateFolder

    saved = checkpoint.read(file)
    with StateFolder(load_settings(config, overrides).state.dir) as folder:
        if folder.files() and not replace:
            raise ToprecsError(f"{folder.path} already has a checkpoint; --replace discards it")
        folder.save(saved)
    typer.echo(f"Restored the checkpoint of {_when(saved.header)} to {folder.path}")


@app.command("import")
@with_read_options
def import_history(
    file: Annotated[Path, typer.Argument(help=FILE_HELP)],
    items: Items = None,
    config: Config = None,
    overrides: Overrides = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Add a file of history to the state. The daemon must be stopped, or not yet have run."""
    from ..loop import apply
    from ..playback import Playback
    from ..settings import load_settings
    from ..state.folder import StateFolder, capture, rebuild
    from .terminal import busy

    settings = load_settings(config, overrides)
    with StateFolder(settings.state.dir) as folder:
        ratings = read_on_the_scale(file, reading, settings)
        source = Playback(ratings, load_catalogue(items, reading, ratings))
        with busy("Building the model"):
            saved = folder.load()
            if saved and saved.header.settings.get("window") != settings.model.window:
                # Only the daemon can read again what a shorter window has let go.
                raise ToprecsError("ratings.window has changed; run the daemon with it first")
            model = rebuild(saved, settings)
            while not source.finished:
                apply(source.poll(0), model)
            folder.save(capture(model, settings, saved.header.position if saved else None))
    typer.echo(f"The state in {folder.path} now has {model.size().ratings:,} ratings")


def _when(header: "Header") -> str:
    return datetime.fromtimestamp(header.written_at, UTC).isoformat(timespec="seconds")


def _describe(header: "Header") -> list[str]:
    lines = [
        f"written:  {_when(header)}",
        "model:    " + ", ".join(f"{name}={count}" for name, count in header.size.items()),
        "settings: " + ", ".join(f"{name}={value}" for name, value in header.settings.items()),
    ]
    if not header.position:
        return [*lines, "position: none; the daemon has not yet run on this state"]
    topics = header.position.topics.items()
    return [
        *lines,
        f"cluster:  {header.position.cluster}",
        *(f"topic:    {name}, next offsets {topic.offsets}" for name, topic in topics),
    ]
