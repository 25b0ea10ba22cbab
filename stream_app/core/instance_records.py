"""What short-term memory knows about one instance, apart from its id and features."""

import math

import numpy as np

from stream_app.core.compiled import Record, inline_kernel, record

NO_CLASS = -1
STILL_WAITING = np.iinfo(np.int64).max

# Why a label was requested. An audit is drawn at random from the instances not chosen for another reason.
NOT_REQUESTED, AUDIT, UNCERTAIN, DRIFT, TRAINING = range(5)
REQUEST_REASONS = (None, "audit", "uncertain", "drift", "training")
UNSERVED = -1  # in place of a reason: the instance is history, so nobody saw its prediction or will be asked about it

# To score a ranking when its label comes, a record keeps the probabilities of a few more classes, 4 bytes each.
SHARES = 4
NO_SHARE = 0  # as log odds
THE_CARRIED, THE_DENIED = -2, -3  # as a share's class: `carried`, and `carried` where the prediction is "any but that"
ODDS_STEPS, EVEN_ODDS = 2048, 1 << 15  # for each unit of the log odds, and at 0
LEAST_SHARE = 2e-7  # below what is published, and within what the steps can hold

INSTANCE_RECORD = record(
    position=np.int64,  # how many instances its model had seen before it
    time=np.int64,
    model=np.int32,
    confidence=np.float32,  # the probability of the served class
    carried=np.int32,  # the code of the prediction that the instance carried
    served=np.int16,  # the class that was served, or THE_CARRIED where the carried prediction was passed on
    reason=np.int8,
    carried_shares=np.int8,  # how many shares, from the first on, are of the carried prediction
    share_classes=(np.int16, (SHARES,)),  # after those, the likeliest classes but the served one
    share_odds=(np.uint16, (SHARES,)),
)

OUTCOME = record(
    closed_at=np.int64,  # the number of the event that ended its wait
    label=np.int32,  # the code of its latest label
    queue=np.int8,
    is_erased=np.bool_,  # its features are gone, and it is never learned
)


@inline_kernel
def keep_share(instance: Record, at: int, label: int, probability: float) -> None:
    bounded = min(1 - LEAST_SHARE, max(LEAST_SHARE, np.float64(probability)))
    instance.share_classes[at] = label
    instance.share_odds[at] = int(EVEN_ODDS + 0.5 + ODDS_STEPS * math.log(bounded / (1 - bounded)))


@inline_kernel
def share_of(instance: Record, at: int) -> float:
    return 1 / (1 + math.exp((EVEN_ODDS - np.int64(instance.share_odds[at])) / ODDS_STEPS))


@inline_kernel
def is_denial(instance: Record) -> bool:
    """Whether the carried prediction is of any class but `carried`."""
    return instance.carried_shares > 0 and instance.share_classes[0] == THE_DENIED
