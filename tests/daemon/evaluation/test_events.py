from toprecs_stream import ModelSettings


def names(events):
    return events.item_ids[events.items].tolist()


def test_equal_times_are_ordered_by_the_seed_and_not_by_the_file(events_of):
    rows = [("u", f"{n:02}", None, 5) for n in range(30)] + [("u", "early", None, 1)]
    order = names(events_of(rows))
    assert order[0] == "early"
    assert order[1:] != sorted(order[1:])
    assert names(events_of(rows[::-1])) == order
    assert names(events_of(rows, seed=1)) != order


def test_an_event_that_restates_an_earlier_one_counts_only_as_a_repeat(events_of):
    rows = [("u", "a", None, t, kind) for t, kind in enumerate(["view", "view", "cart", "view"])]
    assert events_of(rows).kinds.tolist() == ["view", "cart"]
    assert events_of(rows, repeats=True).first.tolist() == [True, False, False, False]


def test_a_row_that_is_delivered_twice_is_no_repeat(events_of):
    assert len(events_of([("u", "a", None, 1)] * 2, repeats=True)) == 1


def test_relevant_is_the_top_quarter_of_the_scale_with_its_edge(events_of):
    rows = [("u", n, rating, n) for n, rating in enumerate([1, 3.99, 4, 5])]
    relevant = events_of(rows, ModelSettings(scale=(1, 5))).relevant
    assert relevant.tolist() == [False, False, True, True]


def test_every_event_is_relevant_unless_the_file_has_ratings(events_of):
    rows = [("u", "a", None, 1, "view"), ("u", "b", None, 2, "purchase"), ("u", "c", None, 3, None)]
    assert events_of(rows).relevant.all()
    rated = events_of([*rows, ("u", "d", 1, 4, None)])
    assert rated.relevant.tolist() == [False, True, True, False]
