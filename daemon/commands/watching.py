"""Running the loop with no broker while the terminal shows how it is doing."""

from collections.abc import Callable
from concurrent.futures import wait
from threading import Event

from toprecs_stream import Recommender

from ..loop import Loop
from ..settings import Settings
from ..threads import in_background, tune_the_interpreter
from .terminal import busy

_REDRAW_SECONDS = 0.2


def ready_model(settings: Settings) -> Recommender:
    model = Recommender(**settings.model_arguments)
    with busy("Loading the kernels (the first time, compiling them takes about a minute)"):
        model.warm_up()
    return model


def run_watched(loop: Loop, show: Callable[[], object], stop: Event | None = None) -> None:
    """The loop gets a thread of its own, so that Ctrl-C need not wait for a long rebuild."""
    tune_the_interpreter()
    running = in_background(lambda: loop.run(stop))
    while not wait([running], _REDRAW_SECONDS).done:
        show()
    running.result()
