"""Everything that a shard remembers, and its snapshot."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from stream_app.core.budget import BUDGET, BUDGETS_LAYOUT
from stream_app.core.compiled import Array
from stream_app.core.state.layout import (
    UNCHECKED,
    Count,
    Fields,
    Json,
    require,
)
from stream_app.core.state.packing import Tree, checksum_of, pack
from stream_app.core.state.parts import Part
from stream_app.core.state.upgrade import read
from stream_app.engine.compatibility import identity_of, refuse_incompatible
from stream_app.engine.memory.disk import Disk
from stream_app.engine.memory.memory import ShortTermMemory
from stream_app.engine.memory.snapshot import PREFIXES, MemorySnapshot
from stream_app.engine.messages import label_request
from stream_app.engine.models.admission import Admission
from stream_app.engine.models.budgets import budgets_for
from stream_app.engine.models.cache import ModelCache
from stream_app.engine.models.model import new_strategy
from stream_app.engine.outputs import Message
from stream_app.engine.quality import scores as quality
from stream_app.engine.quality.scores import Scores
from stream_app.engine.vocabulary import Vocabulary
from stream_app.errors import StateError
from stream_app.events.features.encoder import Encoder
from stream_app.settings.topology import Topology

HEAD = "head"
ALL_MODELS = "all"
OVERTURNED = "overturned"  # among the counts of drift events: the reuses that were taken back


HEAD_LAYOUT = Fields(
    identity=Json(dict[str, Any]),
    admission=UNCHECKED,
    encoder=UNCHECKED,
    memory=UNCHECKED,
    cache=UNCHECKED,
    scores=Scores,
    class_windows=Json(tuple[Count, Count]),  # how many rows the pages hold
    has_carried=Json(bool),
    budgets=BUDGETS_LAYOUT,
    drift_counts=Json(dict[str, dict[str, Count]]),
    commands=Json(list[str]),
)


class ShardState:
    def __init__(self, topology: Topology, disk: Disk) -> None:
        self.topology = topology
        self.traits = new_strategy(topology).traits  # making one also checks its settings
        self.admission = Admission(topology)
        self.encoder = Encoder(topology.features, self.traits.reads_text_vectors, self.traits.extras)
        self.memory = ShortTermMemory(topology, self.admission, disk)
        self._stored_memory = MemorySnapshot(self.memory)
        self.cache = ModelCache(topology, disk)
        self.scores = quality.new_scores()
        self.budgets = np.zeros(0, BUDGET)
        self.drift_counts: dict[str, dict[str, int]] = {}  # by model number or ALL_MODELS, and "kind/evidence/action"
        self.commands: list[str] = []  # digests of the last that were applied, oldest first
        self.vocabulary = self._new_vocabulary()

    def _new_vocabulary(self) -> Vocabulary:
        return Vocabulary(self.admission.model_names, self.admission.class_names, self.traits.indicators)

    def make_room(self, has_carried: bool = False) -> None:
        """For the models and classes admitted so far."""
        directory = self.admission.directory
        self.scores = quality.with_room(self.scores, directory, has_carried)
        if len(self.budgets) < len(directory.models):
            self.budgets = budgets_for(self.budgets, len(directory.models), self.topology.labelling)

    def announce(self, model: int, event: Message) -> Message:
        """Give a drift event its id, and count it."""
        name, record = self.admission.model_names[model], self.admission.directory.models[model]
        record["drift_events"] += 1
        key = f"{event['kind']}/{event['evidence']}/{event['action']}"
        for owner in (str(model), ALL_MODELS):
            counts = self.drift_counts.setdefault(owner, {})
            for counted in (key, OVERTURNED) if event.get("overturns") else (key,):
                counts[counted] = counts.get(counted, 0) + 1
        return {"event_id": f"{name}-{record['drift_events']}", "model": name} | event

    def request(self, id_: str, model: int, reason: int, time: int) -> Message:
        return label_request(id_, self.admission.model_names[model], reason, time, self.topology.labelling.expire_after)

    def parts(self) -> Iterator[Part]:
        head = pack(self._head())
        yield Part(HEAD, checksum_of(head), partial(bytes, head))
        yield from self._stored_memory.parts()
        yield from quality.pages(self.scores, len(self.admission.class_names))
        yield from self.cache.parts()

    def restore(self, parts: Iterable[tuple[str, bytes]]) -> None:
        """Parts that come before the head are kept until it comes, so it saves memory to give it first."""
        early, rest = [], iter(parts)
        for name, data in rest:
            if name == HEAD:
                missing = self._restore_head(read(data, "head"))
                break
            early.append((name, data))
        else:
            raise StateError("The snapshot has no head.")
        for source in (early, rest):
            for name, data in source:
                if name.startswith(PREFIXES):
                    self._stored_memory.restore_part(name, data)
                elif name in missing:
                    quality.restore_page(missing.pop(name), data)
                else:
                    self.cache.restore_part(name, data)
        require(not missing, f"lacks the parts {list(missing)[:3]}")
        self._stored_memory.finish_restore()
        self.cache.finish_restore()

    def _owners(self) -> list[Any]:
        """Of the parts of the head that are checked by their own layouts."""
        return [self.admission, self.encoder, self._stored_memory, self.cache]

    def _head(self) -> Tree:
        states = (owner.state() for owner in self._owners())
        paged = quality.paged_rows(self.scores, len(self.admission.class_names))
        own = self.budgets, self.drift_counts, self.commands
        return HEAD_LAYOUT.dump((identity_of(self.topology), *states, self.scores, paged, paged[1] > 0, *own))

    def _restore_head(self, head: Tree) -> dict[str, Array]:
        """Returns the pages of the scores, which are yet to be filled."""
        template = [self.scores if name == "scores" else None for name in HEAD_LAYOUT.fields]
        identity, *states, self.scores, paged, has_carried, budgets, self.drift_counts, self.commands = (
            HEAD_LAYOUT.load(head, template)
        )
        refuse_incompatible(identity, self.topology)
        for owner, state in zip(self._owners(), states, strict=True):
            owner.restore(state)
        self.vocabulary = self._new_vocabulary()
        self.budgets = budgets_for(budgets, 0, self.topology.labelling)
        self.make_room(has_carried)
        return quality.pages_of(self.scores, paged)
