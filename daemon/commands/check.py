"""`toprecs check`."""

import typer

from ..errors import ToprecsError, printable
from .options import Config, Overrides


def check(config: Config = None, overrides: Overrides = None) -> None:
    """Test the settings, the connection, the permissions and the topics. Changes nothing."""
    from ..checks import Verdict, run_checks
    from ..settings import load_settings

    failures = 0
    for verdict, text in run_checks(load_settings(config, overrides)):
        typer.echo(f"{verdict:<5} {printable(text)}")
        failures += verdict is Verdict.FAIL
    if failures:
        raise ToprecsError(f"{failures} of the checks failed")
