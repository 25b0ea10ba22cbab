"""The early drift detection method (Baena-García et al., 2006): alarms when the gaps between errors shrink."""

import math
from typing import NamedTuple, Self

import numpy as np

from stream_app.core.compiled import Array, record, single
from stream_app.core.state.layout import (
    NOT_STORED,
    RecordArray,
    stored,
)
from stream_app.settings.strategies.detectors import EddmSettings
from stream_app.strategies.papers.detectors.interface import IN_CONTROL, OUT_OF_CONTROL, WARNING

GAPS = record(
    labels=np.int64,
    errors=np.int64,
    last_error=np.int64,
    mean=np.float64,
    squares=np.float64,
    widest=np.float64,  # the highest mean plus two deviations so far
    status=np.int64,
    warning_window=np.int64,
)


@stored(
    warm_up=NOT_STORED,
    warning_ratio=NOT_STORED,
    drift_ratio=NOT_STORED,
    gaps=RecordArray(GAPS, "labels errors last_error mean squares widest status warning_window", 1),
)
class Eddm(NamedTuple):
    warm_up: int
    warning_ratio: float
    drift_ratio: float
    gaps: Array

    @classmethod
    def create(cls, settings: EddmSettings) -> Self:
        return cls(settings.warm_up, settings.warning_ratio, settings.drift_ratio, single(GAPS))

    def observe(self, is_wrong: bool) -> tuple[int, int]:
        gaps = self.gaps[0]
        gaps.labels += 1
        if is_wrong:
            gap = gaps.labels - gaps.last_error
            gaps.last_error = gaps.labels
            gaps.errors += 1
            distance = gap - gaps.mean
            gaps.mean += distance / gaps.errors
            gaps.squares += distance * (gap - gaps.mean)
            reach = gaps.mean + 2 * math.sqrt(gaps.squares / max(1, gaps.errors - 1))
            if gaps.labels > self.warm_up:
                gaps.widest = max(gaps.widest, reach)
            if gaps.errors <= self.warm_up or reach >= self.warning_ratio * gaps.widest:
                gaps.status = IN_CONTROL
            else:
                gaps.status = WARNING if reach >= self.drift_ratio * gaps.widest else OUT_OF_CONTROL
        gaps.warning_window = 0 if gaps.status == IN_CONTROL else gaps.warning_window + 1
        return gaps.status, gaps.warning_window
