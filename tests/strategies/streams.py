"""Small generated streams for the strategies."""

import numpy as np

from stream_app import Reprise
from stream_app.backtest import backtest
from stream_app.settings.loading import load_topology

TOPICS = {
    "gas": "pipeline meter volume nomination flow pressure",
    "legal": "contract clause signature counsel draft liability",
    "social": "dinner weekend birthday holiday tickets picnic",
    "hiring": "resume interview candidate salary offer referral",
}
SMALL_TALK = "please thanks today regards attached call"


def run(rows, topology, *overrides, delay=0, labels="all"):
    return backtest(rows, load_topology(topology, overrides), delay, labels)


def messages(rows, delay=0):
    for number, row in enumerate(rows):
        yield {"id": number, "features": {name: value for name, value in row.items() if name != "label"}}
        if number >= delay:
            yield {"id": number - delay, "label": rows[number - delay]["label"]}


def gauges_after(rows, topology, settings, delay=0):
    reprise = Reprise(topology, settings)
    reprise.process(messages(rows, delay))
    return reprise.statistics()["models"]["default"]["gauges"]


def events(result, kind="drift"):
    return [event for event in result.drift_events if event["kind"] == kind]


def accuracy(result, rows, start=0):
    return np.mean([served == row["label"] for served, row in zip(result.classes, rows, strict=True)][start:])


def thresholds(*segments, noise=0.0, seed=0):
    """Each segment is (rows, whether the rule is flipped). `x` decides the class, and `y` is noise."""
    random = np.random.default_rng(seed)
    return [
        {"x": x, "y": y, "label": "high" if (x > 0) ^ is_flipped ^ (random.random() < noise) else "low"}
        for count, is_flipped in segments
        for x, y in random.normal(size=(count, 2)).tolist()
    ]


def mail(*segments, seed=0):
    """Each segment is (rows, the folders in use), and goes through its folders in turn. A mail names its folder."""
    random = np.random.default_rng(seed)
    return [
        {"body": " ".join([folder, *random.choice(TOPICS[folder].split(), 4), *random.choice(SMALL_TALK.split(), 3)])}
        | {"label": folder}
        for count, folders in segments
        for folder in (folders * count)[:count]
    ]
