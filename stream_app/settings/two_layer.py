"""The strategy of `referee`, `relearn` and `static`."""

from typing import Annotated, Literal

from pydantic import Field

from stream_app.settings.detectors import DetectorSettings, SpcSettings
from stream_app.settings.section import Section

Smoothing = Annotated[float, Field(ge=1e-9, le=1e9)]


class NaiveBayesSettings(Section):
    kind: Literal["naive-bayes"] = "naive-bayes"
    """Compiled naive Bayes for numbers, categories and text."""
    smoothing: Smoothing = 1.0
    """The pseudo-count of each category and term, and of a column's overall variance in each class's."""


class TwoLayerSettings(Section):
    kind: Literal["two-layer"] = "two-layer"
    """An incremental learner, a detector on its errors, and referees that wake old concepts."""
    learner: NaiveBayesSettings = NaiveBayesSettings()
    """Layer 1."""
    detector: DetectorSettings = SpcSettings()
    """What watches layer 1's errors."""
    reuse: bool = True
    """Whether a concept sleeps after a drift, to be woken by its referee."""
    reuse_below: float | None = Field(None, ge=0, le=1)
    """A concept wakes if its referee expects an error below this. Unset, it is the retired concept's own error."""
    retired_may_win: bool = False
    """Whether the concept that has just gone out of control takes part in the vote."""
    referee_smoothing: Smoothing = 1.0
    """The smoothing of the referees, which are always naive Bayes."""
    max_concepts: int = Field(16, ge=1)
    """Concepts kept for each model, the active one included. The one longest asleep is forgotten first."""
    memory: int = Field(1000, ge=1)
    """How many of the latest instances, and of the latest labelled ones, are kept for the vote and a new learner."""
