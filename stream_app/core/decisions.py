"""Which class is served, given the probabilities and `decision.thresholds`."""

import numpy as np

from stream_app.core.compiled import Array, kernel
from stream_app.core.instance_records import NO_CLASS

PROBABILITY_SCALE = 1_000_000  # probabilities are published to six decimals
NO_THRESHOLD = 0.0


@kernel
def decide(probabilities: Array, thresholds: Array, classes: int) -> int:
    """The class that reaches its threshold by the largest factor, else the likeliest that has none, else NO_CLASS.

    A probability is compared as it is published, so that a reader of the prediction comes to the same result.
    """
    reached, factor, likeliest = NO_CLASS, 0.0, NO_CLASS
    for label in range(classes):
        probability = np.float32(probabilities[label])
        if thresholds[label] == NO_THRESHOLD:
            if likeliest == NO_CLASS or probability > np.float32(probabilities[likeliest]):
                likeliest = label
        else:
            times = np.rint(np.float64(probability) * PROBABILITY_SCALE) / thresholds[label]
            if times >= 1 and times > factor:
                reached, factor = label, times
    return likeliest if reached == NO_CLASS else reached


def scaled_thresholds(thresholds: dict[str, float], aliases: dict[str, str]) -> dict[str, float]:
    """As `decide` takes them: the least published probability that reaches each, times PROBABILITY_SCALE."""
    return {
        aliases.get(name, name): max(1.0, float(np.ceil(round(threshold * PROBABILITY_SCALE, 6))))
        for name, threshold in thresholds.items()
    }
