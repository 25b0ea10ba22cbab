"""What a peer is told: where its topics are, which learner to use, and the features and classes to expect."""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Schema:
    classes: list[str]
    numbers: list[str] = field(default_factory=list)
    categories: dict[str, list[str]] = field(default_factory=dict)
    identifiers: list[str] = field(default_factory=list)  # categories with too many values to list
    times: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    vectors: dict[str, int] = field(default_factory=dict)  # the width of each


@dataclass(frozen=True)
class Job:
    servers: str
    name: str
    instances: str
    labels: str
    predictions: str
    folder: str
    learner: str  # cheapest or forest
    learning_rate: float
    commit_seconds: float
    checkpoint_seconds: float
    schema: Schema


def given_job() -> Job:
    given = json.loads(Path(sys.argv[1]).read_text())
    return Job(**given | {"schema": Schema(**given["schema"])})
