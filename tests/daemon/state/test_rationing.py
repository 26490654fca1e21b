from types import SimpleNamespace

from toprecs_daemon.loop import apply
from toprecs_daemon.state.rationing import RationedSource
from toprecs_daemon.stream import Batch, Ratings
from toprecs_stream import Recommender

MIB = 1 << 20


def rationed(model, ratings, room):
    batches = [Batch(ratings)]
    source = SimpleNamespace(lag=0, behind=False, poll=lambda _: batches.pop())
    return RationedSource(source, model, lambda: room, lambda ratings: None)


def test_a_batch_that_fits_passes_whole():
    ratings = Ratings([f"u{n % 500}" for n in range(5000)], [f"i{n}" for n in range(5000)])
    source = rationed(Recommender(), ratings, 500 * MIB)

    assert source.poll(0).ratings is ratings and not source.holding


def test_no_piece_of_a_large_batch_takes_more_than_the_room_and_none_is_lost():
    model, items = Recommender(), [f"i{n}" for n in range(1500)]
    source = rationed(model, Ratings(["crawler"] * len(items), items), 10 * MIB)
    pieces = 0
    while not pieces or source.holding:
        before = model.size().bytes
        apply(source.poll(0), model)
        pieces += 1
        assert model.size().bytes - before < 10 * MIB
        assert source.lag == len(items) - model.size().ratings and source.behind == bool(source.lag)

    assert model.size().bytes > 20 * MIB and sorted(model.items()) == sorted(items)
