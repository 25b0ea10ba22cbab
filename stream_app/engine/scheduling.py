"""Sorts a batch's work by model, so that each model's kernels are called once."""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, fast_kernel, inline_kernel, kernel, part
from stream_app.core.instance_records import NO_CLASS, NOT_REQUESTED, is_denial
from stream_app.core.steps import LEARN, MOST_INDICATORS, PREDICT
from stream_app.engine.carried import CarriedArrays, describe_carried, keep_carried_runners_up, meet
from stream_app.engine.memory.join_state import ARRIVED, LABELLED
from stream_app.engine.memory.payloads import read_extras, read_payload, write_extras
from stream_app.engine.memory.store import TERM_WORDS, Store
from stream_app.engine.models.directory import NO_MODEL, RUNNING, Directory
from stream_app.events.batch import INSTANCE, time_of

NO_STEP = -1


class Grouping(NamedTuple):
    owners: Array  # int32 by item: its model, or NO_MODEL to leave it out
    places: Array  # int32 by item: where it goes, or NO_STEP
    order: Array  # int32 by place: the item
    runs: Array  # int64[run]: a model, and the start and stop of its places
    cursors: Array  # scratch, by model; all zero between calls


@kernel
def _group(grouping: Grouping, items: int) -> int:
    """A stable counting sort, with the models in order of first mention. Returns the number of runs."""
    owners, places, order, runs, cursors = grouping
    count = 0
    for model in owners[:items]:
        if model != NO_MODEL:
            if cursors[model] == 0:
                runs[count, 0] = model
                count += 1
            cursors[model] += 1
    stop = 0
    for run in range(count):
        model, start = runs[run, 0], stop
        stop += cursors[model]
        runs[run, 1], runs[run, 2], cursors[model] = start, stop, start
    for item in range(items):
        places[item] = NO_STEP
        if owners[item] != NO_MODEL:
            places[item], order[cursors[owners[item]]] = cursors[owners[item]], item
            cursors[owners[item]] += 1
    for run in range(count):
        cursors[runs[run, 0]] = 0
    return count


@kernel
def group_instances(events: Array, admitted: Array, grouping: Grouping) -> int:
    for at in range(len(events)):
        grouping.owners[at] = admitted[at].model if events[at].kind == INSTANCE else NO_MODEL
    return _group(grouping, len(events))


@inline_kernel
def _is_learnable(match: Record, store: Store, directory: Directory) -> bool:
    model, position = directory.models[match.model], store.instance_records[match.slot].position
    return model.mode == RUNNING and position >= model.learnable_from and not match.is_thinned


@kernel
def group_matches(matches: Array, store: Store, directory: Directory, grouping: Grouping) -> tuple[int, int, int, int]:
    """Returns the number of runs, and of the numbers, terms and extras that the steps need."""
    numbers = terms = extras = 0
    for at in range(len(matches)):
        match = matches[at]
        if match.kind == ARRIVED or (match.kind == LABELLED and _is_learnable(match, store, directory)):
            grouping.owners[at] = match.model
            numbers += store.contents[match.slot].width
            terms += store.contents[match.slot].term_count
            extras += store.contents[match.slot].extra_count
        else:
            grouping.owners[at] = NO_MODEL
    return _group(grouping, len(matches)), numbers, terms, extras


@inline_kernel
def _describe_label(step: Record, match: Record, instance: Record, directory: Directory) -> None:
    model, code = directory.models[match.model], directory.codes[match.code]
    if code.number == NO_CLASS:
        code.number, directory.class_codes[match.model, model.classes] = model.classes, match.code
        model.classes += 1
        step.is_new_class = True
    model.version += 1
    step.kind, step.label = LEARN, code.number
    if match.replaced != NO_CLASS:
        # The first label may have come while the model was frozen, and be of no class that it knows.
        step.replaced = directory.codes[match.replaced].number
        step.is_correction = step.replaced != NO_CLASS
    if instance.carried != NO_CLASS:
        step.carried_right = (instance.carried == match.code) != is_denial(instance)


class StepArrays(NamedTuple):
    """Where steps are written: the arrays of a `StepBatch`, with numbers and terms seen as words."""

    steps: Array
    numbers: Array
    terms: Array
    rankings: Array
    extras: Array
    arrivals: Array  # scratch, by slot: the place of a PREDICT step that has extras
    carried: Array
    pairs: Array  # PAIR by model
    carried_shares: int  # how many of a record's shares the carried prediction may take
    has_silence: bool  # whether `labelling.silence_means` names a class before any label does


@part
def _place_extras(store: Store, arrays: StepArrays, place: int, used: int) -> int:
    """An instance's steps in one batch share their extras, as the first has yet to write them. Returns those used."""
    step = arrays.steps[place]
    step.extras_at, step.extra_count = used, store.contents[step.slot].extra_count
    if step.extra_count == 0:
        return used
    arrival = arrays.arrivals[step.slot]
    if step.kind == PREDICT:
        arrays.arrivals[step.slot] = place
    elif arrival < place and arrays.steps[arrival].slot == step.slot:
        step.extras_at = arrays.steps[arrival].extras_at
        return used
    read_extras(store, step.slot, arrays.extras[used:])
    return used + step.extra_count


@fast_kernel
def write_steps(
    matches: Array,
    order: Array,
    store: Store,
    directory: Directory,
    events: Array,
    times: Array,
    carried: CarriedArrays,
    arrays: StepArrays,
) -> None:
    numbers = terms = extras = 0
    for place in range(len(arrays.steps)):
        match, step = matches[order[place]], arrays.steps[place]
        instance, content = store.instance_records[match.slot], store.contents[match.slot]
        step.model, step.slot, step.event, step.sequence = match.model, match.slot, match.event, match.sequence
        step.position, step.seen, step.time = instance.position, match.seen, match.time
        step.event_time = time_of(events[match.event], times) if match.kind == ARRIVED else events[match.event].time
        step.kind, step.label, step.replaced, step.carried_right = PREDICT, NO_CLASS, NO_CLASS, -1
        step.is_correction, step.is_new_class, step.reason, step.concept = False, False, NOT_REQUESTED, 0
        step.carried_confidence, step.carried_class, step.carried_count = np.nan, NO_CLASS, 0
        for indicator in range(MOST_INDICATORS):
            step.indicators[indicator] = np.nan
        pair, ranking = arrays.pairs[match.model], arrays.carried[place]
        if pair.met == 0 and arrays.has_silence:
            meet(pair, directory.models[match.model].silence_code, match.sequence)
        if match.kind == LABELLED:
            meet(pair, match.code, match.sequence)
            _describe_label(step, match, instance, directory)
        elif instance.carried != NO_CLASS:
            row = carried.rows[events[match.event].row]
            describe_carried(step, instance, row, carried.entries, pair, directory, ranking)
            if pair.met > 2:
                keep_carried_runners_up(step, instance, ranking, arrays.carried_shares)
        step.classes, step.version = directory.models[match.model].classes, directory.models[match.model].version
        step.numbers_at, step.width, step.terms_at, step.term_count = numbers, content.width, terms, content.term_count
        read_payload(store, match.slot, arrays.numbers[numbers:], arrays.terms[terms * TERM_WORDS :])
        numbers, terms = numbers + content.width, terms + content.term_count
        extras = _place_extras(store, arrays, place, extras)
        arrays.rankings[place, 0].label = NO_CLASS


@fast_kernel
def keep_extras(store: Store, steps: Array, extras: Array) -> None:
    for step in steps:
        if step.kind == PREDICT and step.extra_count > 0:
            write_extras(store, step.slot, extras[step.extras_at : step.extras_at + step.extra_count])


@kernel
def next_boundary(steps: Array, start: int, checkpoint_every: int) -> int:
    """The first step from `start` that brings a new class or is due a checkpoint, else the number of steps."""
    for place in range(start, len(steps)):
        step = steps[place]
        if step.is_new_class or (step.kind == LEARN and checkpoint_every > 0 and step.version % checkpoint_every == 0):
            return place
    return len(steps)
