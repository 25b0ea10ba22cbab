"""Quix Streams with River. Both topics are keyed by id, and RocksDB with a changelog holds what waits."""

import gc
from typing import Any

from quixstreams import Application, State

from load_tests.speed.peers.job import given_job
from load_tests.speed.peers.river_models import Models


def main() -> None:
    job = given_job()
    models = Models(job)

    def handle(document: dict[str, Any], state: State) -> list[dict[str, Any]]:
        predictions = [models.predict(document)] if "features" in document else []
        if (waiting := models.join(document, state.get("waiting"))) is None:
            state.delete("waiting")
        else:
            state.set("waiting", waiting)
        return predictions

    app = Application(
        job.servers,
        consumer_group=job.name,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=job.commit_seconds,
        consumer_poll_timeout=job.commit_seconds,
        consumer_extra_config={"fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 20},
        producer_extra_config={"linger.ms": 50, "retry.backoff.ms": 2},
        state_dir=job.folder,
        loglevel="WARNING",
    )
    both = app.dataframe(app.topic(job.instances)).concat(app.dataframe(app.topic(job.labels)))
    both.apply(handle, stateful=True, expand=True).to_topic(app.topic(job.predictions))
    gc.freeze()
    gc.set_threshold(500_000)
    app.run()


if __name__ == "__main__":
    main()
