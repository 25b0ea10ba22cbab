"""Short-term memory for one shard: runs the join, and brings it what it needs from disk."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from stream_app.core.compiled import Array, grown, single
from stream_app.core.compiled.kernels import unchecked
from stream_app.core.erasure import Erasure
from stream_app.engine.memory import entries, fetching
from stream_app.engine.memory.adoption import EntryColumns, adopt
from stream_app.engine.memory.disk import Disk
from stream_app.engine.memory.early_labels import EARLY_LABEL, EarlyLabel
from stream_app.engine.memory.erasure import ERASURE_SCHEDULE, FORGOTTEN, by_model, erase_in_ram, rows_of
from stream_app.engine.memory.fetcher import Fetcher
from stream_app.engine.memory.join import MOST_SLOTS_AT_ONCE, join
from stream_app.engine.memory.join_state import (
    FINISHED,
    JOIN_COUNTS,
    JOIN_PROGRESS,
    MATCH,
    MOST_MATCHES_AT_ONCE,
    NEEDS_CLASS,
    NEEDS_MATCHES,
    NEEDS_NAMES,
    NEEDS_OLDEST,
    NEEDS_ROOM,
    JoinInput,
    JoinState,
)
from stream_app.engine.memory.lateness import EXPIRED, LEVELS, PLACES
from stream_app.engine.memory.limits import GIGABYTE, MEGABYTE, limits_of
from stream_app.engine.memory.searches import next_held, slot_by_id, slots_by_position
from stream_app.engine.memory.segments import Segments
from stream_app.engine.memory.slots import Slots
from stream_app.engine.memory.store import (
    ANSWERED,
    BLOCK_WORDS,
    EARLY,
    FOREIGN,
    NEWEST,
    NOWHERE,
    OLDEST,
    WAITING,
    Store,
)
from stream_app.engine.memory.upkeep import Upkeep
from stream_app.engine.models.admission import Admission
from stream_app.events.batch import Batch
from stream_app.events.columns import Texts
from stream_app.settings.topology import Topology

NO_NAMES = Texts(np.zeros(0, np.uint8), np.zeros(0, np.int64))
NO_SLOTS = np.zeros(0, np.int32)


class ShortTermMemory:
    def __init__(self, topology: Topology, admission: Admission, disk: Disk) -> None:
        self._admission, self._erase_every = admission, topology.memory.erase_every
        self._resident_bytes = int(topology.memory.resident_megabytes * MEGABYTE)
        self.slots, self.segments = Slots(), Segments(disk)
        self.fetcher = Fetcher(self.slots, self.segments)
        self._upkeep = Upkeep(self.slots, self.segments, self.fetcher, self._resident_bytes)
        counts = np.zeros(2, JOIN_COUNTS)
        counts["clock"] = np.iinfo(np.int64).min
        self.counts, self.erasure_schedule = counts[:1], single(ERASURE_SCHEDULE)
        scratch = single(JOIN_PROGRESS), np.zeros(0, MATCH), NO_SLOTS, single(EARLY_LABEL)
        self.expired = np.zeros(LEVELS * PLACES, EXPIRED)
        self._state = JoinState(limits_of(topology), counts, *scratch, self.expired)
        self._default_owner = self._state.limits["default_owner"][0]
        self._keys = np.zeros(0, np.uint64)
        self._is_over_resident = True

    @property
    def store(self) -> Store:
        return self.slots.store

    def prepare(self) -> None:
        """Before a batch. This is where the disk is written, so that one that is full leaves everything as it was."""
        if self._is_over_resident:
            self._upkeep.spill(int(self.counts[0]["erasures"]))
            self._is_over_resident = False
        if self.fetcher.has_changed_segments:
            self.fetcher.has_changed_segments = self._upkeep.compact(int(self.counts[0]["erasures"]))

    def join(
        self, batch: Batch, admitted: Array, spans: Array, numbers: Array, terms: Array, text_vectors: Array
    ) -> Array:
        """The batch's matches, good until the next. Its encoded numbers and terms are given as words."""
        ids, directory = (batch.instances.ids, batch.labels.ids), self._admission.directory
        incoming = JoinInput(
            batch.events, admitted, *ids, NO_NAMES, spans, numbers, terms, text_vectors, *directory[:3]
        )
        if self.segments.names:
            self._fetch_for(incoming)
        self._state.progress[0] = (-1, False, 0, batch.complete_until, len(self._state.held), 0, 0)
        while (need := unchecked(join)(self.slots.store, self._state, incoming)) != FINISHED:
            incoming = self._provide(need, batch, incoming)
        return self._state.matches[: self._state.progress.item()[2]]

    def end_batch(self) -> None:
        if len(self.fetcher.fetched):
            self.fetcher.put_back()
        self._is_over_resident = unchecked(entries.free_dropped)(self.slots.store) > self._resident_bytes

    def id_of(self, slot: int) -> str:
        words, length = self.slots.payload_of(slot)
        return words.tobytes()[:length].decode()

    def early_label(self, slot: int) -> EarlyLabel:
        return EarlyLabel.of(*self.slots.payload_of(slot))

    def slot_by_id(self, model: str, id_: str) -> int:
        """Within a batch, as the next is."""
        return slot_by_id(self.slots, self.fetcher, model, id_)

    def slots_by_position(self, model: int, positions: Array) -> Array:
        return slots_by_position(self.slots, self.segments, self.fetcher, model, positions)

    def forget(self, values: list[tuple[int, Erasure]]) -> None:
        """Erase the features of each model's instances that hold its value. None of them is learned from now on."""
        self.counts["erasures"] += 1
        self.counts["last_sweep"] = number = int(self.counts[0]["erasures"])
        seen = self._admission.directory.models["seen"]
        rows = [row for model, value in values for row in rows_of(model, value, seen[model], number)]
        new = by_model(np.array(rows, FORGOTTEN))
        erase_in_ram(self.store, new)
        self.fetcher.forgotten = by_model(np.concatenate((self.fetcher.forgotten, new), dtype=FORGOTTEN))

    def erase_some(self, now: int | None) -> bool | None:
        """See `Engine.erase_some`."""
        if (erasures := self.counts["erasures"].item()) == self.erasure_schedule["done"].item():
            return None
        schedule = self.erasure_schedule[0]
        if now is None:
            schedule["up_to"] = erasures
        elif schedule["done"] == schedule["up_to"] < erasures and abs(now - schedule["began_at"]) >= self._erase_every:
            schedule["up_to"], schedule["began_at"] = erasures, now
        if schedule["done"] == schedule["up_to"]:
            return None
        if self._upkeep.erase(int(schedule["up_to"]), erasures, int(self.counts[0]["last_sweep"])):
            return False
        schedule["done"], forgotten = schedule["up_to"], self.fetcher.forgotten
        self.fetcher.forgotten = forgotten[forgotten["erasure"] > schedule["done"]]
        return True

    def columns(self, queue: int) -> Iterator[EntryColumns]:
        """A queue's entries, oldest first, between batches."""
        for place in (OLDEST, *(~place for place in self.segments.queues[queue]), NEWEST):
            members = self.fetcher.segment(~place) if place < 0 else self.slots.in_list(place + queue)
            columns = EntryColumns.of_slots(self.store, members)
            self.end_batch()
            if len(members):
                yield columns

    def adopt(self, columns: EntryColumns) -> None:
        """Between batches, as the newest of their queues."""
        if self.segments.names:
            self.fetcher.by_keys(columns.keys()[0][0])
        adopt(self.slots, columns)
        self.counts["held"] += ((columns.outcomes["queue"] == WAITING) & (columns.outcomes["label"] >= 0)).sum()
        self.end_batch()

    def sizes(self) -> dict[str, Any]:
        sizes, features, charged = (
            self.store.queues[name].tolist() for name in ("size", "feature_bytes", "charged_bytes")
        )
        return {
            "waiting": sizes[WAITING],
            "answered": sizes[ANSWERED],
            "early": sizes[EARLY],
            "megabytes": sum(features[:FOREIGN]) / MEGABYTE,
            "gigabytes": sum(charged) / GIGABYTE,
        }

    def _fetch_for(self, incoming: JoinInput) -> None:
        self._keys = grown(self._keys, 2 * len(incoming.events))
        count = fetching.keys_of_events(incoming, self._default_owner, self.segments.has_qualified, self._keys)
        self.fetcher.by_keys(self._keys[:count])

    def _provide(self, need: int, batch: Batch, incoming: JoinInput) -> JoinInput:
        state, progress = self._state, self._state.progress[0]
        event, needed = int(progress["event"]), int(progress["needed"])
        if need == NEEDS_ROOM:
            self.slots.make_room(MOST_SLOTS_AT_ONCE, MOST_SLOTS_AT_ONCE * (needed // BLOCK_WORDS + 1), needed)
        elif need == NEEDS_MATCHES:
            size = max(len(state.matches), len(batch.events)) + MOST_MATCHES_AT_ONCE
            self._state = state._replace(matches=grown(state.matches, size))
        elif need == NEEDS_NAMES:
            return incoming._replace(label_names=self._admission.label_names(batch.labels))
        elif need == NEEDS_CLASS:
            slot = int(progress["class_slot"])
            name = self._admission.class_name(batch, event) if slot == NOWHERE else self.early_label(slot).label
            self._admission.code(needed, str(name))
            table, models, codes = self._admission.directory[:3]
            return incoming._replace(names=table, models=models, codes=codes)
        elif need == NEEDS_OLDEST:
            place = self.segments.queues[needed][0]
            self.fetcher.move(place, self.fetcher.segment(place), OLDEST + needed)
        else:
            self._state, progress["next_held"] = (
                state._replace(held=next_held(self.slots, self.segments, self.fetcher)),
                0,
            )
        return incoming
