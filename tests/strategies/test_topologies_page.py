import re
from pathlib import Path

import pytest

from tests.strategies.streams import accuracy, run, thresholds

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/topologies.md").read_text(encoding="utf-8")


def test_the_page_lists_every_shipped_topology():
    listed = re.findall(r"^\| `([\w-]+)` \|", PAGE.partition("\n### ")[0], re.MULTILINE)
    assert sorted(listed) == sorted(path.stem for path in ROOT.glob("topologies/*.toml"))


@pytest.mark.parametrize("example", re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL), ids=lambda text: text.split()[2])
def test_each_example_learns(example, tmp_path):
    (tmp_path / "mine.toml").write_text(example)
    rows = thresholds((400, False))
    assert accuracy(run(rows, str(tmp_path / "mine.toml")), rows, 300) > 0.85
