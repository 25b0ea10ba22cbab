"""What short-term memory knows about one instance, apart from its id and features."""

import numpy as np

from stream_app.core.compiled import record

NO_CLASS = -1
STILL_WAITING = np.iinfo(np.int64).max

# Why a label was requested. An audit is drawn at random from the instances not chosen for another reason.
NOT_REQUESTED, AUDIT, UNCERTAIN, DRIFT, TRAINING = range(5)
REQUEST_REASONS = (None, "audit", "uncertain", "drift", "training")

INSTANCE_RECORD = record(
    position=np.int64,  # how many instances its model had seen before it
    time=np.int64,
    model=np.int32,
    confidence=np.float32,  # the probability of the served class
    carried=np.int32,  # the code of the prediction that the instance carried
    served=np.int16,  # the class that was served
    reason=np.int8,
)

OUTCOME = record(
    closed_at=np.int64,  # the number of the event that ended its wait
    label=np.int32,  # the code of its latest label
    queue=np.int8,
    is_erased=np.bool_,  # its features are gone, and it is never learned
)
