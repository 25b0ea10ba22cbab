"""Plain Faust with River: its own transport, one agent on both topics, and a Table that holds what waits."""

import asyncio
import gc
import logging
from typing import Any

import faust
import orjson
import uvloop
from faust.transport.producer import ProducerBuffer

from load_tests.speed.peers.job import given_job
from load_tests.speed.peers.river_models import Models


def main() -> None:
    job = given_job()
    models = Models(job)
    asyncio.set_event_loop(loop := uvloop.new_event_loop())
    logging.disable(logging.INFO)  # or a debug record is built for every message
    ProducerBuffer.max_messages = 10_000  # at its 100, reading keeps stopping for the changelog
    app = faust.App(
        job.name,
        broker=f"kafka://{job.servers}",
        loop=loop,
        store="memory://",
        datadir=job.folder,
        processing_guarantee="exactly_once",
        broker_commit_interval=job.commit_seconds,
        broker_check_crcs=False,
        broker_max_poll_records=2000,
        producer_linger=0.05,
        producer_max_batch_size=500_000,
        stream_buffer_maxsize=16_384,
        key_serializer="raw",
        value_serializer="raw",
        topic_partitions=1,
        topic_disable_leader=True,
        web_enabled=False,
    )
    waiting = app.Table("waiting", value_type=bytes)
    predictions = app.topic(job.predictions)

    @app.agent(app.topic(job.instances, job.labels))
    async def handle(stream: Any) -> None:
        async for key, value in stream.items():
            document = orjson.loads(value)
            if "features" in document:
                await predictions.send(key=key, value=orjson.dumps(models.predict(document)))
            partner = waiting.get(key)
            if (waits := models.join(document, partner and orjson.loads(partner))) is None:
                del waiting[key]
            else:
                waiting[key] = orjson.dumps(waits)

    gc.freeze()
    gc.set_threshold(500_000)
    faust.Worker(app, loop=loop, loglevel="warning", quiet=True, redirect_stdouts=False).execute_from_commandline()


if __name__ == "__main__":
    main()
