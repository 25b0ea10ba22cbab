"""`reprise`, with traps that let the chaos run strike inside a commit, a snapshot or a recovery.

Usage: python -m load_tests.chaos.worker TRAP_FOLDER sound|broken run ...
"""

import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from stream_app.cli import main
from stream_app.kafka import shard
from stream_app.kafka.state_topic.writer import StateWriter


def trapped(function: Callable[..., Any], trap: Path) -> Callable[..., Any]:
    """The first worker to call `function` while the file `trap` exists takes it, and signals itself before returning.

    The file holds the signal, and the moment: 0 is on entry, and 1 is as long as the call last took.
    """
    last_seconds = 0.1

    def wrapper(*arguments: Any) -> Any:
        nonlocal last_seconds
        try:
            number, moment = trap.rename(trap.with_name(f"sprung-{os.getpid()}")).read_text().split()
        except FileNotFoundError:
            started, result = time.monotonic(), function(*arguments)
            last_seconds = time.monotonic() - started
            return result
        returned = threading.Event()

        def strike() -> None:
            returned.wait(float(moment) * last_seconds)
            os.kill(os.getpid(), int(number))

        striker = threading.Thread(target=strike)
        striker.start()
        if not float(moment):
            striker.join()
        try:
            return function(*arguments)
        finally:
            returned.set()
            striker.join()

    return wrapper


def broken(commit: Callable[..., None]) -> Callable[..., None]:
    """The classic mistake: the outputs are committed first, and the state in a transaction of its own."""

    def wrapper(writer: StateWriter, entry: Any, positions: Any, outputs: Any, replay_seconds: float) -> None:
        writer._commit(outputs, positions)
        commit(writer, entry, positions, [], replay_seconds)

    return wrapper


if __name__ == "__main__":
    folder, variant = Path(sys.argv.pop(1)), sys.argv.pop(1)
    shard.recover = trapped(shard.recover, folder / "recovery")
    StateWriter.continue_snapshot = trapped(StateWriter.continue_snapshot, folder / "snapshot")
    StateWriter.commit = trapped(StateWriter.commit, folder / "commit")
    if variant == "broken":
        StateWriter.commit = broken(StateWriter.commit)
    main()
