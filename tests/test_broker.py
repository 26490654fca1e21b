from kafka import KafkaConsumer

from tests.broker import Broker


def test_records_written_by_kafkas_own_producer_survive_a_kill(kafka_available, tmp_path):
    with Broker(tmp_path) as broker:
        broker.tool("console-producer", "--topic", "kept", input="one\ntwo\n")
        broker.kill()
        broker.start()
        consumer = KafkaConsumer(
            "kept",
            bootstrap_servers=broker.address,
            auto_offset_reset="earliest",
            consumer_timeout_ms=30_000,
        )
        assert [next(consumer).value for _ in range(2)] == [b"one", b"two"]
        consumer.close()
