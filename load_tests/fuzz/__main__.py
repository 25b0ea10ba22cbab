"""`python -m load_tests.fuzz [TARGET...] [--rounds N] [--seed N]`. Every index is checked, and memory is capped."""

import argparse
import faulthandler
import os
import random
import resource
import sys
import traceback
from collections import Counter

MEMORY_BYTES, ROUND_SECONDS = 2 << 30, 900  # a first round compiles


def main() -> int:
    os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    from load_tests.fuzz.targets import TARGETS
    from stream_app.settings.loading import shipped_topologies

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=list(TARGETS), help=", ".join(TARGETS))
    parser.add_argument("--topologies", nargs="+", default=shipped_topologies())
    parser.add_argument("--rounds", type=int, default=300, help="for each target and topology")
    parser.add_argument("--seed", type=int, default=0, help="of the first round")
    options, faults = parser.parse_args(), 0
    for target in options.targets:
        fates = Counter[str]()
        for topology in options.topologies:
            for seed in range(options.seed, options.seed + options.rounds):
                faulthandler.dump_traceback_later(ROUND_SECONDS, exit=True)
                try:
                    fates += TARGETS[target](random.Random(f"{topology}/{seed}"), topology)
                except Exception:
                    faults += 1
                    print(
                        f"FAULT {target} --topologies {topology} --seed {seed} --rounds 1\n{traceback.format_exc(-3)}"
                    )
        print(target, dict(fates), flush=True)
    print(f"{faults} faults")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
