import json

from tests.daemon.pipeline import random_events
from toprecs_daemon.checks import Verdict, run_checks
from toprecs_daemon.settings import load_settings


def failures(pipeline, *overrides):
    results = run_checks(load_settings(pipeline.config(), overrides, {}))
    return [text for verdict, text in results if verdict is Verdict.FAIL]


def test_a_sound_configuration_passes_and_nothing_is_created(pipeline):
    pipeline.send(random_events(20))

    assert failures(pipeline) == []
    assert not pipeline.cluster.describe([pipeline.output, pipeline.letters])
    assert not pipeline.state.exists()


def test_every_fault_is_reported_in_one_run(pipeline):
    pipeline.send([json.dumps({"userId": 1, "item": "i"}).encode()])

    folder, fields, missing, *outputs = failures(
        pipeline,
        f"state.dir={pipeline.config()}/below-a-file",
        f"kafka.inputs={{{pipeline.name}-absent: {{}}}}",
        "kafka.new_topics.replication_factor=3",
    )

    assert "cannot write in" in folder
    assert "has no `user`" in fields and "ratings.fields" in fields
    assert f"there is no topic {pipeline.name}-absent" in missing
    assert ["replication factor" in text for text in outputs] == [True, True]
