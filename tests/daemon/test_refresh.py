from hypothesis import given
from hypothesis import strategies as st

from toprecs_daemon.refresh import Allowance, RefreshQueue
from toprecs_daemon.settings.schema import Refresh

steps = st.lists(st.tuples(st.sampled_from(["move", "done", "drop"]), st.sampled_from("abcde")))


@given(steps)
def test_the_queue_agrees_with_keeping_a_time_for_every_key(steps):
    queue, computed_at, moves = RefreshQueue(), {}, []
    for now, (step, key) in enumerate(steps, 1):
        if step == "move":
            queue.mark_all_stale(now)
            moves.append(now)
        else:
            queue.done([key], listed=step == "done")
            computed_at[key] = now if step == "done" else None

        order = sorted((at, key) for key, at in computed_at.items() if at)
        stale = [key for at, key in order if moves and at < moves[-1]]
        assert queue.stalest(9) == stale and len(queue) == len(stale)
        assert queue.stale_since == (min(m for m in moves if m > order[0][0]) if stale else None)


def spend_for_a_minute(settings, seconds_per_list, serving_share=0):
    now = worked = sent = 0
    allowance = Allowance(settings, now)
    while now < 60:
        now += allowance.wait + 1e-6
        allowance.earn(now, now * serving_share)
        count = min(int(allowance.records), max(1, int(allowance.seconds / seconds_per_list)))
        seconds = count * seconds_per_list
        allowance.spend(seconds, count)
        now, worked, sent = now + seconds, worked + seconds, sent + count
    return worked / now, sent / now


def test_refresh_takes_its_share_of_the_time_and_no_more():
    for seconds_per_list in (0.0001, 0.1):
        share, _ = spend_for_a_minute(Refresh(0.25, max_rate=10**6), seconds_per_list)
        assert 0.2 < share < 0.26


def test_refresh_sends_at_its_rate_and_no_faster():
    _, rate = spend_for_a_minute(Refresh(1, max_rate=300), 0.0001)
    assert 270 < rate < 303


def test_the_apis_time_comes_out_of_the_share_but_never_all_of_it():
    settings = Refresh(0.5, max_rate=10**6)
    assert 0.28 < spend_for_a_minute(settings, 0.0001, serving_share=0.2)[0] < 0.31
    assert 0.09 < spend_for_a_minute(settings, 0.0001, serving_share=1)[0] < 0.11
