"""Statistical process control of the error rate, also known as DDM: Algorithm 1 of Gama and Kosina (2014)."""

import math
from typing import NamedTuple, Self

import numpy as np

from stream_app.core.compiled import Array, record, single
from stream_app.core.state.layout import (
    NOT_STORED,
    RecordArray,
    stored,
)
from stream_app.settings.strategies.detectors import SpcSettings
from stream_app.strategies.papers.detectors.interface import IN_CONTROL, OUT_OF_CONTROL, WARNING

CHART = record(
    labels=np.int64, errors=np.int64, best_rate=np.float64, best_deviation=np.float64, warning_window=np.int64
)


@stored(
    warm_up=NOT_STORED,
    warning_level=NOT_STORED,
    drift_level=NOT_STORED,
    chart=RecordArray(CHART, "labels errors best_rate best_deviation warning_window", 1),
)
class Spc(NamedTuple):
    warm_up: int
    warning_level: float
    drift_level: float
    chart: Array

    @classmethod
    def create(cls, settings: SpcSettings) -> Self:
        chart = single(CHART, best_rate=1.0, best_deviation=np.inf)
        return cls(settings.warm_up, settings.warning_level, settings.drift_level, chart)

    def observe(self, is_wrong: bool) -> tuple[int, int]:
        chart = self.chart[0]
        chart.labels += 1
        chart.errors += is_wrong
        rate = chart.errors / chart.labels
        deviation = math.sqrt(rate * (1 - rate) / chart.labels)
        # A best deviation of 0 would leave no room at all between the levels.
        if chart.labels <= self.warm_up or deviation == 0:
            return IN_CONTROL, 0
        if rate + deviation < chart.best_rate + chart.best_deviation:
            chart.best_rate, chart.best_deviation = rate, deviation
        if rate + deviation < chart.best_rate + self.warning_level * chart.best_deviation:
            chart.warning_window = 0
            return IN_CONTROL, 0
        chart.warning_window += 1
        if rate + deviation < chart.best_rate + self.drift_level * chart.best_deviation:
            return WARNING, chart.warning_window
        return OUT_OF_CONTROL, chart.warning_window
