"""kafka-python's clients, set up safely, and its errors in words that name a remedy."""

import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.net.compat import KafkaNetClient

from ..errors import ToprecsError
from ..settings.schema import Kafka, Tls


class KafkaFault(ToprecsError):
    """A request to Kafka failed. Trying again may help."""


class AccessDenied(KafkaFault):
    """Kafka refused our credentials, or they lack a permission."""


class _Connecting(logging.Handler):
    """Watches one client connect.

    Whatever is wrong, kafka-python keeps trying, raises a bare timeout, and only logs the reason.
    """

    _logger = logging.getLogger("kafka.net.manager")

    def __init__(self) -> None:
        super().__init__()
        self.reason: object = "no answer"
        self._network: Any = None

    def __enter__(self) -> Self:
        self._logger.addHandler(self)
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._logger.removeHandler(self)
        if failure and self._network:  # a constructor that fails leaves its thread running
            self._network.close()

    def network(self, **options: Any) -> Any:
        self._network = KafkaNetClient(**options)
        # Or asking after a mistyped or deleted topic would create it, empty and uncompacted.
        # kafka-python 3.0 accepts this as a client's option, but does not pass it on.
        self._network.cluster.config["allow_auto_create_topics"] = False
        return self._network

    def emit(self, record: logging.LogRecord) -> None:
        if str(record.msg).startswith("Bootstrap connection") and isinstance(record.args, tuple):
            self.reason = record.args[1]
            if isinstance(self.reason, errors.SaslAuthenticationFailedError) and self._network:
                self._network._manager.closed = True  # more tries could only lock the account


@contextmanager
def attempt(action: str) -> Iterator[None]:
    """Turn kafka-python's errors into a `KafkaFault` that says what could not be done."""
    try:
        yield
    except errors.SaslAuthenticationFailedError as error:
        said = str(error).rpartition("Error: ")[2]
        remedy = "check kafka.sasl.mechanism, the username and the password"
        raise AccessDenied(f"cannot {action}: {said}; {remedy}") from None
    except errors.AuthorizationError as error:
        remedy = "grant the permissions that `toprecs check` reports as missing"
        raise AccessDenied(f"cannot {action}: {type(error).__name__}; {remedy}") from None
    except (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError):
        remedy = "raise the topic's max.message.bytes"
        raise KafkaFault(f"cannot {action}: a record is too large; {remedy}") from None
    except (errors.KafkaError, OSError) as error:
        # A refused admin request is quoted whole, ahead of the broker's own words.
        said = str(error).rpartition("error_message=")[2]
        raise KafkaFault(f"cannot {action}: {said or type(error).__name__:.300}") from None


class Clients:
    """Makes clients that share one address and one set of credentials."""

    def __init__(self, settings: Kafka) -> None:
        self._settings = settings
        self.timeout_ms = round(settings.timeout * 1000)
        self._common = {
            "bootstrap_servers": list(settings.bootstrap_servers),
            "client_id": "toprecs",
            "request_timeout_ms": self.timeout_ms,
            "bootstrap_timeout_ms": self.timeout_ms,
            "reconnect_backoff_max_ms": 1000,
            **_security(settings),
        }

    def admin(self) -> Any:
        return self._connect(KafkaAdminClient)

    def consumer(self, **config: Any) -> Any:
        defaults = {
            "auto_offset_reset": "none",  # or lost history would be skipped in silence
            "enable_auto_commit": False,
            "isolation_level": "read_committed",
            "fetch_max_wait_ms": 500,
            "fetch_max_bytes": 4 << 20,
            # More than a fetch holds: while part of one waits, the next leaves out its partition.
            "max_poll_records": 100_000,
            "metrics_enabled": False,
        }
        return self._connect(KafkaConsumer, **defaults | config)

    def producer(self) -> Any:
        return self._connect(
            KafkaProducer,
            enable_idempotence=True,  # keeps a key's records in order through retries
            compression_type=self._settings.compression,
            batch_size=256 << 10,
            linger_ms=1,
            max_block_ms=self.timeout_ms,
            delivery_timeout_ms=self.timeout_ms + 1000,
            metrics_enabled=False,
        )

    def _connect(self, kind: Any, **config: Any) -> Any:
        action = f"connect to Kafka at {','.join(self._settings.bootstrap_servers)}"
        with attempt(action), _Connecting() as connecting:
            try:
                return kind(**self._common | config, kafka_client=connecting.network)
            except errors.KafkaTimeoutError:
                if isinstance(reason := connecting.reason, errors.SaslAuthenticationFailedError):
                    raise reason from None
                remedy = "check kafka.bootstrap_servers, kafka.tls, kafka.sasl and the password"
                raise KafkaFault(f"cannot {action}: {reason}; {remedy}") from None


def _security(settings: Kafka) -> dict[str, Any]:
    tls, sasl = settings.tls, settings.sasl
    encrypted = bool(tls.enabled or tls.ca_file or tls.cert_file)
    config: dict[str, Any] = {"security_protocol": "SSL" if encrypted else "PLAINTEXT"}
    if encrypted:
        config["ssl_context"] = _tls_context(tls)
    password = _secret(sasl.password, sasl.password_file)
    if stated := [part for part in (sasl.mechanism, sasl.username, password) if part]:
        if len(stated) < 3:
            raise ToprecsError(
                "kafka.sasl needs a mechanism, a username and a password "
                "(from password_file or TOPRECS_KAFKA_SASL_PASSWORD)"
            )
        config |= {
            "security_protocol": "SASL_SSL" if encrypted else "SASL_PLAINTEXT",
            "sasl_mechanism": sasl.mechanism,
            "sasl_plain_username": sasl.username,
            "sasl_plain_password": password,
        }
    return config


def _tls_context(tls: Tls) -> ssl.SSLContext:
    reading = f"kafka.tls.ca_file {tls.ca_file}"
    try:
        context = ssl.create_default_context(cafile=tls.ca_file)
        if tls.cert_file:
            reading = f"kafka.tls.cert_file {tls.cert_file} with its key and key password"
            # With no password at all, OpenSSL would prompt for one and wait.
            password = _secret(tls.key_password, tls.key_password_file) or ""
            context.load_cert_chain(tls.cert_file, tls.key_file, lambda: password)
    except OSError as error:
        raise ToprecsError(f"cannot load {reading}: {error}; PEM files are expected") from None
    return context


def _secret(value: str | None, file: Path | None) -> str | None:
    return file.read_text(encoding="utf-8-sig").rstrip("\r\n") if file else value
