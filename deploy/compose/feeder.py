"""Send the first half of a simulated stream at once or, with --live, the second half slowly."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

from toprecs_daemon.simulate import DEMO_SHAPE, generate, made_up_catalogue


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--live", metavar="RATE", help="events a second")
    rate = parser.parse_args().live
    stream = generate(DEMO_SHAPE, seed=0)
    ratings = pl.DataFrame(dict(zip(("user", "item", "rating", "timestamp"), stream, strict=True)))
    films = [(n, title, genre) for n, (title, genre) in enumerate(made_up_catalogue(0))]
    half = len(ratings) // 2
    with tempfile.TemporaryDirectory() as folder:
        events, items = Path(folder, "ratings.csv"), Path(folder, "items.csv")
        (ratings[half:] if rate else ratings[:half]).write_csv(events)
        pl.DataFrame(films, ["item", "title", "categories"], orient="row").write_csv(items)
        options = ["--rate", rate] if rate else ["--items", items]
        return subprocess.call([sys.executable, "-m", "toprecs_daemon", "send", events, *options])


if __name__ == "__main__":
    sys.exit(main())
