"""The faults, and keeping the workers coming back."""

import random
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from confluent_kafka import KafkaException

from load_tests.chaos.feeder import Feeder
from load_tests.harness.application import Application
from load_tests.harness.brokers import LocalBroker
from load_tests.harness.proxy import END_TRANSACTION, Proxy
from load_tests.harness.waiting import wait_for
from load_tests.harness.workers import REPRISE, Scrape, WorkerProcess

FROZEN_SECONDS = 9  # past the session timeout
SCRAPE_SECONDS = 0.2
FREE_BYTES, FILLING_INSTANCES = 1000, 1000
SHARD_COUNTS, FIRST_RESHARD_SECONDS = (2, 3, 4), (7, 14)  # it waits 6 s for the killed workers to leave their group
EXPECTED_ENDS = {0, -signal.SIGKILL, -signal.SIGTERM}


class Faults:
    def __init__(
        self,
        application: Application,
        brokers: list[LocalBroker],
        networks: list[Proxy],
        feeder: Feeder,
        traps: Path,
        seed: int,
        variant: str,
    ) -> None:
        """Each worker reaches Kafka through one of `networks`, and its replacement through the same."""
        self._networks, self._feeder = networks, feeder
        self._restore_at: dict[Proxy, float] = {}
        self._application, self._brokers, self._traps = application, brokers, traps
        self._chance = random.Random(seed)
        self._program = [sys.executable, "-m", "load_tests.chaos.worker", str(traps), variant]
        self._thaw_at: dict[WorkerProcess, float] = {}
        self._struck = Counter[str]()
        self.workers = [self._start_worker(index) for index in range(len(networks))]
        self.kinds: dict[str, Callable[[], None]] = {
            "kill mid-commit": partial(self._spring, "commit", signal.SIGKILL),
            "kill mid-snapshot": partial(self._spring, "snapshot", signal.SIGKILL),
            "kill mid-recovery": partial(self._spring, "recovery", signal.SIGKILL),
            "freeze mid-commit": partial(self._spring, "commit", signal.SIGSTOP),
            "freeze mid-recovery": partial(self._spring, "recovery", signal.SIGSTOP),
            "kill at any time": lambda: self._owner().kill(),
            "leave and join": lambda: self._owner().process.terminate(),
            "restart a broker": self._restart_broker,
            "reset the connections": lambda: self._network(0).reset(),
            "cut the network": self._cut,
            "hold all packets": lambda: setattr(self._network(), "is_silent", True),
            "lose commits' replies": lambda: setattr(self._network(), "cuts_reply", END_TRANSACTION.__eq__),
            "slow the link": self._slow_down,
            "fill the disk": self._fill_disk,
            "wipe a disk": self._wipe_disk,
            "reshard": self._reshard,
        }

    def wait_for[Value](self, check: Callable[[], Value | None], what: str) -> Value:
        def tended_check() -> Value | None:
            self._tend()
            with suppress(RuntimeError):  # a worker has just ended, and the next round of tending judges why
                return check()
            return None

        return wait_for(tended_check, what)

    def pause(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self.wait_for(lambda: time.monotonic() > deadline, "time to pass")

    def scrape(self) -> Scrape:
        """Once every shard has one owner."""

        def whole() -> Scrape | None:
            time.sleep(SCRAPE_SECONDS)
            scrape = Scrape(self._awake())
            return scrape if scrape.has_each_shard_once(self._application.topology.shards) else None

        return self.wait_for(whole, "every shard to have one owner")

    def are_over(self) -> bool:
        are_awake = len(self._awake()) == len(self.workers) and not self._restore_at
        return are_awake and all(it.get("/readyz")[0] == 200 for it in self.workers) and self._is_replicated()

    def _tend(self) -> None:
        """Ends the faults whose time is up, and replaces the workers that have ended. None may of its own accord."""
        for network in [network for network, at in self._restore_at.items() if at < time.monotonic()]:
            network.restore()
            del self._restore_at[network]
        for worker in [worker for worker, at in self._thaw_at.items() if at < time.monotonic()]:
            worker.thaw()
            del self._thaw_at[worker]
        for index, worker in enumerate(self.workers):
            if not worker.is_running:
                if worker.wait() not in EXPECTED_ENDS:
                    worker.check_running()
                self.workers[index] = self._start_worker(index)

    def _start_worker(self, index: int) -> WorkerProcess:
        own = f"kafka.bootstrap.servers={self._networks[index].servers}", f"worker.state_dir={self._traps}/disk-{index}"
        return self._application.start_worker(*own, program=self._program)

    def _awake(self) -> list[WorkerProcess]:
        return [worker for worker in self.workers if worker.is_running and worker not in self._thaw_at]

    def _owner(self) -> WorkerProcess:
        def owners() -> list[WorkerProcess]:
            time.sleep(SCRAPE_SECONDS)
            return [worker for worker in self._awake() if worker.metric("reprise_shard_serving")]

        return self._chance.choice(self.wait_for(owners, "a worker that serves a shard"))

    def _spring(self, phase: str, number: signal.Signals) -> None:
        moment = [0, self._chance.random(), self._chance.random(), 9][self._struck[phase] % 4]
        self._struck[phase] += 1
        # A hand-over brings a snapshot and then a recovery.
        leaving = None if phase == "commit" else self._owner()
        (self._traps / "unset").write_text(f"{number} {moment}")
        (self._traps / "unset").rename(self._traps / phase)
        if leaving:
            leaving.process.terminate()
        self.wait_for(lambda: any(self._traps.glob("sprung-*")), f"a {phase}")
        [sprung] = self._traps.glob("sprung-*")
        [victim] = [it for it in self._application.workers if sprung.name == f"sprung-{it.process.pid}"][-1:]
        if number == signal.SIGSTOP:
            self._thaw_at[victim] = time.monotonic() + FROZEN_SECONDS
            wait_for(lambda: victim.is_frozen, "the worker to freeze")
        else:
            victim.wait()
        sprung.unlink()

    def _network(self, seconds: float | None = None) -> Proxy:
        """An owner's, to be restored after a time that may be within its session or well past it."""
        network = self._networks[self.workers.index(self._owner())]
        self._restore_at[network] = time.monotonic() + (self._chance.uniform(1, 12) if seconds is None else seconds)
        return network

    def _cut(self) -> None:
        network = self._network()
        network.is_refusing = True
        network.reset()

    def _slow_down(self) -> None:
        network = self._network()
        network.delay_seconds, network.bytes_per_second = self._chance.uniform(0, 0.5), self._chance.uniform(5e4, 1e6)

    def _fill_disk(self) -> None:
        """The kernel cuts short every file that the workers write, until a shard says so. It may be killed then."""

        def stalled() -> list[WorkerProcess]:
            time.sleep(SCRAPE_SECONDS)
            self._feeder.due = max(self._feeder.due, self._feeder.instances + FILLING_INSTANCES)
            for worker in self._awake():
                if worker.metric("reprise_shard_serving"):
                    worker.limit_files(FREE_BYTES)
            return [worker for worker in self._awake() if worker.metric("reprise_stalled", cause="disk")]

        victim = self.wait_for(stalled, "a shard to find its disk full")[0]
        self.pause(self._chance.uniform(0, 3))
        if self._chance.random() < 0.5:
            victim.kill()
        for worker in self.workers:
            worker.limit_files(None)

    def _wipe_disk(self) -> None:
        """Of a worker that has been killed, or under one that runs."""
        victim = self._owner()
        if self._chance.random() < 0.5:
            victim.kill()
        shutil.rmtree(self._traps / f"disk-{self.workers.index(victim)}", ignore_errors=True)

    def _reshard(self) -> None:
        """Killed workers leave their shards at different places. The command's first run is killed too."""
        application, patience = self._application, self._chance.uniform(*FIRST_RESHARD_SECONDS)
        shards = self._chance.choice([count for count in SHARD_COUNTS if count != application.topology.shards])
        for worker in self.workers:
            worker.kill()
        self._thaw_at.clear()
        command = [*REPRISE, "reshard", *application.arguments, "--shards", str(shards)]
        with suppress(subprocess.TimeoutExpired):
            subprocess.run(command, capture_output=True, timeout=patience)
        wait_for(lambda: subprocess.run(command, stdout=subprocess.DEVNULL).returncode == 0, "a reshard")
        application.arguments += ["--set", f"shards={shards}"]
        application.topology = application.topology.model_copy(update={"shards": shards})

    def _restart_broker(self) -> None:
        self.wait_for(self._is_replicated, "every replica to catch up")
        broker = self._chance.choice(self._brokers)
        self._chance.choice([broker.kill, broker.stop])()
        broker.start()

    def _is_replicated(self) -> bool:
        if not all(broker.is_up() for broker in self._brokers):
            return False
        with suppress(KafkaException):
            topics = self._application.admin.list_topics(timeout=2).topics.values()
            return all(len(it.isrs) == len(self._brokers) for topic in topics for it in topic.partitions.values())
        return False
