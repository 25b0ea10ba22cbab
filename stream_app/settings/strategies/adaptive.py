"""The settings of the default strategy, and of the monitor, which shares its alarms."""

from typing import Literal

from pydantic import Field

from stream_app.settings.section import Section, TextList


class Alarms(Section):
    false_alarm_every: int = Field(2_000_000, ge=100, le=10**15)
    """On a steady stream, about one false drift in this many labels at most, and one in this many instances."""


class MonitorSettings(Alarms):
    kind: Literal["monitor"] = "monitor"
    """Alarms and label requests for the predictions that instances carry."""


class AdaptiveSettings(Alarms):
    kind: Literal["adaptive"] = "adaptive"
    """An ensemble of learners, a pool of concepts, and alarms from labels and from inputs."""
    max_concepts: int = Field(12, ge=1, le=100)
    """Concepts that a model keeps, the active one included. With 1, every drift starts afresh."""
    label_free_vote: bool = True
    """Whether inputs that return to a known regime wake its concept before any label comes."""
    use_carried: bool = False
    """Whether to build on the prediction that an instance carries. Off, Reprise is an independent challenger."""
    without: TextList = ()
    """[Members](default-strategy.md) to leave out of the blend."""
