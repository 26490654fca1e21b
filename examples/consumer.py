"""Keep a table of each user's latest list: python examples/consumer.py HOST:PORT [TOPIC]"""

import json
import sys
from contextlib import suppress

from kafka import KafkaConsumer


def main(servers: str, topic: str = "recommendations") -> None:
    # The topic is compacted, so reading it from the start, with no group, rebuilds the table.
    consumer = KafkaConsumer(
        topic,
        bootstrap_servers=servers,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        allow_auto_create_topics=False,
    )
    table: dict[str, list[str]] = {}
    for record in consumer:
        user = record.key.decode()
        if record.value is None:  # a tombstone: the user has no ratings left
            table.pop(user, None)
        else:
            table[user] = [entry["item"] for entry in json.loads(record.value)["items"]]
        print(json.dumps({"user": user, "list": table.get(user), "users": len(table)}), flush=True)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main(*sys.argv[1:] or sys.exit(__doc__))
