"""The detectors that can watch a learner's errors."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from stream_app.settings.section import Section


class NoDetectorSettings(Section):
    kind: Literal["none"] = "none"
    """Never raises an alarm."""


class SpcSettings(Section):
    kind: Literal["spc"] = "spc"
    """Statistical process control of the error rate, also known as DDM."""
    warm_up: int = Field(30, ge=0)
    """Labels to wait for, at the start and after each drift."""
    warning_level: float = Field(2.0, gt=1)
    """Standard deviations above the lowest error at which a warning begins."""
    drift_level: float = Field(3.0, gt=1)
    """Standard deviations above the lowest error that make a drift."""

    @model_validator(mode="after")
    def _warns_first(self) -> Self:
        if self.warning_level > self.drift_level:
            raise ValueError("warning_level must not be above drift_level")
        return self


class EddmSettings(Section):
    kind: Literal["eddm"] = "eddm"
    """Watches the gaps between errors."""
    warm_up: int = Field(30, ge=0)
    """Errors to wait for, at the start and after each drift."""
    warning_ratio: float = Field(0.95, gt=0, le=1)
    """A warning begins when the gaps shrink below this share of their widest."""
    drift_ratio: float = Field(0.9, gt=0, le=1)
    """The share that makes a drift."""

    @model_validator(mode="after")
    def _warns_first(self) -> Self:
        if self.warning_ratio < self.drift_ratio:
            raise ValueError("warning_ratio must not be below drift_ratio")
        return self


class AdwinSettings(Section):
    kind: Literal["adwin"] = "adwin"
    """Compares the older and newer parts of a window of errors."""
    delta: float = Field(0.002, gt=0, lt=1)
    """The bound on the chance of a false alarm at each check."""
    check_every: int = Field(32, ge=1)
    """Labels between checks."""


DetectorSettings = Annotated[
    NoDetectorSettings | SpcSettings | EddmSettings | AdwinSettings, Field(discriminator="kind")
]
