"""What each field adds to a prediction: the fall in the served class's log-odds when that field is made usual.

The whole model predicts again, so no member needs code of its own. A field is changed together with what derives from
it: its flags, its trend, its value's history and embedding, and its deviation from that history. Usual is what recent
examples of the other classes have, by the median or the mode.
"""

import math

import numpy as np

from stream_app.core.compiled import Array, Record, part
from stream_app.core.rows import BAG_KEY, CATEGORY, WORD, Column, Term, TermField
from stream_app.core.steps import EXPLAINED, SAMPLED, StepBatch, numbers_of, terms_of
from stream_app.core.strategy import Effects
from stream_app.core.values import value_key
from stream_app.strategies.adaptive.examples import Examples
from stream_app.strategies.adaptive.inputs.quantising import LEVELS_PER_UNIT
from stream_app.strategies.adaptive.inputs.rows import Row, row_of
from stream_app.strategies.adaptive.inputs.trend import TREND_PARTS
from stream_app.strategies.adaptive.member import HYPOTHETICAL
from stream_app.strategies.adaptive.model import AdaptiveModel
from stream_app.strategies.adaptive.predicting import blend_members
from stream_app.strategies.adaptive.scratch import Scratch
from stream_app.strategies.adaptive.tabular.histories import DEVIATION, HISTORY_LEVELS, MISSING, TRACKED_NUMBERS
from stream_app.strategies.adaptive.tabular.reservoir import Reservoir, row_of_age
from stream_app.strategies.adaptive.tabular.rows import FIRST_HISTORY, FIRST_NUMBER, NO_NUMBER, NO_VALUE, short_key
from stream_app.strategies.adaptive.tabular.steps import stack_probabilities
from stream_app.strategies.adaptive.trials import REFERENCE_ROWS, Trials

OF_COLUMN, OF_FIELD, OF_KEY, OF_NOTHING = range(4)  # what a trial makes usual
ROWS, WEIGHTS, VALUES = range(3)
SEARCHED_ROWS = 2048  # of the reservoir, for examples of other classes
FEWEST_REPEATS = 4  # among the reference rows. A category with no such value is made usual by having none.
FIRST_SAMPLED, SAMPLES_PER_DOUBLING = 256, 32  # instances, for importances
FIRST_PRIORITY = 1000.0  # a number's is its level, up to 127
LEAST_PROBABILITY = 1e-6


def effects_of(index: int, step: Record, trials: Trials) -> Effects:
    found = trials.trials[: trials.used[0]].tolist()
    effects = [((Column, TermField, Term)[kind](source), effect) for kind, source, _, effect in found]
    return Effects(index, effects, bool(is_sampled(int(step["position"]))))


@part
def is_sampled(position: int) -> bool:
    """Ever more thinly, so that a long stream pays next to nothing."""
    stride = 1
    while 2 * stride * SAMPLES_PER_DOUBLING <= position:
        stride *= 2
    return position >= FIRST_SAMPLED and (position * 0x9E3779B1 >> 16) % stride == 0


@part
def wants_effects(batch: StepBatch, step: Record) -> bool:
    served = batch.instance_records[step.slot].served
    if len(batch.explained) == 0 or served < 0 or step.classes < 2:
        return False
    wanted = batch.explained[step.model, served]
    return bool(wanted & EXPLAINED or (wanted & SAMPLED and is_sampled(step.position)))


@part
def _offer(trials: Trials, kind: int, source: int, priority: float) -> None:
    """Keeps the trials of highest priority, each once."""
    count, least = trials.used[0], 0
    for at, trial in enumerate(trials.trials[:count]):
        if trial.kind == kind and trial.source == source:
            trial.priority = max(trial.priority, priority)
            return
        least = at if trial.priority < trials.trials[least].priority else least
    if count < len(trials.trials):
        least, trials.used[0] = count, count + 1
    elif priority <= trials.trials[least].priority:
        return
    trials.trials[least].kind, trials.trials[least].source, trials.trials[least].priority = kind, source, priority


@part
def _choose_trials(model: AdaptiveModel, trials: Trials, numbers: Array, row: Row) -> None:
    """Of too many, every category and text is tried, and then what lies furthest from its centre."""
    trials.used[0] = 0
    for at, term in enumerate(row.terms):
        if term.kind == BAG_KEY:
            _offer(trials, OF_KEY, int(term.index), 100.0 * abs(float(row.term_values[at])))
        elif at == 0 or row.terms[at - 1].field != term.field:
            _offer(trials, OF_FIELD, int(term.field), FIRST_PRIORITY)
    for field in model.tabular.fields:
        _offer(trials, OF_FIELD, int(field), FIRST_PRIORITY)  # its absence may be the reason
    for at, feature in enumerate(model.examples.features):
        if feature.column >= 0:
            is_there = feature.column < len(numbers) and not math.isnan(numbers[feature.column])
            distance = abs(float(row.quantised[at])) if is_there else float(LEVELS_PER_UNIT)
            _offer(trials, OF_COLUMN, trials.owners[feature.column], distance)


@part
def _median(values: Array, weights: Array, missing: float) -> float:
    """Weighted, and of those that are there, unless most are missing."""
    present, absent, median = np.float32(0), np.float32(0), np.float32(np.inf)
    for at in range(len(values)):
        present += weights[at] * (values[at] != missing)
        absent += weights[at] * (values[at] == missing)
    for value in values:
        if value < median and value != missing:
            below = np.float32(0)
            for at in range(len(values)):
                below += weights[at] * (values[at] <= value)
            median = value if below - absent >= present / 2 else median
    return float(median) if present > absent else missing


@part
def _find_usual(reservoir: Reservoir, trials: Trials, served: int) -> None:
    """Fills `trials.usual` as a table row. With no example of another class, it is all missing."""
    ring, count, references = reservoir.ring[0], 0, trials.references
    for age in range(min(ring.size, SEARCHED_ROWS)):
        at = row_of_age(ring, age)
        if count < REFERENCE_ROWS and reservoir.labels[at] != served:
            references[ROWS, count], references[WEIGHTS, count], count = at, reservoir.weights[at], count + 1
    rows, weights, values = references[ROWS, :count], references[WEIGHTS, :count], references[VALUES, :count]
    for column in range(FIRST_HISTORY, len(reservoir.levels)):
        for at in range(count):
            values[at] = reservoir.levels[column, int(rows[at])]
        trials.usual[column] = _median(values, weights, float(MISSING))
    for column in range(len(reservoir.numbers)):
        for at in range(count):
            values[at] = reservoir.numbers[column, int(rows[at])]
        trials.usual[FIRST_NUMBER + column] = _median(values, weights, float(NO_NUMBER))


@part
def _make_number_usual(model: AdaptiveModel, trials: Trials, feature: Record) -> None:
    tabular, column = model.tabular, feature.column
    trials.numbers[column] = feature.centre
    if column < len(tabular.reservoir.numbers):
        usual = tabular.row.columns[FIRST_NUMBER + column] = trials.usual[FIRST_NUMBER + column]
        trials.numbers[column] = np.nan if usual == NO_NUMBER else usual
    for tracked in range(TRACKED_NUMBERS):
        for place in range(len(tabular.fields) * (tabular.histories.totals[0].tracked[tracked] == column)):
            at = FIRST_HISTORY + place * HISTORY_LEVELS + DEVIATION + tracked
            tabular.row.columns[at] = trials.usual[at]


@part
def _commonest_value(examples: Examples, trials: Trials, field: int, served: int) -> int:
    """The term that a category mostly has in recent examples of other classes, or -1 if its values hardly repeat."""
    log, values, count = examples.log, trials.references[VALUES], 0
    for age in range(min(log.used[0].entries, log.limit)):
        entry = log.entries[log.used[0].entries - 1 - age]
        if entry.label != served:
            values[count] = -1
            for term in terms_of(log, entry):
                values[count] = term.index if term.field == field and term.kind == CATEGORY else values[count]
            count += 1
        if count == REFERENCE_ROWS:
            break
    commonest, most = -1, FEWEST_REPEATS - 1
    for value in values[:count]:
        repeats = 0
        for other in values[:count]:
            repeats += other == value
        if repeats > most:
            commonest, most = int(value), repeats
    return commonest


@part
def _make_usual(model: AdaptiveModel, trials: Trials, numbers: Array, terms: Array, trial: tuple[int, int, int]) -> int:
    """Writes the changed instance to `trials` and to the table row. Returns how many terms it has."""
    (kind, source, served), table_row, count, key = trial, model.tabular.row, 0, np.uint32(NO_VALUE)
    for column in range(len(trials.owners)):
        trials.numbers[column] = numbers[column] if column < len(numbers) else np.nan
    for column in range(len(table_row.columns)):
        table_row.columns[column] = trials.served.columns[column]
    for term in terms:
        if not ((kind == OF_FIELD and term.field == source) or (kind == OF_KEY and term.index == source)):
            trials.terms[count], count = term, count + 1
    index = _commonest_value(model.examples, trials, source, served) if kind == OF_FIELD else -1
    if index >= 0 and count < len(trials.terms):
        usual = trials.terms[count]
        usual.index, usual.value, usual.field, usual.kind = index, 1, source, CATEGORY
        key, count = np.uint32(short_key(value_key(trials.terms[count : count + 1]))), count + 1
    for place, field in enumerate(model.tabular.fields):
        is_tried = kind == OF_FIELD and field == source
        table_row.keys[place] = key if is_tried else trials.served.keys[place]
        for level in range(HISTORY_LEVELS * is_tried):
            at = FIRST_HISTORY + place * HISTORY_LEVELS + level
            table_row.columns[at] = trials.usual[at]
    for feature in model.examples.features[: len(model.examples.features) * (kind == OF_COLUMN)]:
        if feature.column >= 0 and trials.owners[feature.column] == source:
            _make_number_usual(model, trials, feature)
    return count


@part
def _longest_text(terms: Array) -> int:
    """The field that an instance's text vector is mostly of, or -1."""
    field, longest, length = -1, 0, 0
    for at, term in enumerate(terms):
        length = length + 1 if at > 0 and terms[at - 1].field == term.field else 1
        if term.kind == WORD and length > longest:
            field, longest = term.field, length
    return field


@part
def _log_odds(
    model: AdaptiveModel, scratch: Scratch, row: Row, stacking: tuple[bool, bool], scores: Array, served: int
) -> float:
    (is_stacked, has_carried), trend = stacking, scratch.trials.trend[: TREND_PARTS * len(row.quantised)]
    for feature, level in enumerate(row.quantised):
        first = TREND_PARTS * feature
        trend[first] = level
        for at in range(first + 1, first + TREND_PARTS):
            trend[at] = scratch.trend[at] * (level == scratch.trend[first])
    blend_members(model, scratch, row, trend, HYPOTHETICAL, scores)
    if is_stacked:
        stack_probabilities(model.tabular, model.delays, has_carried, len(row.text_vector) > 0, scratch.stacked, scores)
    others = LEAST_PROBABILITY
    for label in range(len(scores)):
        others += scores[label] * (label != served)
    return math.log((scores[served] + LEAST_PROBABILITY) / others)


@part
def find_effects(
    model: AdaptiveModel,
    scratch: Scratch,
    batch: StepBatch,
    step: Record,
    row: Row,
    is_stacked: bool,
    has_carried: bool,
) -> None:
    """For the prediction just served. The last trial changes nothing, which leaves `row` as it was."""
    trials, examples, table_row = scratch.trials, model.examples, model.tabular.row
    numbers, terms, served = numbers_of(batch, step), terms_of(batch, step), batch.instance_records[step.slot].served
    _choose_trials(model, trials, numbers, row)
    _find_usual(model.tabular.reservoir, trials, served)
    for column in range(len(table_row.columns)):
        trials.served.columns[column] = table_row.columns[column]
    for place in range(len(table_row.keys)):
        trials.served.keys[place] = table_row.keys[place]
    found, main_text, scores = trials.trials[: trials.used[0]], _longest_text(terms), scratch.scores[: step.classes]
    for at in range(len(found) + 1):
        kind, source = (int(found[at].kind), int(found[at].source)) if at < len(found) else (OF_NOTHING, 0)
        count = _make_usual(model, trials, numbers, terms, (kind, source, int(served)))
        changed = row_of(
            examples.features,
            examples.feature_of_term,
            examples.term_slots.slot_of_term,
            trials.numbers[: len(trials.owners)],
            trials.terms[:count],
            row.text_vector[: 0 if kind == OF_FIELD and source == main_text else len(row.text_vector)],
            scratch.current,
        )
        log_odds = _log_odds(model, scratch, changed, (is_stacked, has_carried), scores, served)
        if at < len(found):
            found[at].effect = -log_odds
    for trial in found:
        trial.effect += log_odds
