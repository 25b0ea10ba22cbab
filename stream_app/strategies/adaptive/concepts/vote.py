"""Layer 2 without labels: each instance votes for the sleeping concepts whose inputs it resembles more.

Only a rise in a concept's share of the votes counts, by a CUSUM against its usual share. Where concepts have the same
inputs the shares are steady, whatever their level, and the vote stays silent.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, grown, record
from stream_app.core.compiled.arrays import resized
from stream_app.core.compiled.whole_program import part, whole
from stream_app.strategies.adaptive.inputs.scaler import HIGHEST_CODE, recoded

BALLOT = 8  # instances between counts
TERM_BUCKETS = 2048
REMEMBERED_EXAMPLES = 2000
REMEMBERED_BALLOTS = 64
FEWEST_EXAMPLES = 50
LEAST_VARIANCE = 25.0  # in codes squared
RISE = 0.6  # looked for: this share of the votes against a concept turn for it
WORST_MISFIT = 1.5  # a winner's mean squared deviation: 1 on its own inputs
MEAN, VARIANCE, PRECISION = range(3)

TALLY = record(
    examples=np.int64,
    terms=np.float32,
    log_precision=np.float32,
    score=np.float32,  # the instance in hand's log-likelihood
    # These two are means over the latest instances.
    lead=np.float32,
    misfit=np.float32,
    votes=np.int32,  # in this ballot
    # Ballots, their votes and those votes' squares: the usual ones, and those under suspicion.
    usual=(np.float32, 3),
    held=(np.float32, 3),
    evidence=np.float32,
)


class Profiles(NamedTuple):
    """Each concept's inputs, by seat."""

    tallies: Array
    axes: Array  # [MEAN, VARIANCE or PRECISION, axis]
    buckets: Array  # counts of terms, folded

    @classmethod
    def create(cls) -> "Profiles":
        return cls(np.zeros(1, TALLY), np.zeros((1, 3, 1), np.float32), np.zeros((1, 0), np.float32))

    def with_room(self, axes: int, terms: int) -> "Profiles":
        buckets = grown(self.buckets, 0, min(terms, TERM_BUCKETS))
        return Profiles(self.tallies, resized(self.axes, len(self.axes), 3, axes), buckets)


@part
def note_example(profiles: Profiles, seat: int, code: Array, terms: Array) -> None:
    tally, axes, buckets = profiles.tallies[seat], profiles.axes[seat], profiles.buckets[seat]
    tally.examples += 1
    rate = np.float32(1 / min(tally.examples, REMEMBERED_EXAMPLES))
    for axis in range(len(code)):
        distance = np.float32(code[axis]) - axes[MEAN, axis]
        axes[MEAN, axis] += rate * distance + np.float32(1e-9)
        axes[VARIANCE, axis] += rate * (distance * distance * (1 - rate) - axes[VARIANCE, axis]) + np.float32(1e-9)
    for term in terms:
        buckets[term.index % TERM_BUCKETS] += 1
    tally.terms += len(terms)
    if tally.examples % REMEMBERED_EXAMPLES == 0:
        tally.terms /= 2
        for bucket in range(len(buckets)):
            buckets[bucket] = buckets[bucket] / 2 if buckets[bucket] > 1e-6 else 0
    if tally.examples % 16 == 0:
        _update_precisions(tally, axes)


@part
def _update_precisions(tally: Record, axes: Array) -> None:
    tally.log_precision = 0
    for axis in range(axes.shape[1]):
        axes[PRECISION, axis] = 1 / (axes[VARIANCE, axis] + LEAST_VARIANCE)
        tally.log_precision += math.log(axes[PRECISION, axis])


@whole
def follow_scales(profiles: Profiles, rescalings: Array) -> None:
    for seat, tally in enumerate(profiles.tallies):
        axes = profiles.axes[seat]
        for axis, rescaling in enumerate(rescalings):
            if rescaling.is_changed:
                axes[MEAN, axis] = recoded(rescaling, axes[MEAN, axis])
                axes[VARIANCE, axis] = min(HIGHEST_CODE**2, axes[VARIANCE, axis] * rescaling.ratio**2)
        _update_precisions(tally, axes)


@part
def _score_code(tally: Record, axes: Array, code: Array) -> None:
    squares = np.float32(0)
    for axis in range(len(code)):
        distance = np.float32(code[axis]) - axes[MEAN, axis]
        squares += min(distance * distance * axes[PRECISION, axis], np.float32(16))
    tally.score = (tally.log_precision - squares) / 2
    tally.misfit += (squares / len(code) - tally.misfit) / BALLOT


@part
def _terms_lead(profiles: Profiles, seat: int, serving: int, terms: Array) -> float:
    """Near the log-likelihood ratio where two rates are alike, and bounded where they are not."""
    scale = (profiles.tallies[serving].terms + 1) / (profiles.tallies[seat].terms + 1)
    lead = np.float32(0)
    for term in terms:
        own = scale * profiles.buckets[seat, term.index % TERM_BUCKETS]
        other = profiles.buckets[serving, term.index % TERM_BUCKETS]
        lead += 2 * (own - other) / (own + other + 1 + scale)
    return float(lead)


@part
def _count(tally: Record) -> None:
    ballots, votes, squares = tally.usual[0], tally.usual[1], tally.usual[2]
    # The priors are doubtful: an even share, and votes that come in runs.
    share = min(0.95, max(0.05, (votes + BALLOT) / (BALLOT * (ballots + 2))))
    variance = (squares - votes * votes / max(ballots, 1) + 2 * BALLOT) / (ballots + 1)
    worth = min(1.0, BALLOT * share * (1 - share) / variance)
    risen = share + RISE * (1 - share)
    evidence = tally.votes * math.log(risen / share) + (BALLOT - tally.votes) * math.log(1 - RISE)
    tally.evidence = max(0.0, tally.evidence + worth * evidence) if ballots >= 4 else 0.0
    tally.held[0] += 1
    tally.held[1] += tally.votes
    tally.held[2] += tally.votes * tally.votes
    tally.votes = 0
    if tally.evidence == 0 or tally.held[0] >= REMEMBERED_BALLOTS / 2:
        fading = 1 - tally.held[0] / REMEMBERED_BALLOTS
        for at in range(3):
            tally.usual[at], tally.held[at] = tally.usual[at] * fading + tally.held[at] + 1e-9, 0
        tally.evidence = 0


@part
def restart_vote(profiles: Profiles) -> None:
    for tally in profiles.tallies:
        tally.votes = tally.evidence = tally.lead = 0
        for at in range(3):
            tally.usual[at] = tally.held[at] = 0


@part
def vote(profiles: Profiles, serving: int, code: Array, terms: Array, position: int, threshold: float) -> int:
    """The seat of the concept that should serve."""
    tallies, best, is_due = profiles.tallies, serving, False
    if len(tallies) <= 2 or tallies[serving].examples < FEWEST_EXAMPLES:
        return serving
    _score_code(tallies[serving], profiles.axes[serving], code)
    for seat, tally in enumerate(tallies):
        if seat != serving and tally.examples >= FEWEST_EXAMPLES:
            _score_code(tally, profiles.axes[seat], code)
            lead = tally.score - tallies[serving].score + _terms_lead(profiles, seat, serving, terms)
            tally.votes += lead > 0
            tally.lead += (lead - tally.lead) / (2 * BALLOT)
            if position % BALLOT == 0:
                _count(tally)
                is_due |= tally.evidence >= threshold
                if tally.evidence >= threshold / 3 and tally.lead > tallies[best].lead and tally.misfit < WORST_MISFIT:
                    best = seat
    return best if is_due and tallies[best].evidence >= threshold else serving
