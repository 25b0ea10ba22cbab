"""The `strategy` section of a topology, by its `kind`."""

from typing import Any

from stream_app.settings.section import Section
from stream_app.settings.strategies.adaptive import AdaptiveSettings, MonitorSettings
from stream_app.settings.strategies.trees import LeafShiftSettings, RetrainingSettings
from stream_app.settings.strategies.two_layer import TwoLayerSettings

STRATEGY_SETTINGS: dict[str, type[Section]] = {
    section.model_fields["kind"].default: section
    for section in (AdaptiveSettings, MonitorSettings, TwoLayerSettings, LeafShiftSettings, RetrainingSettings)
}


def settings_class(kind: Any) -> type[Section]:
    if kind not in list(STRATEGY_SETTINGS):
        raise ValueError(f"kind must be one of {', '.join(STRATEGY_SETTINGS)}")
    return STRATEGY_SETTINGS[kind]
