import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sklearn

from toprecs_daemon.evaluation import metrics, trial
from toprecs_daemon.evaluation.contenders import Model, Popularity
from toprecs_daemon.evaluation.splits import hold_out, replay
from toprecs_stream import ModelSettings, Recommender


def fed(events):
    model = Recommender()
    model.rate_many(*events.columns())
    return model


@pytest.mark.parametrize("k", [1, 3, 10])
def test_hold_out_scores_agree_with_scikit_learn(events_of, noise, k):
    split = hold_out(events_of(noise))
    outcome = trial.run(split, Model(ModelSettings(), split.events), k, predict=True)

    model, catalogue = fed(split.past), split.events.item_ids.tolist()
    hidden = list(zip(*split.events[split.hidden].columns()[:3], strict=True))
    truth, ranks = [], []
    for user in split.events.user_ids:
        had = {rating.item for rating in model.ratings(user)}
        if liked := {i for u, i, rating in hidden if u == user and rating >= 3.75} - had:
            listed = [entry.item for entry in model.recommend(user, k)]
            truth.append([item in liked for item in catalogue])
            ranks.append([k - listed.index(item) if item in listed else 0 for item in catalogue])
    truth, ranks = np.array(truth), np.array(ranks)

    ndcg = [sklearn.ndcg_score([t], [r], k=k) for t, r in zip(truth, ranks, strict=True)]
    assert k == 1 or max(ndcg) > 0
    assert outcome.scores["ndcg"] == pytest.approx(ndcg)
    recall = sklearn.recall_score(truth, ranks > 0, average="samples")
    assert outcome.estimate("recall").value == pytest.approx(recall)
    assert outcome.estimate("hit_rate").value == (truth & (ranks > 0)).any(axis=1).mean()
    assert outcome.coverage == ranks.any(axis=0).mean()


def test_ndcg_is_measured_against_a_full_list_when_more_is_relevant():
    truth, ranks = [[1, 0, 1, 1, 1, 1]], [[6, 5, 4, 3, 2, 1]]
    ours = metrics.ndcg(np.array([[True, False, True]]), np.array([5]))
    assert ours == pytest.approx([sklearn.ndcg_score(truth, ranks, k=3)])


def test_prediction_errors_agree_with_scikit_learn(events_of, noise):
    split = hold_out(events_of(noise))
    outcome = trial.run(split, Model(ModelSettings(), split.events), predict=True)

    model, hidden = fed(split.past), split.events[split.hidden]
    rows = zip(*hidden[hidden.first].columns()[:3], strict=True)
    pairs = [(rating, model.predict(user, item)) for user, item, rating in rows]
    true, predicted = zip(*(pair for pair in pairs if pair[1] is not None), strict=True)
    errors = outcome.errors, outcome.error_users
    assert outcome.predicted == len(true) / len(pairs)
    assert metrics.mae(*errors).value == pytest.approx(sklearn.mean_absolute_error(true, predicted))
    rmse = sklearn.root_mean_squared_error(true, predicted)
    assert metrics.rmse(*errors).value == pytest.approx(rmse)


@pytest.mark.parametrize("period", [None, 25])
def test_a_replay_equals_a_new_model_for_every_event(events_of, noise, period):
    events = events_of(noise[:500])
    split = replay(events).refreshed_every(period) if period else replay(events)
    outcome = trial.run(split, Model(ModelSettings(), events), k=30)

    hits, (users, items, *_) = [], events.columns()
    for n in np.flatnonzero(events.first):
        if n >= len(events) - len(events) // 5:
            seconds = events.micros // 10**6
            past = events[seconds < seconds[n] - seconds[n] % period] if period else events[:n]
            hits.append(items[n] in [entry.item for entry in fed(past).recommend(users[n], 30)])
    assert any(hits)
    assert outcome.scores["hit_rate"].tolist() == hits


def test_popularity_is_the_engines_own_fill(events_of, noise):
    events = events_of(noise)
    popularity, model = Popularity(ModelSettings(), events), fed(events)
    for part in (events[:700], events[700:]):
        popularity.learn(part)
        lists = popularity.lists(np.arange(len(events.user_ids)), 10)
    for user, items in zip(events.user_ids, lists, strict=True):
        had = [rating.item for rating in model.ratings(user)]
        assert events.item_ids[items].tolist() == [e.item for e in model.popular(10, exclude=had)]


def test_the_interval_is_students_over_users_however_many_values_each_has():
    values = np.random.default_rng(0).random(40)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    for copies in (1, 9):
        estimate = metrics.mean(np.repeat(values, copies), np.repeat(np.arange(40), copies))
        assert estimate == pytest.approx((values.mean(), *expected))


def test_one_user_gives_no_interval():
    assert metrics.rmse(np.array([2.0, -2.0]), np.array([7, 7])) == (2, None, None)
