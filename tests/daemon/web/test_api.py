import json
import random
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.daemon.pipeline import until
from tests.daemon.web.site import FILMS, Site
from tests.engine.reference import Reference
from toprecs_daemon.threads import in_background
from toprecs_daemon.web import backend
from toprecs_stream import Recommendation

ITEMS = [f"i{n}" for n in range(30)]
USERS = [f"u{n}" for n in range(25)]


def ids(answer):
    return [entry["item"] for entry in answer["items"]]


@pytest.fixture(scope="module")
def films():
    with Site(demo=False) as site:
        yield site.feed(FILMS)


@pytest.fixture(scope="module")
def shop():
    """A site with random ratings, and the plain reference for the same events."""
    chance = random.Random(1)
    rated = [(chance.choice(USERS), chance.choice(ITEMS), chance.randint(0, 5)) for _ in range(200)]
    kinds = {item: chance.sample("XYZ", chance.randint(0, 2)) for item in ITEMS}
    events = [("rate", *event, 1000 + n, None) for n, event in enumerate(rated)]
    events += [("set_item", item, None, kinds[item], item != "i0", 1) for item in ITEMS]
    with Site() as site:
        with site.model.lock:
            for name, *arguments in events:
                getattr(site.model, name)(*arguments)
        yield site, Reference(events), kinds


some_items = st.none() | st.lists(st.sampled_from([*ITEMS, "unknown"]), min_size=1)


@given(
    user=st.sampled_from([*USERS, "new"]),
    k=st.integers(1, 12),
    category=st.sampled_from([None, "X", "Y", "none such"]),
    allow=some_items,
    exclude=some_items,
)
def test_filtered_lists_equal_the_plain_reference(shop, user, k, category, allow, exclude):
    site, reference, kinds = shop
    asked = {"user": user, "k": k, "category": category, "allow": allow, "exclude": exclude}
    answer = site.get("recommendations", **asked)
    assert answer == site.request("v1/recommendations", "POST", json=asked).json()

    def passes(item):
        in_category = category is None or category in kinds[item]
        return in_category and item in (allow or ITEMS) and item not in (exclude or ())

    got = [Recommendation(e["item"], e["score"], e["reason"]) for e in answer["items"]]
    reference.check_user(got, user, k, passes)


def test_a_list_has_titles_and_says_why(films):
    first = films.get("recommendations", user="ann", explain=1)["items"][0]
    assert (first["item"], first["title"], first["categories"]) == ("b", "Beta Moon", ["Space"])
    score = pytest.approx(first["score"])
    assert first["because"] == [{"item": "a", "title": "Alpha Moon", "score": score}]


def test_an_unknown_user_gets_popular_items_marked_as_such(films):
    answer = films.get("recommendations", user="nobody", k=3)
    assert not answer["known"]
    assert {entry["reason"] for entry in answer["items"]} == {"popular"}
    assert ids(answer) == ids(films.get("popular", k=3)) == ["a", "d", "b"]
    assert films.get("recommendations", user="ann", allow="e")["known"]


def test_baskets_neighbours_predictions_ratings_and_search(films):
    assert ids(films.get("basket", item=["e", "unknown"]))[0] == "d"
    assert ids(films.request("v1/basket", "POST", json={"item": ["e"], "k": 1}).json()) == ["d"]
    assert ids(films.get("similar", item="a", category="Space")) == ["b", "c"]
    assert films.get("prediction", user="ann", item="b")["rating"] == pytest.approx(5)
    assert films.get("prediction", user="ann", item="e")["rating"] is None
    page = films.get("ratings", user="bo", limit=1, offset=1)
    assert (page["total"], [(r["title"], r["rating"]) for r in page["ratings"]]) == (
        3,
        [("Beta Moon", 5)],
    )
    assert ids(films.get("search", q="FARM")) == ["d", "e"]
    assert ids(films.get("search", q="e", k=2)) == ["e", "d"]
    assert films.get("item", item="d")["ratings"] == 3
    assert films.request("v1/similar?item=unknown").status_code == 404


def test_the_histogram_counts_every_pair_of_items(films):
    assert sum(films.get("similarities")["counts"]) == 5 * 4


def test_the_status_counts_events_and_shows_dead_letters(site):
    status = site.feed([*FILMS, b"{broken"]).get("status")
    assert status["events"]["rating"] == 10
    until(lambda: site.get("status")["size"]["users"] == 5)
    assert [letter["cause"] for letter in status["dead_letters"]] == ["bad_json"]


def test_any_id_works(site):
    odd = ["a/b/../c", "..", " ", "100%", "a&b=c#d?+", "ünï😀", "line\nbreak\0", "😀" * 1024]
    site.feed([{"user": text, "item": text} for text in odd])
    for text in odd:
        assert site.get("ratings", user=text)["ratings"][0]["item"] == text
        assert site.get("recommendations", user=text)["known"]
        assert site.get("similar", item=text)["ratings"] == 1


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ("k=3", "user"),
        ("user=a&k=0", "k"),
        ("user=a&user=b", "user"),
        ("user=a&catgory=X", "catgory"),
    ],
)
def test_a_wrong_parameter_is_refused_by_name(films, query, named):
    response = films.request(f"v1/recommendations?{query}")
    assert response.status_code == 422
    assert named in response.json()["detail"]


@pytest.mark.parametrize(
    "body", [b'{"user": "\\ud800"}', b'{"user": "a", "k": NaN}', b"[" * 100_000, b"\xff"], ids=len
)
def test_a_body_that_is_not_sound_json_is_refused(films, body):
    headers = {"Content-Type": "application/json"}
    response = films.request("v1/recommendations", "POST", data=body, headers=headers)
    assert response.status_code in (400, 422)


def test_only_the_demo_takes_ratings_and_they_pass_through_the_loop(films, site):
    rating = {"user": "you", "item": "e", "rating": 5}
    assert films.request("v1/demo/ratings", "POST", json=rating).status_code == 404
    site.feed(FILMS)
    assert site.request("v1/demo/ratings", "POST", json=rating | {"rating": 6}).status_code == 422
    assert site.request("v1/demo/ratings", "POST", json=rating).status_code == 202
    assert ids(json.loads(until(lambda: site.sink.records.get("you"))))[0] == "d"
    site.request("v1/demo/ratings", "POST", json=rating | {"rating": None})
    until(lambda: "you" not in site.sink.records)


def test_a_read_never_sees_half_a_batch(site):
    # The edits of a batch are applied one by one, after its ratings: only "kept" outlasts them.
    for n in range(60):
        rated = {"user": "u", "items": ["kept", *ITEMS], "timestamp": n}
        unrated = {"type": "unrate", "user": "u", "items": ITEMS * 20, "timestamp": n}
        site.source.add(site.batch([rated, unrated]))
    totals = set()
    while site.monitor.status.events["unrate"] < 60 * 600:
        totals.add(site.get("ratings", user="u")["total"])
    assert totals | {0, site.get("ratings", user="u")["total"]} == {0, 1}


def test_a_new_model_answers_once_it_has_caught_up_and_a_restored_one_at_once():
    for restored, status in ((False, 503), (True, 200)):
        with closing(Site(restored=restored).serve()) as site:
            assert site.request("v1/popular").status_code == status
            assert not site.get("status")["ready"]


def test_while_the_model_is_busy_the_status_answers_and_a_list_gives_up(site, monkeypatch):
    monkeypatch.setattr(backend, "PATIENCE", 2)
    with site.model.lock:
        waiting = in_background(lambda: site.request("v1/popular"))
        until(lambda: site.backend._waiting)
        assert site.get("status")["ready"] and not waiting.done()
        assert waiting.result().status_code == 503


def test_schemathesis_finds_no_server_error_and_no_answer_off_its_schema(site, tmp_path):
    site.feed(FILMS)
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{site.url}openapi.json"]
    command += ["--checks", checks, "--max-examples", "20", "--seed", "1"]
    command += ["--phases", "coverage,fuzzing", "--suppress-health-check", "all"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Tested: 13" in done.stdout
