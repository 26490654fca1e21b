import numpy as np
from rich.progress import Progress

from toprecs_daemon.evaluation import study
from toprecs_daemon.evaluation.contenders import Model
from toprecs_daemon.evaluation.splits import hold_out
from toprecs_daemon.evaluation.trial import Outcome
from toprecs_daemon.evaluation.tuning import tunable, tune
from toprecs_stream import ModelSettings


def outcome(scores):
    return Outcome(np.arange(len(scores)), {"ndcg": scores}, "ndcg", 0, [], [], None)


def test_tuning_takes_a_clear_gain_and_leaves_a_lucky_one():
    luck = np.tile([0.3, -0.29], 50)

    def trial(settings):
        return outcome(0.4 + 0.1 * (settings.recency == 20) + luck * (settings.neighbors == 5))

    tuned = tune(ModelSettings(), trial)
    assert (tuned["recency"], tuned["neighbors"]) == (20, 20)


def test_settings_that_the_model_does_not_read_are_not_tuned():
    assert tunable(ModelSettings(similarity="pearson", scoring="rating")) == ["neighbors"]


def test_tuning_sees_nothing_of_the_test_part(events_of, noise, monkeypatch):
    events, given = events_of(noise), []
    monkeypatch.setattr(study, "Model", lambda s, e: given.append(e) or Model(s, e))
    quiet = Progress(disable=True)
    study.Study(events, "holdout", 10, quiet).run({"": ModelSettings(scoring="sum")}, tuning=True)

    past = hold_out(events).past
    assert np.array_equal(given[0].micros, past.micros)
    assert len(given[-1]) == len(events) > len(past)
