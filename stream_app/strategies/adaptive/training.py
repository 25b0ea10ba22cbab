"""How an ensemble takes a label or a correction."""

import math

import numpy as np

from stream_app.core.compiled import Array, Record, part
from stream_app.strategies.adaptive.ensembles import LOG_PRIOR, SHARE, Ensembles, replay_buffer
from stream_app.strategies.adaptive.examples import Examples, entry_of, oldest_in_full
from stream_app.strategies.adaptive.inputs.rows import Row
from stream_app.strategies.adaptive.member import GENERALIST, Update
from stream_app.strategies.adaptive.replay import REPLAY_ROWS, SLOWING_LABELS
from stream_app.strategies.adaptive.scopes import learn_ensemble
from stream_app.strategies.adaptive.scratch import Scratch

GENERALIST_RATE, CONCEPT_RATE = 0.2, 0.1  # the lowest learning rates: the generalist tracks, a concept settles
PRIORS_EVERY = 16  # labels, as logarithms are dear


@part
def _count_class(priors: Array, label: int, classes: int, learned: int) -> None:
    """Logit adjustment (Menon et al., 2021), by a moving average of the class shares."""
    rate = np.float32(1 / min(learned, REPLAY_ROWS // 2))
    for other in range(classes):
        priors[SHARE, other] += rate * (np.float32(other == label) - priors[SHARE, other]) + np.float32(1e-12)
        if learned % PRIORS_EVERY == 0:
            priors[LOG_PRIOR, other] = math.log(classes * priors[SHARE, other] + 0.1)


@part
def train(
    ensembles: Ensembles, ensemble: int, examples: Examples, number: int, row: Row, classes: int, scratch: Scratch
) -> None:
    """Learn example `number`, whose row this is."""
    replay, label = replay_buffer(ensembles, ensemble), int(entry_of(examples, number).label)
    at = replay.progress.learned % REPLAY_ROWS
    replay.progress.learned += 1
    replay.labels[at], replay.numbers[at] = label, number
    for feature in range(len(row.quantised)):
        replay.quantised[at, feature] = row.quantised[feature]
    if ensemble == GENERALIST:
        _count_class(ensembles.class_priors[ensemble], label, classes, replay.progress.learned)
    lowest = GENERALIST_RATE if ensemble == GENERALIST else CONCEPT_RATE
    rate = max(lowest, 1 / math.sqrt(1 + replay.progress.learned / SLOWING_LABELS))
    update = Update(ensemble, row, scratch.trend[:0], label, classes, rate, replay, examples, scratch)
    learn_ensemble(ensembles.members, ensembles.absent, update)


@part
def correct(ensembles: Ensembles, examples: Examples, step: Record) -> None:
    """Replace a label wherever its example is still kept, so that the wrong one is not learned again."""
    for number in range(oldest_in_full(examples), examples.counts[0].count):
        if entry_of(examples, number).position == step.position:
            entry_of(examples, number).label = step.label
            for ensemble in range(len(ensembles.progress)):
                for row in range(min(ensembles.progress[ensemble].learned, REPLAY_ROWS)):
                    if ensembles.numbers[ensemble, row] == number:
                        ensembles.labels[ensemble, row] = step.label
