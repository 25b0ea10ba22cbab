"""Everything that a shard remembers, and its snapshot."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from stream_app.core.budget import BUDGET
from stream_app.core.state.packing import checksum_of, pack, unpack
from stream_app.core.state.parts import Part
from stream_app.core.state.tree import Tree, shaped_like, tree_of
from stream_app.engine.compatibility import identity_of, refuse_incompatible
from stream_app.engine.memory.memory import ShortTermMemory
from stream_app.engine.messages import label_request
from stream_app.engine.models.admission import Admission
from stream_app.engine.models.budgets import budgets_for
from stream_app.engine.models.cache import ModelCache
from stream_app.engine.outputs import Message, Vocabulary
from stream_app.engine.quality import figures as quality
from stream_app.errors import StateError
from stream_app.events.features.encoder import Encoder
from stream_app.settings.topology import Topology

HEAD, MEMORY = "head", "memory/"
ALL_MODELS = "all"


class ShardState:
    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self.admission = Admission(topology)
        self.encoder = Encoder(topology.features)
        self.memory = ShortTermMemory(topology.memory, topology.labelling)
        self.cache = ModelCache(topology)
        self.scores = quality.new_scores()
        self.budgets = np.zeros(0, BUDGET)
        self.drift_counts: dict[str, dict[str, int]] = {}  # by model number or ALL_MODELS, and "kind/evidence/action"

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.admission.model_names, self.admission.class_names)

    def make_room(self) -> None:
        """For the models and classes admitted so far."""
        directory = self.admission.directory
        self.scores = quality.with_room(self.scores, directory)
        if len(self.budgets) < len(directory.models):
            self.budgets = budgets_for(self.budgets, len(directory.models), self.topology.labelling)

    def announce(self, model: int, event: Message) -> Message:
        """Give a drift event its id, and count it."""
        name, record = self.admission.model_names[model], self.admission.directory.models[model]
        record["drift_events"] += 1
        key = f"{event['kind']}/{event['evidence']}/{event['action']}"
        for owner in (str(model), ALL_MODELS):
            counts = self.drift_counts.setdefault(owner, {})
            counts[key] = counts.get(key, 0) + 1
        return {"event_id": f"{name}-{record['drift_events']}", "model": name} | event

    def request(self, id_: str, model: int, reason: int, time: int) -> Message:
        return label_request(id_, self.admission.model_names[model], reason, time, self.topology.labelling.expire_after)

    def parts(self) -> Iterator[Part]:
        head = pack(self._head())
        yield Part(HEAD, checksum_of(head), partial(bytes, head))
        for name, rows in self.memory.pages():
            yield Part(MEMORY + name, checksum_of(rows.view(np.uint8)), partial(pack, rows))
        yield from self.cache.parts()

    def restore(self, parts: Iterable[tuple[str, bytes]]) -> None:
        """Parts that come before the head are kept until it comes, so it saves memory to give it first."""
        early, rest = [], iter(parts)
        for name, data in rest:
            if name == HEAD:
                self._restore_head(unpack(data))
                break
            early.append((name, data))
        else:
            raise StateError("The snapshot has no head.")
        for source in (early, rest):
            for name, data in source:
                if name.startswith(MEMORY):
                    self.memory.restore_page(name.removeprefix(MEMORY), unpack(data))
                else:
                    self.cache.restore_part(name, data)
        self.memory.finish_restore()

    def _head(self) -> Tree:
        return {
            "identity": identity_of(self.topology),
            "admission": self.admission.state(),
            "tally": self.encoder.state(),
            "memory": self.memory.state(),
            "shelf": self.cache.state(),
            "scores": tree_of(self.scores),
            "budgets": self.budgets,
            "drift_counts": self.drift_counts,
        }

    def _restore_head(self, head: Tree) -> None:
        refuse_incompatible(head["identity"], self.topology)
        self.admission.restore(head["admission"])
        self.encoder.restore(head["tally"])
        self.memory.restore(head["memory"])
        self.cache.restore(head["shelf"])
        self.scores, self.drift_counts = shaped_like(self.scores, head["scores"]), head["drift_counts"]
        self.budgets = budgets_for(shaped_like(self.budgets, head["budgets"]), 0, self.topology.labelling)
        self.make_room()
