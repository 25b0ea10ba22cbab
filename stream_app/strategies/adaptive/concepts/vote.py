"""Layer 2 without labels: each instance votes for the sleeping concepts whose inputs it resembles more.

Only a rise in a concept's share of the votes counts, by a CUSUM against its usual share. Where concepts have the same
inputs the shares are steady, whatever their level, and the vote stays silent.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, fast_kernel, grown, part, record
from stream_app.core.compiled.arrays import resized
from stream_app.core.state.layout import (
    RecordArray,
    Values,
    stored,
)
from stream_app.strategies.adaptive.inputs.scaler import HIGHEST_LEVEL, requantised

VOTE_BLOCK = 8  # instances between counts: fewer wake a concept sooner, for more CPU
TERM_BUCKETS = 2048  # memory for fewer collisions
REMEMBERED_EXAMPLES = 2000  # more describe a concept better, and follow its inputs later
REMEMBERED_BLOCKS = 64
FEWEST_EXAMPLES = 50
LEAST_VARIANCE = 25.0  # in levels squared: a floor, so that a steady feature does not decide alone
RISE = 0.6  # looked for: this share of the votes against a concept turn for it
WORST_MISFIT = 1.5  # a winner's mean squared deviation: 1 on its own inputs
MEAN, VARIANCE, PRECISION = range(3)
BLOCKS, SUM, SQUARES = range(3)

VOTES = record(
    examples=np.int64,
    terms=np.float32,
    log_precision=np.float32,
    log_likelihood=np.float32,  # of the current instance
    # These two are means over the latest instances.
    log_ratio=np.float32,
    misfit=np.float32,
    votes=np.int32,  # in this block
    # Blocks, their votes and those votes' squares: the baseline, and those that may be from after a change.
    baseline=(np.float32, 3),
    pending=(np.float32, 3),
    evidence=np.float32,
)


@stored(
    votes=RecordArray(
        VOTES,
        "examples terms log_precision log_likelihood log_ratio misfit votes baseline pending evidence",
        "ensemble",
    ),
    moments=Values(np.float32, "ensemble", 3, "feature"),
    term_counts=Values(np.float32, "ensemble", None),
)
class Profiles(NamedTuple):
    """Each concept's inputs, by ensemble."""

    votes: Array
    moments: Array  # [MEAN, VARIANCE or PRECISION, feature]
    term_counts: Array  # counts of terms, folded

    @classmethod
    def create(cls) -> Profiles:
        return cls(np.zeros(1, VOTES), np.zeros((1, 3, 1), np.float32), np.zeros((1, 0), np.float32))

    def with_room(self, features: int, terms: int) -> Profiles:
        term_counts = grown(self.term_counts, 0, min(terms, TERM_BUCKETS))
        return Profiles(self.votes, resized(self.moments, len(self.moments), 3, features), term_counts)


@part
def note_example(profiles: Profiles, ensemble: int, quantised: Array, terms: Array) -> None:
    own, moments, term_counts = profiles.votes[ensemble], profiles.moments[ensemble], profiles.term_counts[ensemble]
    own.examples += 1
    rate = np.float32(1 / min(own.examples, REMEMBERED_EXAMPLES))
    for feature in range(len(quantised)):
        distance = np.float32(quantised[feature]) - moments[MEAN, feature]
        moments[MEAN, feature] += rate * distance + np.float32(1e-9)
        moments[VARIANCE, feature] += rate * (
            distance * distance * (1 - rate) - moments[VARIANCE, feature]
        ) + np.float32(1e-9)
    for term in terms:
        term_counts[term.index % TERM_BUCKETS] += 1
    own.terms += len(terms)
    if own.examples % REMEMBERED_EXAMPLES == 0:
        own.terms /= 2
        for bucket in range(len(term_counts)):
            term_counts[bucket] = term_counts[bucket] / 2 if term_counts[bucket] > 1e-6 else 0
    if own.examples % 16 == 0:
        _update_precisions(own, moments)


@part
def _update_precisions(own: Record, moments: Array) -> None:
    own.log_precision = 0
    for feature in range(moments.shape[1]):
        moments[PRECISION, feature] = 1 / (moments[VARIANCE, feature] + LEAST_VARIANCE)
        own.log_precision += math.log(moments[PRECISION, feature])


@fast_kernel
def follow_scaler(profiles: Profiles, rescalings: Array) -> None:
    for ensemble, own in enumerate(profiles.votes):
        moments = profiles.moments[ensemble]
        for feature, rescaling in enumerate(rescalings):
            if rescaling.is_changed:
                moments[MEAN, feature] = requantised(rescaling, moments[MEAN, feature])
                moments[VARIANCE, feature] = min(HIGHEST_LEVEL**2, moments[VARIANCE, feature] * rescaling.ratio**2)
        _update_precisions(own, moments)


@part
def _log_likelihood(own: Record, moments: Array, quantised: Array) -> None:
    squares = np.float32(0)
    for feature in range(len(quantised)):
        distance = np.float32(quantised[feature]) - moments[MEAN, feature]
        squares += min(distance * distance * moments[PRECISION, feature], np.float32(16))
    own.log_likelihood = (own.log_precision - squares) / 2
    own.misfit += (squares / len(quantised) - own.misfit) / VOTE_BLOCK


@part
def _terms_log_ratio(profiles: Profiles, ensemble: int, serving: int, terms: Array) -> float:
    """Near the log-likelihood ratio where two rates are alike, and bounded where they are not."""
    scale = (profiles.votes[serving].terms + 1) / (profiles.votes[ensemble].terms + 1)
    log_ratio = np.float32(0)
    for term in terms:
        count = scale * profiles.term_counts[ensemble, term.index % TERM_BUCKETS]
        other = profiles.term_counts[serving, term.index % TERM_BUCKETS]
        log_ratio += 2 * (count - other) / (count + other + 1 + scale)
    return float(log_ratio)


@part
def _count(own: Record) -> None:
    blocks, votes, squares = own.baseline[BLOCKS], own.baseline[SUM], own.baseline[SQUARES]
    # The priors are doubtful: an even share, and votes that come in runs.
    share = min(0.95, max(0.05, (votes + VOTE_BLOCK) / (VOTE_BLOCK * (blocks + 2))))
    variance = (squares - votes * votes / max(blocks, 1) + 2 * VOTE_BLOCK) / (blocks + 1)
    weight = min(1.0, VOTE_BLOCK * share * (1 - share) / variance)
    risen = share + RISE * (1 - share)
    evidence = own.votes * math.log(risen / share) + (VOTE_BLOCK - own.votes) * math.log(1 - RISE)
    own.evidence = max(0.0, own.evidence + weight * evidence) if blocks >= 4 else 0.0
    own.pending[BLOCKS] += 1
    own.pending[SUM] += own.votes
    own.pending[SQUARES] += own.votes * own.votes
    own.votes = 0
    if own.evidence == 0 or own.pending[BLOCKS] >= REMEMBERED_BLOCKS / 2:
        fading = 1 - own.pending[BLOCKS] / REMEMBERED_BLOCKS
        for at in range(3):
            own.baseline[at], own.pending[at] = own.baseline[at] * fading + own.pending[at] + 1e-9, 0
        own.evidence = 0


@part
def restart_vote(profiles: Profiles) -> None:
    for own in profiles.votes:
        own.votes = own.evidence = own.log_ratio = 0
        for at in range(3):
            own.baseline[at] = own.pending[at] = 0


@part
def vote(profiles: Profiles, serving: int, quantised: Array, terms: Array, position: int, threshold: float) -> int:
    """The ensemble index of the concept that should serve."""
    votes, best, is_due = profiles.votes, serving, False
    if len(votes) <= 2 or votes[serving].examples < FEWEST_EXAMPLES:
        return serving
    _log_likelihood(votes[serving], profiles.moments[serving], quantised)
    for ensemble, own in enumerate(votes):
        if ensemble != serving and own.examples >= FEWEST_EXAMPLES:
            _log_likelihood(own, profiles.moments[ensemble], quantised)
            log_ratio = (
                own.log_likelihood
                - votes[serving].log_likelihood
                + _terms_log_ratio(profiles, ensemble, serving, terms)
            )
            own.votes += log_ratio > 0
            own.log_ratio += (log_ratio - own.log_ratio) / (2 * VOTE_BLOCK)
            if position % VOTE_BLOCK == 0:
                _count(own)
                is_due |= own.evidence >= threshold
                if (
                    own.evidence >= threshold / 3
                    and own.log_ratio > votes[best].log_ratio
                    and own.misfit < WORST_MISFIT
                ):
                    best = ensemble
    return best if is_due and votes[best].evidence >= threshold else serving
