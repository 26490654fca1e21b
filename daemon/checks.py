"""What `toprecs check` tries: everything that could keep `toprecs run` from working."""

import os
from collections.abc import Iterator
from enum import StrEnum

from .errors import ToprecsError
from .kafka.clients import AccessDenied
from .kafka.cluster import Cluster, MissingTopic
from .kafka.history import HistoryGone, resume_at
from .kafka.topics import compaction_advice, output_configs, require_uncompacted
from .messages import Decoder
from .settings import Settings
from .state.folder import StateFolder

_SAMPLE_PER_PARTITION = 100


class Verdict(StrEnum):
    OK = "ok"
    NOTE = "note"
    FAIL = "FAIL"


Results = Iterator[tuple[Verdict, str]]


def run_checks(settings: Settings) -> Results:
    yield Verdict.OK, "the settings are valid"
    yield from _failing_softly(_state_folder(settings))
    yield from _failing_softly(_kafka(settings))


def _failing_softly(results: Results) -> Results:
    """One check's error is its verdict, and the others go on."""
    try:
        yield from results
    except (ToprecsError, OSError) as error:
        yield Verdict.FAIL, str(error)


def _state_folder(settings: Settings) -> Results:
    folder = settings.state.dir.absolute()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
        raise ToprecsError(f"cannot write in {existing}; change its owner, or state.dir")
    yield Verdict.OK, f"the state folder {folder} can be written"


def _kafka(settings: Settings) -> Results:
    with Cluster(settings.kafka) as cluster:
        yield Verdict.OK, f"connected to cluster {cluster.id()}"
        for name in settings.kafka.input_topics:
            yield from _failing_softly(_input(cluster, name, settings))
        for name in output_configs(settings):
            yield from _failing_softly(_output(cluster, name, settings))
        yield from _failing_softly(_groups(cluster, settings))
        yield from _failing_softly(_history(cluster, settings))


def _exists_and_allows(cluster: Cluster, name: str, needed: set[str]) -> bool:
    try:
        allowed = cluster.permissions(name)
    except AccessDenied:
        allowed = set()
    if allowed is not None and (missing := needed - allowed):
        raise ToprecsError(f"topic {name}: grant {', '.join(sorted(missing))} to this principal")
    return allowed is not None


def _input(cluster: Cluster, name: str, settings: Settings) -> Results:
    if not _exists_and_allows(cluster, name, {"READ", "DESCRIBE_CONFIGS"}):
        raise MissingTopic(name)
    require_uncompacted(cluster, name)
    topic = cluster.topic(name)
    records = sum(topic.ends) - sum(topic.starts)
    yield Verdict.OK, f"topic {name} has {records:,} records in {len(topic.ends)} partitions"
    if (retention := int(cluster.config(name)["retention.ms"])) >= 0:
        days = f"{retention / 86_400_000:g} days"
        yield Verdict.NOTE, f"topic {name} keeps {days}: back up the state more often than that"
    spans = zip(topic.starts, topic.ends, strict=True)
    recent = [max(start, end - _SAMPLE_PER_PARTITION) for start, end in spans]
    sample = list(cluster.records(topic._replace(starts=recent)))
    if bad := Decoder(settings).decode(sample).rejected:
        yield (
            Verdict.FAIL if len(bad) == len(sample) else Verdict.NOTE,
            f"topic {name}: {len(bad)} of its latest {len(sample)} messages are bad "
            f"({bad[-1].detail}); see ratings.fields, ratings.scale and ratings.events",
        )


def _output(cluster: Cluster, name: str, settings: Settings) -> Results:
    lists = name in settings.feeds.values()
    if not _exists_and_allows(cluster, name, {"READ", "WRITE"} if lists else {"WRITE"}):
        cluster.create_topic(name, output_configs(settings)[name], pretend=True)
        yield Verdict.OK, f"topic {name} does not exist, and can be created"
        return
    yield Verdict.OK, f"topic {name} can be written"
    if lists and (advice := compaction_advice(cluster, name)):
        yield Verdict.NOTE, advice


def _groups(cluster: Cluster, settings: Settings) -> Results:
    if cluster.may_use_group(group := settings.kafka.group_id):
        yield Verdict.OK, f"group {group} can be joined"
    else:
        yield Verdict.FAIL, f"group {group}: grant READ to this principal"
    if not cluster.may_use_group(group := settings.kafka.letters_group):
        yield Verdict.NOTE, f"group {group}: grant READ, or each replica writes every dead letter"
    if cluster.may_use_group(group := settings.kafka.offsets_group):
        yield Verdict.OK, f"offsets can be committed as group {group}"
    else:
        yield Verdict.NOTE, f"group {group}: grant READ, or lag tools will not see the daemon"


def _history(cluster: Cluster, settings: Settings) -> Results:
    saved = StateFolder(settings.state.dir).load()
    inputs = settings.kafka.input_topics
    topics = cluster.describe([*inputs, *settings.feeds.values()])
    if topics.keys() >= set(inputs):
        _, gaps = resume_at(saved.header if saved else None, cluster.id(), topics, settings)
        if gaps:
            raise HistoryGone(gaps)
        yield Verdict.OK, "the checkpoint can be resumed" if saved else "there is no checkpoint yet"
