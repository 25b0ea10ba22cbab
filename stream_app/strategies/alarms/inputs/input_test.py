"""Runs the signals and the rare values on each block of instances, and returns to Python when they need it."""

import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, grown, part, record, single
from stream_app.core.compiled.simd import prefetch
from stream_app.core.erasure import Erasure
from stream_app.core.rows import CATEGORY
from stream_app.core.state.layout import NOT_STORED, RecordArray, Values, stored
from stream_app.core.steps import StepBatch, numbers_of, terms_of
from stream_app.strategies.alarms.inputs.measuring import clear_values, measure
from stream_app.strategies.alarms.inputs.rare_values import (
    HALVING_BLOCKS,
    MOST_TERMS,
    TERM_RATE,
    TERM_RATES_LAYOUT,
    halve,
    note_term,
)
from stream_app.strategies.alarms.inputs.seasons import Seasons, follow_clock, note_levels
from stream_app.strategies.alarms.inputs.signals import (
    BLOCK,
    COLUMN,
    FIELD,
    KINDS,
    MEAN,
    MEASUREMENT,
    NO_SIGNAL,
    SIGNAL,
    SIGNALS_LAYOUT,
    TERM,
    observe_block,
)
from stream_app.strategies.row_log import RowLog, append, finds_room

KEPT_BLOCKS = 16
KEPT_INSTANCES = KEPT_BLOCKS * BLOCK
COMMON = 0.35  # of blocks, or 3% of instances: a value in more gets a signal of its own
MOST_VALUES, MOST_WORDS = 64, 16  # that do, which bounds CPU and memory
CHOOSING_EVERY = 64  # blocks
LOG_LIKELY_TERMS = math.log(100)  # so many could pass for risen at any time, and share the false alarms

INPUT_PROGRESS = record(
    seen=np.int64,
    faded_blocks=np.float32,  # as a term's count would be, were it in every block
    known_terms=np.int32,  # terms are numbered as they first come, so any later one is new
    threshold=np.float32,  # of each signal
    evidence=np.float32,  # the most that any signal has
    has_risen_term=np.bool_,
    lacks_signals=np.bool_,
)


@stored(
    threshold=NOT_STORED,
    progress=RecordArray(
        INPUT_PROGRESS, "seen faded_blocks known_terms threshold evidence has_risen_term lacks_signals", 1
    ),
    log=RowLog,
    signals=SIGNALS_LAYOUT,
    column_signals=Values(np.int32, None),
    field_signals=Values(np.int32, None),
    term_rates=TERM_RATES_LAYOUT,
    measurements=RecordArray(MEASUREMENT, "level plain variance count", KEPT_BLOCKS, "signal"),
    seasons=Seasons,
    values=NOT_STORED,
)
class InputTest(NamedTuple):
    threshold: float
    progress: Array
    log: RowLog
    signals: Array
    column_signals: Array  # the first signal of each, or NO_SIGNAL
    field_signals: Array
    term_rates: Array
    measurements: Array  # [block modulo KEPT_BLOCKS, signal]
    seasons: Seasons
    values: Array  # scratch: [signal, instance]

    @classmethod
    def create(cls, instances_between_false_alarms: float) -> InputTest:
        return cls(
            math.log(instances_between_false_alarms / BLOCK),
            single(INPUT_PROGRESS),
            RowLog.create(KEPT_INSTANCES),
            np.zeros(0, SIGNAL),
            np.zeros(0, np.int32),
            np.zeros(0, np.int32),
            np.zeros(0, TERM_RATE),
            np.zeros((KEPT_BLOCKS, 0), MEASUREMENT),
            Seasons.create(),
            np.zeros((0, BLOCK), np.float32),
        )

    def is_consistent(self) -> bool:
        """The kernel follows these numbers unchecked."""
        owners, kinds, at = self.signals["owner"].tolist(), self.signals["kind"].tolist(), 0
        while at < len(kinds) and (own := KINDS.get(owners[at])) and tuple(kinds[at : at + len(own)]) == own:
            at += len(own)
        firsts = np.concatenate([self.column_signals, self.field_signals])
        return bool(
            at == len(kinds)
            and ((firsts == NO_SIGNAL) | ((firsts >= 0) & (firsts <= at - len(KINDS[COLUMN])))).all()
            and ((self.term_rates["signal"] >= 0) & (self.term_rates["signal"] <= at)).all()
            and np.isin(self.signals["field"], [0, *range(len(self.field_signals))]).all()
            and len(self.log.entries) >= self.progress["seen"][0] % BLOCK
        )

    @property
    def blocks(self) -> int:
        return int(self.progress["seen"][0]) // BLOCK

    def with_room(self, step: Record) -> InputTest:
        return self._replace(log=self.log.with_room(step), values=grown(self.values, len(self.signals)))

    def trimmed(self) -> InputTest:
        return self._replace(log=self.log.trimmed())

    def erased(self, erasure: Erasure) -> InputTest:
        """A number's signals start again, as those of a stuck one are the number itself."""
        slots = erasure.terms % MOST_TERMS
        slots, signals = slots[slots < len(self.term_rates)], self.signals
        for name in ("blocks", "evidence", "usual"):
            self.term_rates[name][slots] = 0
        is_own = (signals["owner"] == TERM) & np.isin(signals["source"], erasure.terms)
        is_own |= (signals["kind"] == MEAN) & (signals["source"] == erasure.column)
        signals[is_own] = _new_signals(*(signals[name][is_own] for name in ("owner", "kind", "source", "field")))
        self.measurements[:, is_own] = self.seasons.levels[:, is_own] = np.nan
        return self._replace(log=self.log.erased(erasure))

    def terms_since(self, instances: int = KEPT_INSTANCES) -> Array:
        return self.log.terms[self.log.latest()["terms_at"][-instances:][0] : self.log.used["terms"][0]]

    def with_signals(self) -> InputTest:
        """For the columns and fields of the last block that have none, and for the values that have become common."""
        self.progress["lacks_signals"] = False
        terms, width = self.terms_since(BLOCK), int(self.log.latest()["width"][-BLOCK:].max())
        fields, indices = np.unique(terms["field"]), terms["index"]
        inputs = self._replace(
            column_signals=grown(self.column_signals, width, fill=NO_SIGNAL),
            field_signals=grown(self.field_signals, fields.max(initial=-1) + 1, fill=NO_SIGNAL),
            term_rates=grown(self.term_rates, min(MOST_TERMS, indices.max(initial=-1) + 1)),
        )
        columns = np.flatnonzero(inputs.column_signals[:width] == NO_SIGNAL)
        fields, values = fields[inputs.field_signals[fields] == NO_SIGNAL], inputs._common_values()
        inputs.column_signals[columns] = len(inputs.signals) + len(KINDS[COLUMN]) * np.arange(len(columns))
        inputs = inputs._extended(COLUMN, columns)
        inputs.field_signals[fields] = len(inputs.signals) + len(KINDS[FIELD]) * np.arange(len(fields))
        inputs = inputs._extended(FIELD, fields)
        inputs.term_rates["signal"][values["index"] % MOST_TERMS] = len(inputs.signals) + 1 + np.arange(len(values))
        return inputs._extended(TERM, values["index"], values["field"])

    def _common_values(self) -> Array:
        """Categories come before words, and the commonest first."""
        room = MOST_VALUES - np.count_nonzero(self.signals["owner"] == TERM)
        if self.blocks % CHOOSING_EVERY != KEPT_BLOCKS or room == 0:
            return self.log.terms[:0]
        terms, rates = self.terms_since(), self.term_rates
        is_common = (rates["signal"] == 0) & (rates["blocks"] > COMMON * self.progress["faded_blocks"])
        common = np.flatnonzero(is_common[terms["index"] % MOST_TERMS])
        _, places, counts = np.unique(terms["index"][common], return_index=True, return_counts=True)
        places = common[places]
        is_word = terms["kind"][places] != CATEGORY
        chosen = np.lexsort((-counts, is_word))[:room]
        return terms[places[chosen[~is_word[chosen] | (np.arange(len(chosen)) < room - MOST_VALUES + MOST_WORDS)]]]

    def _extended(self, owner: int, sources: Array, fields: Array | int = 0) -> InputTest:
        if not len(sources):
            return self
        added = _new_signals(owner, np.tile(KINDS[owner], len(sources)), np.repeat(sources, len(KINDS[owner])), fields)
        signals = np.concatenate([self.signals, added], dtype=SIGNAL)
        measurements, levels = (_widened(it, len(signals)) for it in (self.measurements, self.seasons.levels))
        seasons, values = self.seasons._replace(levels=levels), np.zeros((len(signals), BLOCK), np.float32)
        return self._replace(signals=signals, measurements=measurements, seasons=seasons, values=values)


def _new_signals(owners: Array | int, kinds: Array, sources: Array, fields: Array | int) -> Array:
    signals = np.zeros(len(kinds), SIGNAL)
    signals["owner"], signals["kind"], signals["source"], signals["field"] = owners, kinds, sources, fields
    signals["unit"], signals["past_level"] = kinds != MEAN, np.nan
    return signals


def _widened(array: Array, signals: int) -> Array:
    wider = np.full((len(array), signals), np.nan, array.dtype)
    wider[:, : array.shape[1]] = array
    return wider


@part
def _gather_terms(inputs: InputTest, terms: Array, instance: int, known: int) -> None:
    progress, values = inputs.progress[0], inputs.values
    block, threshold = progress.seen // BLOCK, inputs.threshold + LOG_LIKELY_TERMS
    for term in terms:
        prefetch(inputs.term_rates, term.index % MOST_TERMS)
    for term in terms:
        progress.known_terms = max(progress.known_terms, term.index + 1)
        first = inputs.field_signals[term.field] if term.field < len(inputs.field_signals) else NO_SIGNAL
        if first == NO_SIGNAL or term.index % MOST_TERMS >= len(inputs.term_rates):
            progress.lacks_signals = True
        if first != NO_SIGNAL:
            checksum = values[first, instance] if values[first + 1, instance] > 0 else np.float32(0)
            values[first, instance] = checksum + np.float32(term.index % MOST_TERMS)
            values[first + 1, instance] += 1
            values[first + 2, instance] += term.index >= known
        if term.index % MOST_TERMS < len(inputs.term_rates):
            rate = inputs.term_rates[term.index % MOST_TERMS]
            progress.has_risen_term |= note_term(rate, block, progress.faded_blocks) >= threshold
            if rate.signal > 0:
                values[rate.signal - 1, instance] = 1


@part
def _gather(inputs: InputTest) -> None:
    progress, log = inputs.progress[0], inputs.log
    known, start = progress.known_terms, log.used[0].entries - BLOCK
    clear_values(inputs.signals, inputs.values)
    for instance in range(BLOCK):
        entry = log.entries[start + instance]
        for column, number in enumerate(numbers_of(log, entry)):
            if column < len(inputs.column_signals) and inputs.column_signals[column] != NO_SIGNAL:
                inputs.values[inputs.column_signals[column], instance] = number
            else:
                progress.lacks_signals = True
        _gather_terms(inputs, terms_of(log, entry), instance, known)
    progress.faded_blocks += 1
    if progress.seen % (BLOCK * HALVING_BLOCKS) == 0:
        progress.faded_blocks /= 2
        halve(inputs.term_rates)
    progress.lacks_signals |= progress.known_terms > 0 and progress.seen // BLOCK % CHOOSING_EVERY == KEPT_BLOCKS


@part
def _observe_block(inputs: InputTest, time: int) -> bool:
    progress, signals = inputs.progress[0], inputs.signals
    measurements = inputs.measurements[progress.seen // BLOCK % KEPT_BLOCKS]
    _gather(inputs)
    measure(signals, inputs.values, measurements)
    follow_clock(inputs.seasons, signals, time)
    note_levels(inputs.seasons, measurements)
    progress.threshold = threshold = inputs.threshold + math.log(2 * max(1, len(signals)))
    progress.evidence = 0
    for at, signal in enumerate(signals):
        if not math.isnan(measurements[at].level):
            observe_block(signal, measurements[at], threshold)
            progress.evidence = max(progress.evidence, signal.evidence[0], signal.evidence[1])
    return progress.evidence >= progress.threshold or progress.has_risen_term or progress.lacks_signals


@part
def has_room_for(inputs: InputTest, step: Record) -> bool:
    """False if only `with_room` can make it."""
    return finds_room(inputs.log, step) and len(inputs.values) >= len(inputs.signals)


@part
def observe_instance(inputs: InputTest, batch: StepBatch, step: Record) -> bool:
    """Returns whether `review` must be called."""
    append(inputs.log, batch, step, False)
    inputs.progress[0].seen += 1
    return inputs.progress[0].seen % BLOCK == 0 and _observe_block(inputs, step.event_time)
