import hashlib
import io
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.daemon.pipeline import START, lists_of, model_of, random_events
from toprecs_daemon.errors import ToprecsError
from toprecs_daemon.settings import Settings, load_settings
from toprecs_daemon.state import checkpoint
from toprecs_daemon.state.checkpoint import Corrupt, Position, TopicPosition
from toprecs_daemon.state.folder import StateFolder, capture, rebuild

POSITION = Position("cluster", {"ratings": TopicPosition("id", [3, 0, 4])})
# What the kept checkpoint of each version holds. Never regenerate one: add the next version's.
KEPT_EVENTS = [
    {"user": "ann", "item": "007", "rating": 4.5, "timestamp": START},
    {"user": "ann", "item": "b", "event": "view", "timestamp": START + 1},
    {"user": "bö", "items": ["007", "c"], "timestamp": START + 2},
    {"type": "item", "item": "c", "title": "Sea", "categories": ["x"], "timestamp": START + 3},
    {"type": "forget_user", "user": "gone", "timestamp": START + 4},
    {"type": "unrate", "user": "ann", "item": "c", "timestamp": START + 5},
    {"type": "remove_item", "item": "d", "timestamp": START + 6},
]


def saved(events=KEPT_EVENTS):
    return capture(model_of(events), Settings(), POSITION)


def sealed(body):
    return body + hashlib.sha256(body).digest()


@pytest.fixture(scope="module")
def sound():
    checkpoint.write(file := io.BytesIO(), saved())
    return file.getvalue()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "checkpoint"


@pytest.mark.parametrize("version", range(1, checkpoint.VERSION + 1))
def test_a_kept_checkpoint_of_each_version_still_loads(version):
    kept = checkpoint.read(Path(__file__).with_name(f"version-{version}.checkpoint"))
    model, fresh = rebuild(kept, Settings()), model_of(KEPT_EVENTS)
    model.rate_many(["gone", "ann", "ann"], ["007", "c", "d"], None, [START] * 3)  # all deleted

    assert kept.header.position == POSITION
    assert lists_of(model) == lists_of(fresh) and model.item("c") == fresh.item("c")
    assert model.ratings("ann") == fresh.ratings("ann")


def test_a_cut_or_a_flipped_bit_is_noticed_anywhere(sound, path):
    for at in [*range(30), *range(30, len(sound), 7), len(sound) - 1]:
        for damaged in (sound[:at], sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(Corrupt):
                checkpoint.read(path)


@settings(max_examples=settings().max_examples * 10)
@given(st.data())
def test_nonsense_under_a_valid_checksum_is_refused_or_gives_a_working_model(sound, path, data):
    body = bytearray(sound[:-32])
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(body) - 1))
        junk = data.draw(
            st.binary(min_size=1, max_size=1) | st.sampled_from([b"9" * 20, b"9", b""])
        )
        body[at : at + 1] = junk
    path.write_bytes(sealed(bytes(body)))

    with suppress(ToprecsError):
        model = rebuild(checkpoint.read(path), Settings())
        assert set(lists_of(model)) == set(model.users())


def test_the_folder_falls_back_past_damage_and_then_replaces_it(tmp_path):
    events = random_events(300)
    with StateFolder(tmp_path) as folder:
        for count in (100, 200, 300):
            folder.save(saved(events[:count]))
        newest, older = folder.files()
    newest.write_bytes(newest.read_bytes()[:-100])

    with StateFolder(tmp_path) as folder:
        assert lists_of(rebuild(folder.load(), Settings())) == lists_of(model_of(events[:200]))
        folder.save(saved())
        assert older in folder.files() and newest not in folder.files()


def test_a_folder_with_only_damage_is_refused_and_not_taken_for_empty(tmp_path):
    (tmp_path / "checkpoint-0000000001").write_bytes(b"")
    with pytest.raises(ToprecsError, match="no older one is whole"):
        StateFolder(tmp_path).load()


def test_a_newer_version_is_refused_and_not_passed_over(sound, tmp_path):
    (tmp_path / "checkpoint-0000000001").write_bytes(sound)
    (tmp_path / "checkpoint-0000000002").write_bytes(sealed(b"toprecs checkpoint 99\nanything"))
    with pytest.raises(ToprecsError, match="format version 99"):
        StateFolder(tmp_path).load()


def test_ratings_that_the_settings_no_longer_allow_are_refused():
    narrow = load_settings(None, ["ratings.scale=0,2"], {})
    with pytest.raises(ToprecsError, match=r"does not fit these settings.*off the scale"):
        rebuild(saved(), narrow)
