"""The tabular stage's work for each instance and each label."""

import numpy as np

from stream_app.core.compiled import Array, Record, part
from stream_app.core.steps import PREDICT
from stream_app.core.values import MOST_VALUES, next_value, value_key
from stream_app.strategies.adaptive.arithmetic import fast_log, softmax
from stream_app.strategies.adaptive.blend import WEIGHTS, weighted_sum
from stream_app.strategies.adaptive.label_delays import STACKED, LabelDelays, add_offsets
from stream_app.strategies.adaptive.scratch import Scratch
from stream_app.strategies.adaptive.tabular.boosting import tree_logits
from stream_app.strategies.adaptive.tabular.embeddings import lacks_vectors, network_logits, note_value, train_network
from stream_app.strategies.adaptive.tabular.histories import (
    DEVIATION,
    HISTORY_LEVELS,
    MISSING,
    TRACKED_NUMBERS,
    USUAL_GAP,
    count_label,
    label_value,
    lacks_histories,
    observe_value,
)
from stream_app.strategies.adaptive.tabular.reservoir import FEWEST_ROWS, admit, lacks_rows, withdraw_row
from stream_app.strategies.adaptive.tabular.rows import (
    FIRST_HISTORY,
    HEAD_BYTES,
    MOST_NUMBERS,
    NO_VALUE,
    STACK_AT,
    fill_numbers,
    fill_time,
    keep_time,
    short_key,
)
from stream_app.strategies.adaptive.tabular.stack import (
    AVERAGED_NETWORK,
    BLEND,
    CARRIED,
    KIND,
    LIVE_NETWORK,
    TREES,
    bound_logits,
    learn_stack,
)
from stream_app.strategies.adaptive.tabular.stage import Tabular

# What a step needs from Python. NEW_FIELD has the field's number added.
NEEDS_NOTHING, NEEDS_HISTORIES, NEEDS_VECTORS, NEEDS_TREE, NEEDS_COLUMNS, NEW_FIELD = range(6)

HALF_TRUST_ROWS = 1200.0  # a member starts as a copy of the blend, and has half its own say after this many rows
HALF_TRUST_WITH_TEXT = 6000.0  # for an instance with free text, which only the blend reads
# A member's work for each label is in proportion to its weight in the stack, down to a share that lets it come back.
TREE_WORK = 6000.0  # nanoseconds, roughly
NETWORK_STEPS = 9.0
TREES_FULL_WEIGHT = 1.0  # from these weights on, each gets all of that
NETWORK_FULL_WEIGHT = 0.6
LEAST_EFFORT = 0.06
YOUNG_GAIN = 2.0  # young trees have more to learn from each label, and get this much more work
YOUNG_ROWS = 10_000.0


@part
def _place_of(fields: Array, field: int) -> int:
    """The number of fields, if it is none of them."""
    for place in range(len(fields)):
        if fields[place] == field:
            return place
    return len(fields)


@part
def need_of(tabular: Tabular, step: Record, terms: Array) -> int:
    reservoir, fields = tabular.reservoir, tabular.fields
    if min(MOST_NUMBERS, step.width) > len(reservoir.numbers) or step.classes > len(reservoir.margins):
        return NEEDS_COLUMNS
    if step.kind != PREDICT:
        if lacks_rows(reservoir):
            return NEEDS_COLUMNS
        if lacks_vectors(tabular.network, len(fields)):
            return NEEDS_VECTORS
        is_ready = reservoir.ring[0].size >= FEWEST_ROWS and step.classes > 1
        return NEEDS_TREE if is_ready and tabular.trees.progress[0].credit > 0 else NEEDS_NOTHING
    start, end = next_value(terms, 0)
    while start < end and len(fields) < MOST_VALUES:
        if _place_of(fields, terms[start].field) == len(fields):
            return NEW_FIELD + terms[start].field
        start, end = next_value(terms, end)
    return NEEDS_HISTORIES if len(fields) > 0 and lacks_histories(tabular.histories) else NEEDS_NOTHING


@part
def describe(tabular: Tabular, step: Record, numbers: Array, terms: Array, kept: Array) -> bool:
    """Adds an instance or its label to its values' histories, and fills `tabular.row` with it as it was predicted.

    Returns whether the members can tell anything from it: a short text that has never come before says nothing.
    """
    histories, fields, row = tabular.histories, tabular.fields, tabular.row
    if step.kind == PREDICT:
        keep_time(step.event_time, kept)
    fill_time(kept, row.columns)
    fill_numbers(numbers, len(tabular.reservoir.numbers), row.columns)
    for place in range(len(fields)):
        row.keys[place] = NO_VALUE
    for column in range(FIRST_HISTORY, len(tabular.reservoir.levels)):
        row.columns[column] = MISSING
    end, is_informative = 0, len(numbers) > 0
    for at in range(HEAD_BYTES, len(kept), HISTORY_LEVELS):
        start, end = next_value(terms, end)
        place = _place_of(fields, terms[start].field) if start < end else len(fields)
        if place == len(fields) or row.keys[place] != NO_VALUE:
            continue
        key, levels = value_key(terms[start:end]), kept[at : at + HISTORY_LEVELS]
        row.keys[place] = short_key(key)
        if step.kind == PREDICT:
            observe_value(histories, key, step.position, numbers, levels)
        else:
            note_value(tabular.network, place, row.keys[place], label_value(histories, key, step))
        is_informative |= levels[USUAL_GAP] != MISSING
        columns = row.columns[FIRST_HISTORY + place * HISTORY_LEVELS :]
        for level in range(HISTORY_LEVELS if tabular.switches[0].has_histories else 0):
            columns[level] = levels[level]
        for tracked in range(TRACKED_NUMBERS):
            if step.position < histories.totals[0].tracked_from[tracked]:
                columns[DEVIATION + tracked] = MISSING
    return is_informative


@part
def is_stacked(tabular: Tabular, delays: LabelDelays, has_carried: bool, is_informative: bool) -> bool:
    """Otherwise the blend's probabilities are served as they are."""
    return bool(has_carried or delays.totals[0].is_steering or (is_informative and tabular.reservoir.ring[0].size > 0))


@part
def stack_probabilities(
    tabular: Tabular, delays: LabelDelays, has_carried: bool, has_text: bool, logits: Array, scores: Array
) -> None:
    """Turns the blend's probabilities in `scores` into the stack's for `tabular.row`, and changes no state.

    `logits` is left with those of each input. It comes with the carried ones, if there are any.
    """
    switches, classes, rows = tabular.switches[0], len(scores), tabular.reservoir.ring[0].admitted
    blend = logits[BLEND, :classes]
    trust = np.float32(rows / (rows + (HALF_TRUST_WITH_TEXT if has_text else HALF_TRUST_ROWS)))
    for label in range(classes):
        blend[label] = fast_log(scores[label])
        logits[CARRIED, label] = logits[CARRIED, label] if has_carried else 0
    bound_logits(blend)
    bound_logits(logits[CARRIED, :classes])
    has_network = switches.has_embeddings and rows > 0
    if has_network:
        live, averaged = logits[LIVE_NETWORK, :classes], logits[AVERAGED_NETWORK, :classes]
        network_logits(tabular.network, tabular.row, len(tabular.fields), live, averaged)
    has_trees = switches.has_boosting and tabular.trees.progress[0].fitted > 0
    if has_trees:
        tree_logits(tabular.trees, tabular.row.columns, logits[TREES, :classes])
    for member in range(BLEND + 1, CARRIED):
        own = logits[member, :classes]
        for label in range(0 if (has_trees if member == TREES else has_network) else classes):
            own[label] = blend[label]
        bound_logits(own)
        for label in range(classes):
            own[label] = blend[label] + trust * (own[label] - blend[label])
    for source in range(STACKED if delays.totals[0].is_steering else 0):
        add_offsets(delays, source, logits[source, :classes])
        bound_logits(logits[source, :classes])
    weighted_sum(tabular.stacks[np.int64(has_carried)], logits, scores)
    add_offsets(delays, STACKED, scores)
    softmax(scores)


@part
def _effort(weight: float, full_weight: float) -> float:
    return min(1.0, max(LEAST_EFFORT, weight / full_weight))


@part
def learn_tabular(
    tabular: Tabular, delays: LabelDelays, step: Record, kept: Array, is_informative: bool, scratch: Scratch
) -> None:
    """After `describe`."""
    switches, reservoir, served, error = tabular.switches[0], tabular.reservoir, kept[STACK_AT:], 1.0
    count_label(tabular.histories, step)
    if step.is_correction:
        withdraw_row(reservoir, step.position)
    else:
        is_fair = delays.totals[0].instances >= delays.totals[0].one_sided_until
        error = learn_stack(
            tabular.stacks, served, step.label, is_fair, scratch.stacked, scratch.scores, scratch.blend_steps
        )
    if not is_informative:
        return
    weights = tabular.stacks[served[KIND] & 1, WEIGHTS]
    if admit(reservoir, tabular.row, step, error) and switches.has_embeddings:
        steps = NETWORK_STEPS * _effort(weights[LIVE_NETWORK] + weights[AVERAGED_NETWORK], NETWORK_FULL_WEIGHT)
        train_network(tabular.network, reservoir, steps, scratch.scores[: step.classes])
    if switches.has_boosting and step.classes > 1:
        youth = 1 + YOUNG_GAIN * YOUNG_ROWS / (YOUNG_ROWS + reservoir.ring[0].admitted)
        tabular.trees.progress[0].credit += TREE_WORK * youth * _effort(weights[TREES], TREES_FULL_WEIGHT)
