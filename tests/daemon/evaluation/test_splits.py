from dataclasses import replace

import numpy as np
import pytest

from toprecs_daemon.evaluation import trial
from toprecs_daemon.evaluation.splits import LeakError, hold_out, replay


class Parrot:
    """Lists what it has been told of the user, the latest first. Only a leak lets it score."""

    def __init__(self):
        self.told = []

    def learn(self, events):
        self.told += zip(events.users, events.items, strict=True)

    def lists(self, users, k):
        return [[item for who, item in self.told[::-1] if who == user][:k] for user in users]


def test_hold_out_hides_the_latest_fifth_of_each_user_rounded_down(events_of):
    sizes = {"a": 4, "b": 5, "c": 14}
    split = hold_out(events_of([(u, n, 5, n) for u, size in sizes.items() for n in range(size)]))
    hidden = split.events[split.hidden]
    pairs = zip(hidden.user_ids[hidden.users], hidden.item_ids[hidden.items], strict=True)
    assert list(pairs) == [("b", "4"), ("c", "12"), ("c", "13")]
    assert len(split.past) == 20
    assert (np.diff(split.past.micros) >= 0).all()


def test_a_periodic_refresh_knows_only_what_came_before_its_period(events_of):
    split = replay(events_of([("u", n, 5, n) for n in range(50)]))
    assert split.known.tolist() == list(range(40, 50))
    assert split.refreshed_every(6).known.tolist() == [36] * 2 + [42] * 6 + [48] * 2


@pytest.mark.parametrize("protocol", [hold_out, replay])
def test_an_item_that_the_user_had_is_a_target_only_with_repeats(events_of, protocol):
    events = events_of([("u", n % 4, None, n) for n in range(5)], repeats=True)
    assert protocol(events).targets.tolist() == [False]
    assert protocol(events, repeats=True).targets.tolist() == [True]


@pytest.mark.parametrize("protocol", [hold_out, replay])
def test_a_split_that_gives_away_a_hidden_event_is_caught(events_of, noise, protocol):
    honest = protocol(events_of(noise))
    assert trial.run(honest, Parrot()).estimate("hit_rate").value == 0

    too_much = np.minimum(honest.known + 100, len(honest.events))
    with pytest.raises(LeakError, match="hidden event"):
        replace(honest, known=too_much)

    object.__setattr__(honest, "known", too_much)  # past the check: the parrot does notice
    assert trial.run(honest, Parrot()).estimate("hit_rate").value > 0.25


@pytest.mark.parametrize("protocol", [hold_out, replay])
def test_a_split_that_ignores_time_is_caught(events_of, noise, protocol):
    events = events_of(noise)
    with pytest.raises(LeakError, match="from after"):
        protocol(events[np.random.default_rng(0).permutation(len(events))])


def test_other_users_futures_are_a_leak_in_a_replay_only(events_of, noise):
    with pytest.raises(LeakError, match="from after"):
        replace(hold_out(events_of(noise)), protocol="replay")


def test_a_sample_keeps_whole_questions(events_of, noise):
    split = hold_out(events_of(noise))
    sample = split.sample(7)
    assert len(set(sample.question[sample.targets])) == 7
    assert len(sample.hidden) == np.isin(split.question, sample.question).sum()
