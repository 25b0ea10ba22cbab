"""The floor: decode every instance and label, and produce a prediction-sized message, in transactions."""

import gc

import orjson
from confluent_kafka import Consumer, Producer

from load_tests.speed.peers.job import given_job

BATCH = 20_000


def main() -> None:
    job = given_job()
    common = {"bootstrap.servers": job.servers, "retry.backoff.ms": 2}
    reading = {"group.id": job.name, "enable.auto.commit": False, "auto.offset.reset": "earliest"}
    consumer = Consumer(common | reading | {"fetch.queue.backoff.ms": 10})
    writing = {"transactional.id": job.name, "delivery.report.only.error": True}
    producer = Producer(common | writing | {"linger.ms": 50, "batch.num.messages": 100_000})
    producer.init_transactions()
    consumer.subscribe([job.instances, job.labels])
    shares = dict.fromkeys(job.schema.classes[:10], 0.123456)
    instances, predictions, label, version = job.instances, job.predictions, job.schema.classes[0], 0
    gc.freeze()
    gc.set_threshold(500_000)
    while True:
        if not (messages := consumer.consume(1, 1)):
            continue
        messages += consumer.consume(BATCH, 0)
        producer.begin_transaction()
        for message in messages:
            document = orjson.loads(message.value())
            if message.topic() == instances:
                prediction = {
                    "id": document["id"],
                    "model": document["model"],
                    "label": label,
                    "probabilities": shares,
                    "concept": 0,
                    "version": version,
                }
                producer.produce(predictions, orjson.dumps(prediction), message.key())
            else:
                version += 1
        offsets = [place for place in consumer.position(consumer.assignment()) if place.offset >= 0]
        producer.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata())
        producer.commit_transaction()


if __name__ == "__main__":
    main()
