"""Send a few events to the ratings topic: python examples/producer.py HOST:PORT [TOPIC]"""

import json
import sys
import time

from kafka import KafkaProducer

EVENTS = [
    {"type": "item", "item": "tea", "title": "Green tea", "categories": ["Drinks"]},
    {"user": "ann", "item": "tea", "rating": 5},
    {"user": "ann", "item": "teapot", "rating": 4.5},
    {"user": "bo", "item": "tea", "event": "purchase"},
    {"user": "cy", "item": "tea", "event": "view"},
    {"type": "forget_user", "user": "cy"},
]


def main(servers: str, topic: str = "ratings") -> None:
    producer = KafkaProducer(bootstrap_servers=servers)
    sends = []
    for event in EVENTS:
        # With its own timestamp, an event can be sent twice, or arrive late, and do no harm.
        value = json.dumps({**event, "timestamp": time.time()})
        key = event.get("user") or event["item"]
        sends.append(producer.send(topic, key=key.encode(), value=value.encode()))
    for send in sends:
        send.get(timeout=30)  # raises if the broker refused it, which flush() would not
    producer.close()
    print(f"Sent {len(sends)} events")


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))
