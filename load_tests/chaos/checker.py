"""Works out from the input topics what must have come of them, and compares. It uses none of Reprise's code."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

import orjson
from confluent_kafka import Message

Records = Callable[[str], Iterable[Message]]
PROBE = "probe"  # the id of each model's last instance, sent after every label has been taken in
WITHDRAWAL = "(withdrawn)"  # in place of a class; such an instance gets no other label


class Checker:
    """It assumes that no bound is reached, that the labels of one id are in one partition, and that a correction
    reaches its shard before its instance exactly if it was sent before it.
    """

    def __init__(self, records: Records, budget: float) -> None:
        self._records, self._budget = records, budget
        self.fates = {"instances": Counter[str](), "labels": Counter[str]()}
        self._unreadable: set[tuple[str, int, int]] = set()
        self._ids: dict[str, dict[str, int]] = defaultdict(dict)  # by model, with the time that each was first sent
        self._learned = Counter[str]()  # by model
        for model, id_, _, sent_at in self._readable("instances"):
            self.fates["instances"]["duplicate" if id_ in self._ids[model] else "predicted"] += 1
            self._ids[model].setdefault(id_, sent_at)
        latest: dict[str, dict[str, str]] = defaultdict(dict)
        self.overtaking_corrections = 0  # each replaces a label that was never learned
        models = {id_: model for model, ids in self._ids.items() for id_ in ids}
        for named, id_, label, sent_at in self._readable("labels"):
            model = named or models[id_]
            before, latest[model][id_] = latest[model].get(id_), label
            fate = "joined" if before is None else "duplicate" if before == label else "corrected"
            fate = "withdrawn" if label == WITHDRAWAL and fate != "duplicate" else fate
            overtakes = fate == "corrected" and sent_at < self._ids[model][id_]
            self.fates["labels"][fate] += 1
            self.overtaking_corrections += overtakes
            self._learned[model] += fate in ("joined", "corrected") and not overtakes

    def violations(self, metric: Callable[..., float]) -> list[str]:
        """`metric` sums a metric over the workers."""
        checks = self._predictions(), self._requests(metric), self._drift_events(), self._dead_letters()
        return [f"{count:,.0f} {what}" for check in (*checks, self._accounts(metric)) for count, what in check if count]

    def _readable(self, role: str) -> Iterator[tuple[str, str, str, int]]:
        for message in self._records(role):
            if message.value() is None:
                self.fates[role]["skipped"] += 1
            elif not message.value().startswith(b"{"):
                self.fates[role]["rejected"] += 1
                self._unreadable.add((message.topic(), message.partition(), message.offset()))
            else:
                document = orjson.loads(message.value())
                yield (
                    document.get("model", ""),
                    document["id"],
                    document.get("label", WITHDRAWAL),
                    message.timestamp()[1],
                )

    def _predictions(self) -> Iterator[tuple[float, str]]:
        served: dict[str, Counter[str]] = defaultdict(Counter)
        versions: dict[tuple[str, int], int] = {}
        final_versions, steps_back = {}, 0
        for message in self._records("predictions"):
            prediction = orjson.loads(message.value())
            model, version = prediction["model"], prediction["version"]
            served[model][prediction["id"]] += 1
            steps_back += version < versions.get((model, message.partition()), 0)
            versions[model, message.partition()] = version
            if prediction["id"] == PROBE:
                final_versions[model] = version
        yield sum(len(ids.keys() - served[model].keys()) for model, ids in self._ids.items()), "predictions lost"
        yield sum(counts.total() - len(counts) for counts in served.values()), "predictions repeated"
        yield (
            sum(len(counts.keys() - self._ids[model].keys()) for model, counts in served.items()),
            "predictions made up",
        )
        yield steps_back, "predictions by an older version of their model"
        excesses = [final_versions.get(model, 0) - learned for model, learned in self._learned.items()]
        yield sum(max(0, excess) for excess in excesses), "labels learned twice"
        yield sum(max(0, -excess) for excess in excesses), "labels lost"

    def _requests(self, metric: Callable[..., float]) -> Iterator[tuple[float, str]]:
        requests = [(request["model"], request["id"]) for request in self._documents("label_requests")]
        spent = Counter(model for model, _ in requests)
        yield len(requests) - len(set(requests)), "labels requested twice"
        yield (
            sum(max(0, n - self._budget * len(self._ids[model])) for model, n in spent.items()),
            "requests over budget",
        )
        yield abs(len(requests) - metric("reprise_label_requests_total")), "requests that the budgets do not know of"

    def _drift_events(self) -> Iterator[tuple[float, str]]:
        numbers = defaultdict(list)
        for event in self._documents("drift_events"):
            numbers[event["model"]].append(int(event["event_id"].rpartition("-")[2]))
        yield sum(found != list(range(1, len(found) + 1)) for found in numbers.values()), "models' events misnumbered"

    def _dead_letters(self) -> Iterator[tuple[float, str]]:
        letters = Counter((it["topic"], it["partition"], it["offset"]) for it in self._documents("dead_letters"))
        yield len(self._unreadable - letters.keys()), "dead letters lost"
        yield (letters - Counter(self._unreadable)).total(), "dead letters repeated or undeserved"

    def _accounts(self, metric: Callable[..., float]) -> Iterator[tuple[float, str]]:
        for role, fates in self.fates.items():
            yield abs(metric(f"reprise_{role}_in_total") - fates.total()), f"{role} miscounted on the way in"
            yield abs(metric(f"reprise_{role}_total") - fates.total()), f"{role} without a fate"
            for fate, count in fates.items():
                yield abs(metric(f"reprise_{role}_total", fate=fate) - count), f"{role} miscounted as {fate}"
        yield metric("reprise_labels_waiting"), "labels still waiting"

    def _documents(self, role: str) -> Iterator[dict]:
        return (orjson.loads(message.value()) for message in self._records(role))
