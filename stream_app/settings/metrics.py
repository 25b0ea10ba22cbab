"""How many series the metrics may have."""

from pydantic import Field

from stream_app.settings.section import Section, TextList


class MetricLimits(Section):
    max_models: int = Field(20, ge=0, le=10_000)
    """A shard's first so many models get series of their own. The others count in the shard's totals only."""
    models: TextList = ()
    """Models that get series of their own wherever they come in that order."""
    max_classes: int = Field(50, ge=0)
    """A model's first so many classes get series of their own."""
