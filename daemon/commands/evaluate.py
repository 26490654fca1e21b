"""`toprecs evaluate`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ..errors import ToprecsError
from .file_options import FILE_HELP, load_ratings, with_read_options
from .options import Config, Overrides

if TYPE_CHECKING:
    from toprecs_stream import ModelSettings

    from ..evaluation.report import Report
    from ..files import RatingsFile, ReadOptions
    from ..settings import Settings

_PLOT_FORMATS = (".png", ".svg", ".pdf")
_NEXT_SETTING = re.compile(r"[,;\s]+(?=[\w.-]+=)")


@with_read_options
def evaluate(
    file: Annotated[Path, typer.Argument(help=FILE_HELP)],
    protocol: Annotated[
        Literal["holdout", "replay"] | None,
        typer.Option(
            case_sensitive=False,
            help="holdout (the default) hides each user's latest fifth; replay asks before each"
            " event of the stream's last fifth.",
        ),
    ] = None,
    compare: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SETTINGS",
            help="Add a row, such as similarity=cosine,scoring=sum, or a YAML file. Repeatable.",
        ),
    ] = None,
    refresh_every: Annotated[
        list[str] | None,
        typer.Option(
            metavar="DURATION",
            help="Replay, and add rows whose model and lists are renewed only this often, such as"
            " 1d for a nightly job. Repeatable.",
        ),
    ] = None,
    repeats: Annotated[
        bool, typer.Option("--repeats", help="Count items that the user already had.")
    ] = False,
    tune: Annotated[
        bool, typer.Option("--tune", help="Search for better settings, and print them.")
    ] = False,
    sample: Annotated[
        int | None, typer.Option(min=1, help="Score only this many lists, chosen at random.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="For equal times, and for samples.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the results: .png, .svg or .pdf.")
    ] = None,
    config: Config = None,
    overrides: Overrides = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Measure how good the lists are on your own data, beside plain popularity."""
    from ..evaluation import report as output
    from ..evaluation.events import in_time_order
    from ..evaluation.study import Study
    from ..settings import load_settings
    from .terminal import progress_bars, say
    from .watching import ready_model

    periods = list(dict.fromkeys(map(_period, refresh_every or ())))
    if periods and protocol == "holdout":
        raise ToprecsError("--refresh-every is for a replay; leave out --protocol holdout")
    if plot and plot.suffix.lower() not in _PLOT_FORMATS:
        raise ToprecsError(f"--plot {plot}: end the name with one of {', '.join(_PLOT_FORMATS)}")
    if plot and not plot.parent.is_dir():
        raise ToprecsError(f"--plot {plot}: there is no folder {plot.parent}; create it first")
    settings = load_settings(config, overrides)
    rivals = {text: _rival(text, config, overrides or []) for text in compare or ()}

    ratings, settings = load_ratings(file, reading, settings)
    if periods and not ratings.timed:
        raise ToprecsError(f"--refresh-every: {file} has no times; name a --timestamp-column")
    if ratings.edits:
        say(f"  left out: {len(ratings.edits):,} deletions and catalogue changes")
    own = "configured" if settings.given & _model_settings() else "default"
    models = {
        name: _model(name, each, settings, ratings, repeats)
        for name, each in {own: settings, **rivals}.items()
    }
    events = in_time_order(ratings, settings.model, repeats=repeats, seed=seed)
    if dropped := len(ratings) - len(events):
        hint = "" if repeats else "; --repeats counts those at later times"
        say(f"  left out: {dropped:,} that repeat an earlier event{hint}")

    ready_model(settings)
    with progress_bars() as bars:
        protocol = protocol or ("replay" if periods else "holdout")
        study = Study(events, protocol, settings.lists.k, bars, repeats, periods, sample, seed)
        report = study.run(models, tuning=tune)
    if as_json:
        typer.echo(output.to_json(report))
    else:
        _print(report)
    if plot:
        output.plot(report, plot)
        say(f"Drew {plot}")


def _period(text: str) -> float:
    from ..settings.values import seconds

    try:
        if not 0 < (period := seconds(text)) < 1e10:
            raise ValueError("expected more than nothing, and less than 300 years")
    except ValueError as error:
        raise ToprecsError(f"--refresh-every {text}: {error}") from None
    return period


def _model_settings() -> set[str]:
    """The names of the settings that shape a model."""
    from ..settings.loading import KNOWN

    return {name for name in KNOWN if name.startswith(("model.", "ratings."))} - {"ratings.fields"}


def _rival(text: str, config: Path | None, overrides: list[str]) -> "Settings":
    """The settings of one --compare: a file of its own, or changes to the configured ones."""
    from ..settings import load_settings

    if "=" not in text and not Path(text).is_file():
        raise ToprecsError(f"--compare {text}: give NAME=VALUE pairs, or an existing YAML file")
    try:
        if Path(text).suffix in (".yaml", ".yml") or "=" not in text:
            return load_settings(Path(text), overrides)
        pairs = _NEXT_SETTING.split(re.sub(r"\s*=\s*", "=", text.strip(",; ")))
        full = {name.partition(".")[2]: name for name in _model_settings()}
        parts = (pair.partition("=") for pair in pairs)
        changes = [f"{full.get(name.lower(), name)}={value}" for name, _, value in parts]
        return load_settings(config, [*overrides, *changes])
    except ToprecsError as error:
        raise ToprecsError(f"--compare {text}: {str(error).removeprefix('--set: ')}") from None


def _model(
    name: str, settings: "Settings", base: "Settings", file: "RatingsFile", repeats: bool
) -> "ModelSettings":
    """A row's model. All rows share what defines the test: k, the scale and the kinds of event."""
    from toprecs_stream.settings import PLAIN_EVENT

    model = settings.model
    for setting, its, ours in (
        ("model.k", settings.lists.k, base.lists.k),
        ("ratings.scale", model.scale, base.model.scale),
    ):
        if setting in settings.given and its != ours:
            raise ToprecsError(f"--compare {name}: all rows share one {setting}; use --set for it")
    kinds = [*model.event_ratings, PLAIN_EVENT]
    for kind in set(() if file.events is None else file.events) - {None, *kinds}:
        raise ToprecsError(f"--compare {name}: the file has {kind} events; add to ratings.events")
    changes: dict[str, Any] = {"scale": base.model.scale}
    if repeats and not model.repeatable and "ratings.repeatable" not in settings.given:
        changes["repeatable"] = tuple(kinds)  # or no list could ever hold a repeat
    try:
        return replace(model, **changes)
    except ValueError as error:
        raise ToprecsError(f"--compare {name}: {error}") from None


def _print(report: "Report") -> None:
    from rich.console import Console

    from ..evaluation.report import config_lines, tables

    console = Console()
    if not console.is_terminal:
        console.width = 200  # keep each row of a saved table on one line
    for table in tables(report):
        console.print(table)
    if report.tuned is not None:
        typer.echo(config_lines(report))
