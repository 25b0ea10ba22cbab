"""An ensemble's replay buffer: its latest examples as quantised features, which its members go over again."""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, part, record
from stream_app.core.compiled.rng import below

REPLAY_ROWS = 4096  # more remember rare cases longer, for memory and a slower response to drift
YOUNG_LABELS = 1000  # until then an ensemble spends more CPU on each label
SLOWING_LABELS = 200  # the learning rate is 1 / sqrt(1 + labels / this)
MOST_EXTRA_REPLAYS = 16  # bounds the CPU that many classes take
REPLAYED_WEIGHTS = 50_000  # for each label and member: bounds the CPU that wide rows take

PROGRESS = record(rng_state=np.uint64, learned=np.int64)  # example n is in row n % REPLAY_ROWS


class ReplayBuffer(NamedTuple):
    progress: Record  # also the ensemble's random generator
    quantised: Array  # [row, feature]
    labels: Array
    numbers: Array  # each row's number among all of the model's examples
    log_priors: Array  # [class]: add these to logits in training, so that a member need not learn the class shares


@part
def newest_row(progress: Record) -> int:
    return (progress.learned - 1) % REPLAY_ROWS


@part
def sample_row(progress: Record, span: int) -> int:
    """One of the latest `span` rows."""
    return (progress.learned - 1 - below(progress, min(progress.learned, span))) % REPLAY_ROWS


@part
def affordable_replays(weights: int) -> int:
    return REPLAYED_WEIGHTS // weights


@part
def extra_replays(classes: int, learned: int) -> int:
    """For the generalist: more classes mean more weights for each label to train, most of all at first."""
    return min(MOST_EXTRA_REPLAYS, max(0, classes - 2) // 2) // (1 if learned < 2 * REPLAY_ROWS else 3)
