"""Tells whether the labels, in the order in which they arrive, are a fair sample of the instances.

They are if they follow the instances' own order, or if they trickle in after random delays. A batch may have been
sorted by class, by score or by outcome, and errors then come in runs that mean nothing.
"""

import numpy as np

from stream_app.core.compiled import Record, part, record
from stream_app.core.state.layout import RecordArray

JITTER = 12  # labels by which one may be overtaken, as when partitions are merged
DISTRUST = 8  # labels in order that make up for one overtaken: more are safer, and give up on a stream with stragglers
BATCH = 32  # labels beyond twice the usual rate make a batch, and as much distrust makes disorder
SPARSE = 2.5  # times the usual gap between labelled instances: these are picked from among others still to come
RANDOM_DESCENTS = 0.15  # the share of labels that are of an earlier instance than the last; half, if delays are random
MOST_BATCHED = 0.05  # of recent labels, for them to trickle in
REMEMBERED_LABELS, SHARE_LABELS = 2000, 256  # by the usual gap, and by the two shares

LABEL_ORDER = record(
    labels=np.int64,
    front=np.int64,  # the latest instance that has a label
    last_position=np.int64,
    last_seen=np.int64,
    usual_gap=np.float32,  # by which a label moves the front
    recent_gap=np.float32,
    distrust=np.float32,
    backlog=np.float32,
    batched=np.float32,  # these two are shares of the recent labels
    descents=np.float32,
)
LABEL_ORDER_LAYOUT = RecordArray(
    LABEL_ORDER, "labels front last_position last_seen usual_gap recent_gap distrust backlog batched descents", 1
)


@part
def is_fair_sample(order: Record, step: Record) -> bool:
    """Takes note of the label, too."""
    if order.labels == 0:
        order.front = step.position
    order.labels += 1
    gap, usual_gap = step.position - order.front, max(1.0, order.usual_gap)
    overtaken_by = -gap / usual_gap
    if overtaken_by > JITTER:
        order.distrust = min(order.distrust + DISTRUST, max(order.distrust, 4 * overtaken_by))
    else:
        order.distrust = max(0.0, order.distrust - 1)
    order.usual_gap += (max(0, gap) + 1e-9 - order.usual_gap) / min(order.labels, REMEMBERED_LABELS)
    order.recent_gap += (max(0, gap) + 1e-9 - order.recent_gap) / 4
    order.backlog = min(4.0 * BATCH, max(0.0, order.backlog + 1 - 2 * (step.seen - order.last_seen) / usual_gap))
    order.batched += ((order.backlog >= BATCH) + 1e-9 - order.batched) / SHARE_LABELS
    order.descents += ((step.position < order.last_position) + 1e-9 - order.descents) / min(
        order.labels + BATCH, SHARE_LABELS
    )
    order.front, order.last_position, order.last_seen = max(order.front, step.position), step.position, step.seen
    if abs(order.descents - 0.5) < 0.5 - RANDOM_DESCENTS and order.backlog < BATCH and order.batched < MOST_BATCHED:
        return True
    return overtaken_by <= JITTER and order.distrust < BATCH and order.recent_gap < SPARSE * usual_gap
