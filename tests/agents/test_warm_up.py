import subprocess
import sys

SCRIPT = """
from stream_app.agents.warm_up import warm_up
from stream_app.engine.memory import entries, fetching, index, join
from stream_app.settings.loading import load_topology
from tests.engine.test_guarantees import SETUPS, run
from tests.messages import eventful_stream

def compiled():
    kernels = {name: it for module in (entries, fetching, index, join) for name, it in vars(module).items()}
    return {(name, len(it.signatures)) for name, it in kernels.items() if hasattr(it, "signatures")}

warm_up(load_topology("static"))
before, messages = compiled(), eventful_stream(0, is_by_id=True)
for setup in ("tight on disk", "silence on disk"):
    run(load_topology("static", SETUPS[setup][0]), messages, range(0, len(messages), 30))
print(sorted(compiled() - before))
"""


def test_a_shard_compiles_nothing_when_its_memory_goes_to_disk():
    assert subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True).stdout == "[]\n"
