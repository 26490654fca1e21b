"""Real Apache Kafka in KRaft mode on loopback, for the tests and for `make kafka`."""

import argparse
import atexit
import base64
import fcntl
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

POM = Path(__file__).with_name("kafka.pom.xml")
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
# These trade the JVM's peak speed for a start in a few seconds on two cores.
QUICK_JVM = ("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
TOOLS = {
    "configs": "kafka.admin.ConfigCommand",
    "console-consumer": "org.apache.kafka.tools.consumer.ConsoleConsumer",
    "console-producer": "org.apache.kafka.tools.ConsoleProducer",
    "consumer-groups": "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
    "delete-records": "org.apache.kafka.tools.DeleteRecordsCommand",
    "topics": "org.apache.kafka.tools.TopicCommand",
}
SINGLE_NODE = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    # A killed node cannot register again until its old session has run out.
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 3000,
}


class KafkaUnavailable(Exception):
    """Java or Kafka's jars cannot be had on this machine."""


def kafka_jars():
    """The folder of Kafka's jars, fetched with Maven into the user's cache on first use."""
    if not shutil.which("java"):
        raise KafkaUnavailable("Apache Kafka needs Java 17 or later, and `java` is not on PATH")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "toprecs"
    jars = cache / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "kafka.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not jars.exists():
            _fetch(jars)
    return jars


def _fetch(jars):
    if not shutil.which("mvn"):
        raise KafkaUnavailable("Kafka's jars are fetched with Maven, and `mvn` is not on PATH")
    with tempfile.TemporaryDirectory(dir=jars.parent) as scratch:
        shutil.copy(POM, Path(scratch, "pom.xml"))
        command = ["mvn", "--batch-mode", "--quiet", COPY_JARS, "-DoutputDirectory=jars"]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
        if done.returncode:
            raise KafkaUnavailable(f"Maven could not fetch Kafka's jars: {done.stdout[:600]}")
        Path(scratch, "jars").rename(jars)


def free_ports(count):
    """Distinct loopback ports on which nothing listens just now."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in sockets]


class Broker:
    """One Kafka node with its data in `folder`. As a context manager it starts and is killed.

    `properties` add to or replace the server's properties, and are read at each start.
    `listeners` maps more listener names to security protocols; `addresses` says where each is.
    `format_args` go to Kafka's storage tool, for `--add-scram` and the like.
    """

    def __init__(
        self, folder, properties=None, *, listeners=None, format_args=(), port=None, jvm=QUICK_JVM
    ):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log = self.folder / "kafka.log"
        self._classpath = f"{kafka_jars()}/*"
        self._jvm = jvm
        self._format_args = format_args
        self._process = None

        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        ports = dict(zip(protocols, free_ports(len(protocols)), strict=True))
        ports["PLAINTEXT"] = port or ports["PLAINTEXT"]
        self.addresses = {name: f"127.0.0.1:{number}" for name, number in ports.items()}
        self.address = self.addresses["PLAINTEXT"]
        urls = ",".join(f"{name}://{address}" for name, address in self.addresses.items())
        self.properties = {
            **SINGLE_NODE,
            "listeners": urls,
            "advertised.listeners": urls,
            "listener.security.protocol.map": ",".join(f"{n}:{p}" for n, p in protocols.items()),
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            "log.dirs": self.folder / "data",
            **(properties or {}),
        }

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self, timeout=120):
        """Start, formatting the storage the first time, and wait until clients are served."""
        config = self.folder / "server.properties"
        config.write_text("".join(f"{key}={value}\n" for key, value in self.properties.items()))
        if not (self.folder / "data" / "meta.properties").exists():
            cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            arguments = ("format", f"--cluster-id={cluster}", "-c", config, *self._format_args)
            self.java("kafka.tools.StorageTool", *arguments)
        with self.log.open("w") as log:
            command = ["java", *self._jvm, "-cp", self._classpath, "kafka.Kafka", config]
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=self.folder
            )
        atexit.register(self.kill)
        deadline = time.monotonic() + timeout
        while "Kafka Server started" not in (said := self.log.read_text()):
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                # The cause, such as a port in use, is followed by pages of shutting down.
                causes = "\n".join(line for line in said.splitlines() if "Exception" in line)
                raise RuntimeError(f"Kafka did not start:\n{(causes or said)[-3000:]}")
            time.sleep(0.1)
        return self

    def stop(self):
        """Shut down cleanly, keeping the data."""
        self._end(signal.SIGTERM)

    def kill(self):
        """End at once, as a crash would."""
        self._end(signal.SIGKILL)

    def restart(self):
        """Stop if running, then start on the same ports and data."""
        self.stop()
        return self.start()

    def pause(self):
        """Freeze: connections stay open, and nothing answers."""
        self._process.send_signal(signal.SIGSTOP)

    def resume(self):
        self._process.send_signal(signal.SIGCONT)

    def wait(self):
        return self._process.wait()

    def _end(self, how):
        if self._process:
            self._process.send_signal(how)
            self.resume()  # a paused process would never handle SIGTERM
            self._process.wait(60)
            self._process = None
            atexit.unregister(self.kill)

    def tool(self, name, *arguments, input=None):
        """Run one of `TOOLS` against this broker, as `kafka-NAME.sh` would; return its output."""
        return self.java(TOOLS[name], "--bootstrap-server", self.address, *arguments, input=input)

    def java(self, main_class, *arguments, input=None):
        """Run any main class of Kafka's jars and return its standard output."""
        quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
        command = ["java", *QUICK_JVM, quiet, "-cp", self._classpath, main_class]
        command += map(str, arguments)
        done = subprocess.run(
            command, input=input or "", capture_output=True, encoding="utf-8", timeout=120
        )
        if done.returncode:
            raise RuntimeError(f"{main_class} failed:\n{done.stdout}{done.stderr}")
        return done.stdout


def main():
    parser = argparse.ArgumentParser(description="Run a throwaway Apache Kafka until Ctrl-C.")
    parser.add_argument("--port", type=int, default=9092, help="0 takes any free port")
    port = parser.parse_args().port
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with (
            suppress(KeyboardInterrupt),
            tempfile.TemporaryDirectory(prefix="toprecs-kafka-") as folder,
            Broker(folder, port=port) as broker,
        ):
            print(f"Kafka is listening on {broker.address}", flush=True)
            print("Ctrl-C stops it and deletes its data.", flush=True)
            raise SystemExit(broker.wait())
    except (KafkaUnavailable, RuntimeError) as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
