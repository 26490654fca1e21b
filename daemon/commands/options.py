"""The options that every command takes. Pass both to `settings.load_settings`."""

from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[
    Path | None,
    typer.Option("--config", "-c", envvar="TOPRECS_CONFIG", help="A YAML file of settings."),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="One setting, such as model.k=20. Repeatable."
    ),
]
