"""What a peer is told: where its topics are, which learner to use, and the features and classes to expect."""

import json
import sys
from pathlib import Path
from typing import NamedTuple


class Job(NamedTuple):
    servers: str
    name: str
    instances: str
    labels: str
    predictions: str
    folder: str
    learner: str  # cheapest or forest
    commit_seconds: float
    checkpoint_seconds: float
    classes: list[str]
    numbers: list[str]
    categories: dict[str, list[str]]
    texts: list[str]


def given_job() -> Job:
    return Job(**json.loads(Path(sys.argv[1]).read_text()))
