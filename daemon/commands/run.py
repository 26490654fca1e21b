"""`toprecs run`."""

from typing import Annotated

import typer

from .options import Config, Overrides

AcceptGap = Annotated[
    bool,
    typer.Option("--accept-gap", help="Start even though some events can no longer be read."),
]


def run(config: Config = None, overrides: Overrides = None, accept_gap: AcceptGap = False) -> None:
    """Run the daemon: ratings in from Kafka, lists out."""
    from .. import logs, service
    from ..settings import load_settings

    settings = load_settings(config, overrides)
    logs.configure(settings.log)
    service.run(settings, accept_gap=accept_gap)
