"""Logs that a shard is at one of its bounds."""

import logging
import time
from typing import Any

from stream_app.kafka.observer import Observer

log = logging.getLogger(__name__)

QUIET_SECONDS = 3600  # a busy shard stays at some bounds for good


class BoundLog(Observer):
    def __init__(self) -> None:
        self._hits: dict[tuple[int, str], int] = {}
        self._quiet_until: dict[tuple[int, str], float] = {}

    def statistics(self, shard: int, statistics: dict[str, Any]) -> None:
        for setting, bound in statistics["bounds"].items():
            key, now = (shard, setting), time.monotonic()
            if bound["hits"] > self._hits.get(key, bound["hits"]) and now >= self._quiet_until.get(key, now):
                log.warning("Shard %d has reached %s = %s", shard, setting, bound["limit"])
                self._quiet_until[key] = now + QUIET_SECONDS
            self._hits[key] = bound["hits"]
