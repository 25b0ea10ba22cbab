"""The strategies that refit a decision tree: `leaf-shift` and its three baselines."""

from typing import Literal

from pydantic import Field

from stream_app.settings.section import Section
from stream_app.settings.strategies.detectors import DetectorSettings, NoDetectorSettings


class TreeSettings(Section):
    min_leaf: int = Field(2, ge=1)
    """The fewest training instances in a leaf."""
    confidence: float = Field(0.25, gt=0, le=1)
    """C4.5's confidence factor. Lower prunes more, and 1 prunes nothing."""
    pruning: float = Field(0.0, ge=0)
    """Further, cost-complexity pruning, as scikit-learn's `ccp_alpha` with entropy."""


class RefitSettings(Section):
    tree: TreeSettings = TreeSettings()
    training_size: int = Field(200, ge=2, le=1_000_000)
    """How many of the latest labelled instances each training adds."""
    training_set: Literal["limited", "extending"] = "limited"
    """Whether those replace the earlier training set or extend it."""
    max_training_size: int = Field(5000, ge=2)
    """An extending set drops its oldest instances past this size."""

    @property
    def most_rows(self) -> int:
        return max(self.training_size, self.max_training_size if self.training_set == "extending" else 0)


class RetrainingSettings(RefitSettings):
    kind: Literal["retraining"] = "retraining"
    """A decision tree, refitted on a schedule or when its errors rise."""
    periodic: bool = False
    """Whether to refit after every `training_size` labels."""
    detector: DetectorSettings = NoDetectorSettings()
    """What watches the tree's errors."""


class TrendSettings(Section):
    rule: Literal["records", "monotonic", "slope"] = "records"
    """Count the distances that exceed every earlier one, or the longest unbroken rise, or fit a line to them."""
    horizon: int = Field(30, ge=2, le=10_000)
    """How many of the latest distances the rule looks at."""
    share: float = Field(0.7, gt=0, le=1)
    """The share of them, rounded down, that `records` and `monotonic` need."""
    slope: float = Field(0.001, gt=0)
    """The rise in distance for each instance that `slope` needs."""
    warm_up: float = Field(0.8, ge=0)
    """As a share of `training_size`: how many instances a new tree sees before it can raise an alarm."""


class LeafShiftSettings(RefitSettings):
    kind: Literal["leaf-shift"] = "leaf-shift"
    """A decision tree that finds drift from where unlabelled instances land, and then requests labels."""
    trend: TrendSettings = TrendSettings()
    delay_period: int = Field(20, ge=0)
    """Instances between an alarm and the requests, so that the new concept is better represented."""
    patience: int = Field(1000, ge=1)
    """Instances to wait for answers before training on those that have come, or before replacing a one-leaf tree."""
    min_answers: int = Field(20, ge=1)
    """With fewer answers than this by then, the old tree stays and more labels are requested."""
