"""The demo in the terminal: a line for each drift, above the present figures."""

import threading
import time
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.panel import Panel
from rich.text import Text

from stream_app.cli.terminal import printable
from stream_app.kafka.observer import Commit, Observer
from stream_app.monitoring.pages.history import is_drift_or_sequel
from stream_app.monitoring.pages.rendering import number, percent

BARS = " ▁▂▃▄▅▆▇█"
TREND_SECONDS = 60
PLAIN_LINE_EVERY = 5  # seconds, where the output is not a terminal
ACTIONS = {"new": ("new concept", "red"), "reuse": ("reuse of concept", "green"), "none": ("still concept", "yellow")}


class Screen(Observer):
    """Shows the first model's figures, and every model's drifts."""

    def __init__(self) -> None:
        self.console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
        self.live = Live(console=self.console, auto_refresh=False, transient=True)
        self.serving = threading.Event()
        self.figures = ""
        self._trend = ""
        self._next_plain_line = 0.0

    def say(self, message: str, style: str | None = None) -> None:
        self.console.print(printable(message), style=style)

    def recovered(self, shard: int, seconds: float) -> None:
        self.serving.set()

    def committed(self, shard: int, commit: Commit) -> None:
        for event in commit.outputs.drift_events if commit.outputs else ():
            if is_drift_or_sequel(event):
                self.say(_drift_line(event), ACTIONS[event["action"]][1])

    def statistics(self, shard: int, statistics: dict[str, Any]) -> None:
        model = next(iter(statistics["models"].values()), None)
        if model is None:
            return
        accuracy = model["served"]["recent_accuracy"]
        drifts = [count for count in statistics["drift_events"] if count["kind"] == "drift"]
        self.figures = (
            f"{statistics['instances']['predicted']:,} predictions, {statistics['labels']['joined']:,} labels, "
            f"recent accuracy {percent(accuracy)}, drifts {sum(count['count'] for count in drifts)}, "
            f"reuses {statistics['reuses']}"
        )
        self._trend = (self._trend + BARS[round(max(0, 2 * (accuracy or 0) - 1) * (len(BARS) - 1))])[-TREND_SECONDS:]
        if self.console.is_terminal:
            body = Text.assemble(f"{self.figures}\naccuracy, 50 to 100%: ", (self._trend, "blue"))
            self.live.update(Panel(body, title=f"Serving concept {model['gauges']['concept']:.0f}"), refresh=True)
        elif time.monotonic() >= self._next_plain_line:
            self._next_plain_line = time.monotonic() + PLAIN_LINE_EVERY
            self.say(self.figures)


def _drift_line(event: dict[str, Any]) -> str:
    where = "" if event["model"] == "default" else f" of {event['model']}"
    moved = ", ".join(
        f"{m['feature']}{' in ' + m['class'] if 'class' in m else ''} {number(m['before'])} -> {number(m['after'])}"
        for m in event["changed"][:2]
    )
    what = "Drift" if event["kind"] == "drift" else "The same drift"
    return (
        f"{what} at instance {event['position']:,}{where}, seen in the {event['evidence']}: "
        f"{ACTIONS[event['action']][0]} {event['to_concept']}{f' ({moved})' if moved else ''}"
    )
