"""Several shards' Engines behind the default routing, with no broker."""

from collections import Counter
from functools import partial

from stream_app.core.state.packing import pack, unpack
from stream_app.engine.engine import Engine
from stream_app.engine.journal import journal_entry
from stream_app.events.decoding.decoder import Decoded
from stream_app.kafka.routing import Routing, shard_of
from stream_app.settings.loading import load_topology
from tests.messages import assert_balanced, batch_of, restored


class Shards:
    def __init__(self, count, settings=None, name="static"):
        self.topology = load_topology(name, {"shards": count} | (settings or {}))
        self.events = []
        self.engines = [Engine(self.topology) for _ in range(count)]
        self._followers = [Engine(self.topology) for _ in range(count)]

    def process(self, messages, time=0):
        """Returns the predictions and the dead letters' reasons, sorted."""
        predictions, letters = [], []
        for shard, engine in enumerate(self.engines):
            batch = batch_of(self.topology, messages, [time] * len(messages))
            events = Routing(self.topology, shard).own_events(
                batch.events, *(Decoded(table, {}) for table in batch[:2])
            )
            outputs = engine.process(batch := batch._replace(events=events))
            self._followers[shard].replay(unpack(pack(journal_entry(batch, outputs))))
            predictions += outputs.predictions.messages()
            self.events += outputs.drift_events + outputs.label_requests
            letters += [letter.reason for letter in outputs.dead_letters]
        return sorted(predictions), sorted(letters)

    def replace_by_replays(self):
        self.engines = list(map(restored, self._followers))

    def reshard(self, count):
        self.topology = self.topology.model_copy(update={"shards": count})
        new = [Engine(self.topology) for _ in range(count)]
        list(Engine.reshard(self.engines, new, partial(shard_of, shards=count)))
        self.engines, self._followers = new, list(map(restored, new))

    def totals(self):
        totals = {"instances": Counter(), "labels": Counter(), "versions": {}}
        for statistics in (engine.statistics(None) for engine in self.engines):
            assert_balanced(statistics)
            for account in ("instances", "labels"):
                totals[account].update(statistics[account])
            totals["versions"] |= {name: model["version"] for name, model in statistics["models"].items()}
        return totals
