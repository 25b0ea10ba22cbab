"""Whether a worker's shards are well, from what they have reported over the last minutes."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stream_app.kafka.stalls import Stall
from stream_app.monitoring.pages.rendering import duration

RECENT_SECONDS, RATE_SECONDS = 300, 15
SILENT_SECONDS = 15  # a shard reports about every second, but less often where that is dear
BEHIND_RECORDS, BEHIND_SECONDS = 1000, 5  # a lag is a backlog once it is over both
# Labels may come a little before their instances, so a few that wait are no fault. The shares are the alerts'.
UNJOINED_SHARE, FEWEST_UNJOINED, MANY_UNJOINED = 0.2, 20, 1000
REJECTED_SHARE = 0.01
ROLES = ("instances", "labels")
TITLES = {
    "kafka": "Kafka is unavailable",
    "registry": "The Schema Registry is unavailable",
    "stuck": "Stuck",
    "recovering": "Recovering",
}


class Problem(NamedTuple):
    is_critical: bool
    title: str
    text: str
    card: str  # which of the page's cards tells more


class HealthSample(NamedTuple):
    at: float
    counts: Counter[Any]  # by name, and of dead letters by their topic and reason


@dataclass
class ShardHealth:
    heard_at: float
    lag: Counter[str] = field(default_factory=Counter)  # by topic
    dead_letters: Counter[tuple[str, str]] = field(default_factory=Counter)
    samples: deque[HealthSample] = field(default_factory=deque)

    def sample(self, now: float, statistics: Mapping[str, Any]) -> None:
        labels = statistics["labels"]
        counts: Counter[Any] = Counter(self.dead_letters)
        counts.update(instances=statistics["instances"]["in"], labels=labels["in"], lag=self.lag.total())
        counts.update(unjoined=labels["waiting"] + labels["unmatched"], waiting=labels["waiting"])
        counts.update({f"rejected {role}": statistics[role]["rejected"] for role in ROLES})
        self.samples.append(HealthSample(now, counts))
        while len(self.samples) > 2 and self.samples[1].at < now - RECENT_SECONDS:
            self.samples.popleft()

    def rise(self, seconds: float) -> tuple[dict[Any, int], float]:
        """Of each count over about so long, and how long that was."""
        last = self.samples[-1]
        first = next((it for it in reversed(self.samples) if it.at <= last.at - seconds), self.samples[0])
        return {key: count - first.counts[key] for key, count in last.counts.items()}, last.at - first.at


def health_of(shards: Mapping[int, ShardHealth], stalls: Sequence[Stall], now: float) -> dict[str, Any]:
    latest, recent, lag = Counter[Any](), Counter[Any](), Counter[str]()
    rates: dict[Any, float] = dict.fromkeys(("instances", "labels", "lag"), 0.0)
    for shard in (it for it in shards.values() if it.samples):
        latest.update(shard.samples[-1].counts)
        recent.update(shard.rise(RECENT_SECONDS)[0])
        lag.update(shard.lag)
        rise, seconds = shard.rise(RATE_SECONDS)
        rates = {key: rate + rise[key] / max(seconds, 1) for key, rate in rates.items()}
    letters = [
        {"topic": key[0], "reason": key[1], "recent": recent[key], "all": latest[key]}
        for key in latest
        if isinstance(key, tuple)
    ]
    letters.sort(key=lambda it: (-it["recent"], -it["all"]))
    health = {
        "lag": dict(sorted(lag.items())),
        "rates": rates,
        "recent": {"labels": recent["labels"], "unjoined": min(max(0, recent["unjoined"]), recent["labels"])},
        "waiting": latest["waiting"],
        "dead_letters": letters,
    }
    problems = [*_halts(shards, stalls, now), *_backlog(lag.total(), rates), *_unjoined(latest, recent)]
    for role in ROLES:
        if (rejected := recent[f"rejected {role}"]) > REJECTED_SHARE * recent[role]:
            text = f"{rejected:,} of the last {recent[role]:,} {role} became dead letters."
            problems.append(Problem(False, "Records are being rejected", text, "dead-letters"))
    return health | {"problems": problems, "recent_seconds": RECENT_SECONDS}


def _halts(shards: Mapping[int, ShardHealth], stalls: Sequence[Stall], now: float) -> Iterator[Problem]:
    """A Kafka outage is said once, and not again for each shard that it holds up."""
    is_outage = any(stall.shard is None and stall.cause == "kafka" for stall in stalls)
    for stall in stalls:
        if stall.shard is None or not is_outage:
            title = TITLES.get(stall.cause, "Not serving")
            text = stall.text if stall.shard is None else f"Shard {stall.shard}: {stall.text}"
            yield Problem(stall.cause != "recovering", title, text.rstrip(".") + ".", "kafka")
    for number, shard in shards.items():
        if now - shard.heard_at > SILENT_SECONDS and not is_outage and all(it.shard != number for it in stalls):
            text = (
                f"Shard {number} has not reported for {duration(now - shard.heard_at)}, and its figures are that old."
            )
            yield Problem(True, "A shard hangs", text, "kafka")


def _backlog(lag: int, rates: Mapping[str, float]) -> Iterator[Problem]:
    if lag > max(BEHIND_RECORDS, BEHIND_SECONDS * (rates["instances"] + rates["labels"])):
        outlook = f"At this rate it catches up in {duration(-lag / rates['lag'])}." if rates["lag"] < 0 else ""
        yield Problem(False, "Behind", f"{lag:,} records wait in Kafka. {outlook or 'It is not gaining.'}", "lag")


def _unjoined(latest: Counter[Any], recent: Counter[Any]) -> Iterator[Problem]:
    advice = "The command reprise check tells whether their ids or their models differ."
    unjoined = min(recent["unjoined"], recent["labels"])
    if unjoined >= MANY_UNJOINED or unjoined >= max(FEWEST_UNJOINED, UNJOINED_SHARE * recent["labels"]):
        text = f"{unjoined:,} of the last {recent['labels']:,} found no instance. {advice}"
        yield Problem(False, "Labels are not joining", text, "labels")
    elif latest["waiting"] >= max(FEWEST_UNJOINED, UNJOINED_SHARE * latest["labels"]):
        text = f"{latest['waiting']:,} of {latest['labels']:,} still wait for their instance. {advice}"
        yield Problem(False, "Labels are not joining", text, "labels")
